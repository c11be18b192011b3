"""Recorded replies on workers."""

import json

from tests.helpers.recorded import answered, recorded


def test_workers_read_the_replies_from_the_store(cluster):
    cluster.write(recorded(), answered("text 0", "wrong", {"error": {"message": "busy"}}))
    run_id = cluster.create()
    (cluster.folder / "dataset.json").unlink()
    cluster.worker()
    assert cluster.watch(run_id).code == 3
    assert cluster.verdicts() == ["passed", "failed", "error"]
    assert json.loads(cluster.query("SELECT setup FROM runs")[0][0])["version"] > 1

"""Checks on workers."""

from tests.evaluators.judging import judge_block, says
from tests.helpers.checks import RECORDED
from tests.helpers.project import case


def test_workers_read_the_checks_from_the_store(cluster, serve):
    judge = judge_block(serve(lambda _: says("fail")).url)
    own = [[{"contains": "Hi"}], [{"contains": "Bye"}], [{"judge": "It is kind."}], None]
    listed = [case(number, reply="Hi", checks=checks) for number, checks in enumerate(own)]
    cluster.write(RECORDED | {"judge": judge, "checks": [{"not_contains": "password"}]}, listed)
    run_id = cluster.create()
    (cluster.folder / "dataset.json").unlink()
    cluster.worker()

    assert cluster.watch(run_id).code == 1
    assert cluster.verdicts() == ["passed", "failed", "failed", "passed"]

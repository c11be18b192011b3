"""A component reaches a worker through the store."""

from tests.support.project import case, echo, profile

REF = "acme/word-budget:1.0.0"


def test_a_worker_that_has_never_seen_the_file_runs_it(cluster, serve, real_guest, tmp_path_factory):
    assert cluster.vigilo("evaluators", "publish", real_guest, "--ref", REF).code == 0
    bindings = [{"ref": REF, "dimension": "quality", "config": {"limit": 2}}]
    cluster.write(profile(serve(echo).url, bindings), [case(1, input="two words"), case(2, input="one too many")])
    run = cluster.create()
    own_cache = tmp_path_factory.mktemp("worker-cache")
    worker = cluster.worker("--run", run, env={"XDG_CACHE_HOME": str(own_cache)})
    assert worker.wait(280) == 0
    assert cluster.watch(run).code == 1
    assert cluster.verdicts(run) == ["passed", "failed"]
    assert len(list(own_cache.rglob("*.cwasm"))) == 1

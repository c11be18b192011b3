"""A component reaches a worker through the store."""

from tests.evaluators.wasm.guests import guest
from tests.helpers.project import case, echo, profile
from vigilo.store.engine.database import Store
from vigilo.store.registry import Registry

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


def test_watch_says_why_a_worker_cannot_compile_it(cluster, serve, tmp_path_factory):
    cluster.write(profile(serve(echo).url, [{"ref": REF, "dimension": "quality"}]), [case(1)])
    with Store(cluster.database_url) as store:
        Registry(store).publish(REF, guest())
        run = cluster.create()
        with store.writing() as db:
            db.exec_driver_sql("UPDATE components SET content = 'damaged'")
    worker = cluster.worker(env={"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("worker-cache"))})
    cluster.await_log(worker, "to others: the store is damaged")
    watching = cluster.start("run", "watch", run, "--timeout", 90)
    assert any("leaves this run to others: the store is damaged" in line for line in watching.stderr)

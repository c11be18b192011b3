"""Steps and simulated users on a worker, and traces, which no worker can have."""

from tests.attempt.test_environment import REFUND, Shop, hanging
from tests.helpers.checks import write_suite
from tests.helpers.server import free_port
from tests.helpers.waiting import until


def test_a_worker_runs_the_steps_and_only_a_user_that_it_is_allowed(cluster, serve):
    shop = Shop(serve)
    shop.agent["config"] |= {
        "conversation": {"max_steps": 2},
        "body": {"sandbox": "{{ setup.id }}", "text": "{{ turn }}"},
    }
    cluster.save("user.py", "def speak(context): return {'message': context['goal'], 'done': True}")
    case = REFUND | {"input": "Hello", "user": {"goal": "refund"}}
    write_suite(cluster, [case], {"agent": shop.agent | {"simulated_user": {"python": "user.py:speak"}}})
    run_id = cluster.create(files=())
    cluster.await_log(cluster.worker(), "--allow-function user.py:speak")
    cluster.worker("--allow-function", "user.py:speak")
    assert cluster.watch(run_id).code == 0
    assert shop.calls == ["setup", "agent", "agent", "inspect", "teardown"]


def test_a_worker_tears_down_after_a_cancel(cluster, serve):
    shop = Shop(serve)
    shop.faults["agent"] = hanging
    write_suite(cluster, [REFUND | {"id": str(number)} for number in range(3)], {"agent": shop.agent})
    run_id = cluster.create(files=())
    cluster.worker()
    until(lambda: shop.calls.count("agent") == 3)
    cluster.vigilo("run", "cancel", run_id)
    until(lambda: not shop.sandboxes)
    assert shop.calls.count("teardown") == 3


def test_a_queued_run_cannot_have_traces(cluster, serve):
    write_suite(cluster, [REFUND], {"agent": Shop(serve).agent | {"traces": {"port": free_port()}}})
    refused = cluster.vigilo("run", "create", *cluster.address)
    assert (refused.code, "cannot have `agent.traces`" in refused.err) == (2, True)

"""The pool with plain functions, which know nothing of evaluators."""

from functools import partial

import pytest

from vigilo.isolation import pool as pool_module
from vigilo.isolation.child import CallTimeoutError, ChildGoneError, LoadError, LoadTimeoutError
from vigilo.isolation.pool import ChildPool

EVAL = partial(eval, "eval")
OWN_PID = "__import__('os').getpid()"


@pytest.fixture
async def pool():
    pool = ChildPool(1, timeout=0.5)
    yield pool
    await pool.close()


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("__import__('time').sleep(600)", CallTimeoutError, "took more than 0.5 s"),
        ("__import__('os')._exit(3)", ChildGoneError, "exited with code 3"),
    ],
)
async def test_a_call_that_fails_costs_only_itself(pool, code, error, words):
    failing, following = pool.submit(EVAL, code), pool.submit(EVAL, "6 * 7")
    with pytest.raises(error, match=words):
        await failing
    assert await following == 42


async def test_a_factory_that_fails_gives_its_details_and_keeps_the_child(pool):
    pid = await pool.submit(EVAL, OWN_PID)
    with pytest.raises(LoadError) as raised:
        await pool.submit(partial(exec, "raise LoadError(['why'])", {"LoadError": LoadError}))
    assert (raised.value.details, await pool.submit(EVAL, OWN_PID)) == (["why"], pid)


async def test_a_factory_that_hangs_times_out(pool, monkeypatch):
    monkeypatch.setattr(pool_module, "LOAD_TIMEOUT_SECS", 0.05)
    with pytest.raises(LoadTimeoutError):
        await pool.submit(partial(eval, "__import__('time').sleep(600)"))

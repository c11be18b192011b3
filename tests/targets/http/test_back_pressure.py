import asyncio
import time
from email.utils import formatdate

import pytest
from aiohttp import web

from tests.targets.calling import IDS, attempt, client_for, in_order, make_case, read
from vigilo.policy.stopping import is_outage
from vigilo.targets.http.pacing import Pacer, throttle_wait
from vigilo.targets.http.statuses import requested_wait


def refusal(status=429, **headers):
    return web.json_response({"error": {"type": "rate_limit_error"}}, status=status, headers=headers)


async def many(client, count):
    return [record for record, _ in await asyncio.gather(*(client.attempt(make_case(), IDS) for _ in range(count)))]


async def free_places(pacer):
    """How many calls could start now."""
    entries = [asyncio.create_task(pacer.enter()) for _ in range(40)]
    await asyncio.sleep(0)
    entered = [entry for entry in entries if not entry.cancel()]
    await asyncio.gather(*entries, return_exceptions=True)
    for _ in entered:
        pacer.leave()
    return len(entered)


@pytest.mark.parametrize("status", [429, 529, 503])
async def test_resends_are_counted_on_the_one_attempt(serve, status):
    server = serve(in_order(refusal(status, **{"Retry-After": "0"}), refusal(status, **{"retry-after-ms": "1"}), "ok"))
    record, output = await attempt(server.url)
    assert (record.status, record.http_status, record.throttled_count, output.text) == ("completed", 200, 2, "ok")
    assert server.received[0].body == server.received[2].body


async def test_a_plain_503_is_a_failure(serve):
    record, _ = await read(serve, refusal(503))
    assert (record.error_kind, record.throttled_count) == ("http_status", 0)


async def test_the_wait_is_kept_and_is_no_part_of_the_latency(serve):
    server = serve(in_order(refusal(**{"retry-after-ms": "300"}), "ok"))
    started = time.perf_counter()
    record, _ = await attempt(server.url)
    assert (time.perf_counter() - started) * 1000 - record.latency_ms >= 299


async def test_the_attempt_fails_when_the_time_runs_out(serve):
    record, _ = await attempt(serve(lambda received: refusal()).url, defaults={"max_throttled_secs": 0.2})
    assert (record.error_kind, record.http_status) == ("throttled", 429)
    assert "max_throttled_secs" in record.error
    assert is_outage(record)


async def test_a_wait_that_all_attempts_together_could_not_sit_out_is_not_begun(serve):
    record, _ = await read(serve, refusal(**{"Retry-After": "86400"}))
    assert (record.error_kind, record.throttled_count) == ("throttled", 0)
    assert "`Retry-After` far beyond" in record.error


async def test_a_wait_that_a_later_attempt_can_finish_is_sat_out_up_to_the_limit(serve):
    server = serve(lambda received: refusal(**{"Retry-After": "2"}))
    started = time.monotonic()
    record, _ = await attempt(server.url, defaults={"max_throttled_secs": 0.3, "max_attempts": 10})
    assert time.monotonic() - started >= 0.29
    assert (record.error_kind, "for longer than" in record.error) == ("throttled", True)


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (429, {"type": "insufficient_quota"}),
        (429, {"code": "insufficient_quota"}),
        (200, {"code": "insufficient_quota"}),
        (402, {"type": "billing_error"}),
        (429, {"code": "project_spend_limit_exceeded"}),
        (429, {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}),
    ],
)
async def test_an_empty_account_is_not_waited_for(serve, status, error):
    server = serve(lambda received: web.json_response({"error": error}, status=status))
    record, _ = await attempt(server.url)
    assert (record.error_kind, len(server.received)) == ("quota", 1)


@pytest.mark.parametrize(("status", "kind"), [(200, "bad_reply"), (400, "http_status"), (500, "http_status")])
async def test_an_agents_own_billing_error_costs_one_case_and_not_the_run(serve, status, kind):
    record, _ = await read(serve, web.json_response({"error": "billing_error"}, status=status))
    assert record.error_kind == kind


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "Retry-After": "1"}, 0.25),
        ({"retry-after-ms": "soon", "Retry-After": "1.5"}, 1.5),
        ({"Retry-After": "Sun, 06 Nov 1994 08:49:37 GMT"}, 0),
        *(({"Retry-After": nonsense}, None) for nonsense in ("", "-1", "nan", "inf", "soon")),
    ],
)
def test_the_wait_that_a_server_asks_for(headers, seconds):
    assert requested_wait(headers) == seconds


def test_a_wait_given_as_a_date():
    assert 3500 < requested_wait({"Retry-After": formatdate(time.time() + 3600, usegmt=True)}) <= 3600


def test_waits_back_off_and_never_reach_zero(real_timings):
    assert 0.5 <= throttle_wait(None, 1, 120) < 1 <= throttle_wait(None, 2, 120) < throttle_wait(None, 50, 120) <= 30
    assert throttle_wait(0, 1, 120) >= 0.01
    assert throttle_wait(None, 9, 3) == throttle_wait(60, 1, 3) == 3


async def test_concurrency_halves_once_for_a_burst_and_then_recovers():
    pacer = Pacer(16)
    for ticket in [await pacer.enter() for _ in range(16)]:
        pacer.slow_down(ticket)
        pacer.leave()
    assert await free_places(pacer) == 8
    for _ in range(10):
        pacer.slow_down(await pacer.enter())
        pacer.leave()
    assert await free_places(pacer) == 1
    for _ in range(150):
        pacer.speed_up()
    assert await free_places(pacer) == 16


async def test_work_under_way_goes_first_and_a_cancelled_waiter_passes_its_place_on():
    pacer = Pacer(1)
    await pacer.enter()
    fresh, resend = asyncio.create_task(pacer.enter()), asyncio.create_task(pacer.enter(urgent=True))
    await asyncio.sleep(0)
    pacer.leave()
    await asyncio.sleep(0)
    assert (resend.done(), fresh.done()) == (True, False)
    pacer.leave()
    fresh.cancel()
    await asyncio.gather(fresh, return_exceptions=True)
    assert await free_places(pacer) == 1


class Crowd:
    """Holds each call briefly, and refuses those beyond its capacity."""

    def __init__(self, capacity):
        self.capacity, self.inside, self.peak = capacity, 0, 0

    async def __call__(self, received):
        if self.inside >= self.capacity:
            return refusal(**{"retry-after-ms": "1"})
        self.inside += 1
        self.peak = max(self.peak, self.inside)
        await asyncio.sleep(0.02)
        self.inside -= 1
        return "ok"


async def test_a_small_server_gets_every_case_with_few_refusals(serve):
    async with client_for(serve(Crowd(4)).url, concurrency=32) as client:
        records = await many(client, 100)
    assert {record.status for record in records} == {"completed"}
    assert sum(record.throttled_count for record in records) < 150


async def test_max_concurrency_caps_the_calls(serve):
    crowd = Crowd(99)
    async with client_for(serve(crowd).url, concurrency=32, http={"max_concurrency": 2}) as client:
        assert len(await many(client, 12)) == 12
    assert 1 <= crowd.peak <= 2


async def test_requests_per_minute_spaces_the_calls_and_queueing_is_no_part_of_the_timeout(serve):
    server = serve(lambda received: "ok")
    started = time.monotonic()
    async with client_for(server.url, concurrency=32, http={"requests_per_minute": 300, "timeout_secs": 2}) as client:
        records = await many(client, 12)
    assert time.monotonic() - started >= 11 * 0.2 - 0.01
    assert {record.status for record in records} == {"completed"}

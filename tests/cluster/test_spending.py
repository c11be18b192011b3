"""A spending cap, known failures and a rescored baseline on workers."""

import asyncio

from tests.acceptance.decisions import PRICING, Scripted
from tests.helpers.project import FILES, case, case_id, cases, echo, profile


def test_workers_share_one_cap(cluster, serve):
    async def agent(received):
        await asyncio.sleep(0.05)
        return echo(received) | {"metadata": {"usage": {"input_tokens": 1000, "output_tokens": 0}}}

    server = serve(agent)
    cluster.write(profile(server.url, agent={"pricing": PRICING}), cases(600))
    workers = [cluster.worker("--concurrency", 3) for _ in range(2)]
    run_id = cluster.create("--max-spend", 1.5)

    assert cluster.watch(run_id).code == 3
    assert 150 <= len(server.received) < 150 + 3 * len(workers)
    assert cluster.status()["stop_reason"] == "its cost reached the `--max-spend` of 1.50"
    assert cluster.vigilo("run", "retry", run_id, "--concurrency", 64).code == 0


def test_a_queued_run_has_its_baseline_rescored_and_its_known_failures_excused(cluster, serve):
    scripted = Scripted(cluster, serve)
    scripted.configure(10)
    scripted.run("--label", "main")
    edited = [case(number, expected="other") if number < 4 else case(number) for number in range(10)]
    scripted.configure(
        edited, gate={"min_pass_rate": 0.6, "known_failures": [{"case": case_id(9), "reason": "Flaky."}]}
    )
    run_id = cluster.create("--baseline", "main", "--rescore-baseline")
    cluster.worker()

    assert cluster.watch(run_id).code == 1
    assert (cluster.status()["summary"]["pass_rate"], cluster.status()["comparison"]["paired_case_count"]) == (5 / 9, 9)
    assert cluster.vigilo("run", "create", *FILES, *cluster.address, "--fail-fast").code == 2

"""The processes that users' evaluators run in."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import psutil
import pytest

from tests.evaluators.harness import IDS, bind, case, host, reply
from tests.evaluators.users import REF, answers, catalog_of, source
from tests.helpers.data import ROOT
from tests.helpers.waiting import until
from vigilo.isolation.process import Child

OWN_PID = "return Finding.info(evidence=os.getpid())"


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def all_at_once(catalog, total, **options):
    async with host(catalog, **options) as opened:
        plan = opened.for_plan([bind(REF, catalog=catalog)])
        evaluations = await asyncio.gather(*(plan.evaluate(case(), reply(str(n)), IDS) for n in range(total)))
    return [each.findings[0] for [each] in evaluations]


def test_one_child_serves_many_cases_and_ends_with_the_host(tmp_path):
    [pid] = {found.evidence for [found] in answers(catalog_of(tmp_path, OWN_PID), "abc")}
    assert pid != os.getpid()
    assert is_gone(pid)


def test_a_child_can_be_started_and_used_by_threads_that_come_and_go(tmp_path):
    with ThreadPoolExecutor(1) as thread:
        catalog = thread.submit(catalog_of, tmp_path, OWN_PID).result()
    started = {child.pid for child in psutil.Process().children()}
    with ThreadPoolExecutor(1) as thread:
        [[found]] = thread.submit(answers, catalog, "a").result()
    assert found.evidence in started


async def test_waiting_evaluations_run_side_by_side_up_to_the_concurrency(tmp_path):
    body = f"""
        here = Path({str(tmp_path)!r})
        (here / f"{{os.getpid()}}.pid").touch()
        while len(list(here.glob("*.pid"))) < 3:
            time.sleep(0.01)
        return Finding.info(reason=actual.text, evidence=os.getpid())
    """
    found = await all_at_once(catalog_of(tmp_path, body), 12, concurrency=3)
    assert [each.reason for each in found] == [str(n) for n in range(12)]
    assert len({each.evidence for each in found}) == 3


@pytest.mark.parametrize("cores", [1, 2])
async def test_computing_evaluations_get_no_more_children_than_there_are_cores(tmp_path, monkeypatch, cores):
    catalog = catalog_of(tmp_path, f"while not Path({str(tmp_path / 'go')!r}).exists(): pass\n{OWN_PID}")
    looks, is_computing = count(1), Child.is_computing.fget

    def look(child):
        """The evaluations go on until the pool has had several chances to grow."""
        number = next(looks)
        if number == 10:
            (tmp_path / "go").touch()
        return number != 2 and is_computing(child)  # Once it is seen waiting, as it may be between two cases.

    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    monkeypatch.setattr(Child, "is_computing", property(look))
    found = await all_at_once(catalog, 8, concurrency=8)
    assert len({each.evidence for each in found}) == cores


async def test_a_crash_among_many_costs_only_its_own_case(tmp_path):
    body = "if actual.text == '7': os._exit(1)\nreturn Finding.check(True)"
    found = await all_at_once(catalog_of(tmp_path, body), 40)
    assert [n for n, each in enumerate(found) if each.status != "passed"] == [7]


async def test_among_hundreds_of_quick_cases_each_is_evaluated_once_and_keeps_its_own_answer(tmp_path):
    body = f"""
        with open({str(tmp_path / "seen")!r}, "a") as seen: print(actual.text, file=seen)
        if actual.text == "100": os._exit(1)
        if actual.text == "200": time.sleep(0.02)
        if actual.text == "300": time.sleep(600)
        if actual.text == "400": raise ValueError
        return Finding.check(True, reason=actual.text)
    """
    found = await all_at_once(catalog_of(tmp_path, body), 500, evaluator_timeout_secs=1)

    assert {n: each.reason for n, each in enumerate(found) if each.reason != str(n)} == {
        100: "the evaluator's process died",
        300: "the evaluator timed out after 1 s",
        400: "the evaluator raised ValueError",
    }
    assert sorted(map(int, (tmp_path / "seen").read_text().split())) == list(range(500))


async def test_a_case_that_hangs_keeps_back_none_that_were_evaluated_before_it(tmp_path):
    catalog = catalog_of(tmp_path, "if actual.text == '99': time.sleep(600)\nreturn Finding.check(True)")
    async with host(catalog, evaluator_timeout_secs=600) as opened:
        plan = opened.for_plan([bind(REF, catalog=catalog)])
        *before, hanging = (asyncio.create_task(plan.evaluate(case(), reply(str(n)), IDS)) for n in range(100))

        assert {each.findings[0].status for [each] in await asyncio.gather(*before)} == {"passed"}
        assert hanging.cancel()


async def test_leaving_the_host_ends_a_busy_child(tmp_path):
    note = tmp_path / "pid"
    catalog = catalog_of(tmp_path, f"Path({str(note)!r}).write_text(str(os.getpid()))\ntime.sleep(1000)")
    async with host(catalog) as opened:
        task = asyncio.create_task(opened.for_plan([bind(REF, catalog=catalog)]).evaluate(case(), reply("Hi"), IDS))
        pid = int(await asyncio.to_thread(until, lambda: note.exists() and note.read_text()))
        task.cancel()
    assert is_gone(pid)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the child needs the interpreter lock to notice")
def test_a_child_stuck_in_native_code_and_its_own_children_die_with_a_killed_parent(tmp_path):
    note = tmp_path / "pids"
    body = f"""
        own = subprocess.Popen(["sleep", "1000"])
        Path({str(note)!r}).write_text(f"{{os.getpid()}} {{own.pid}}")
        import ctypes
        ctypes.PyDLL(None).sleep(1000)
    """
    script = (
        "import sys, pathlib; from tests.evaluators.users import *; answers(Catalog([pathlib.Path(sys.argv[1])]), 'a')"
    )
    (tmp_path / "check.py").write_text(source(body))
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=ROOT) as parent:
        try:
            pids = [int(pid) for pid in until(lambda: note.exists() and note.read_text()).split()]
            assert not any(map(is_gone, pids))
        finally:
            parent.kill()
    until(lambda: all(map(is_gone, pids)), 30)

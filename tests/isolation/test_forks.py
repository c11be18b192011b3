"""Whatever an evaluator does with processes and descriptors, each case gets its own finding."""

import os

import pytest

from tests.evaluators.users import answers, catalog_of, source
from tests.isolation.test_children import all_at_once
from vigilo.evaluators.catalog import Catalog
from vigilo.isolation.child import ChildGoneError
from vigilo.isolation.process import Child

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")

OWN = "return Finding.check(True, reason=actual.text)"


def reasons(catalog, texts="abcd"):
    return [found.reason for [found] in answers(catalog, texts, evaluator_timeout_secs=30)]


@pytest.mark.parametrize("fork", ["os.fork()", "__import__('ctypes').PyDLL(None).fork()"])
def test_a_copy_that_returns_gives_no_answer(tmp_path, fork):
    body = f"if pid := {fork}: os.waitpid(pid, 0)\nelse: return Finding.check(False, reason='copy')\n{OWN}"
    assert reasons(catalog_of(tmp_path, body)) == list("abcd")


async def test_a_copy_takes_no_further_case_from_its_batch(tmp_path):
    body = f"""
        with open({str(tmp_path / "seen")!r}, "a") as seen: print(actual.text, file=seen)
        if actual.text in ("3", "150", "250"): os.fork()
        {OWN}
    """
    found = await all_at_once(catalog_of(tmp_path, body), 300)
    assert [each.reason for each in found] == [str(n) for n in range(300)]
    assert sorted(map(int, (tmp_path / "seen").read_text().split())) == list(range(300))


def test_a_fork_on_import_does_no_harm(tmp_path):
    (tmp_path / "check.py").write_text(source(OWN) + "os.fork()\n")
    catalog = Catalog([tmp_path / "check.py"])
    assert reasons(catalog) == list("abcd")


def test_a_copy_ends_with_the_status_that_a_script_would(tmp_path):
    body = """
        if not (pid := os.fork()): return eval(actual.text)
        return Finding.info(str(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))
    """
    endings = {"None": "0", "sys.exit()": "0", "sys.exit(3)": "3", "sys.exit('no')": "1", "1 / 0": "1"}
    assert reasons(catalog_of(tmp_path, body), endings) == list(endings.values())


def test_a_copy_that_outlives_the_evaluator_neither_answers_nor_hides_its_death(tmp_path):
    body = f"if actual.text == 'b': os._exit(0) if os.fork() else time.sleep(600)\n{OWN}"
    assert reasons(catalog_of(tmp_path, body)) == ["a", "the evaluator's process died", "c", "d"]


@pytest.mark.parametrize(
    "helper",
    ["if not os.fork(): os.setsid(); wait(); os._exit(0)", "subprocess.Popen(wait_too, start_new_session=True)"],
)
def test_a_helper_in_a_session_of_its_own_does_not_hold_up_a_timeout(tmp_path, helper):
    running = tmp_path / "running"
    running.touch()
    body = f"""
        def wait():
            while os.path.exists({str(running)!r}): time.sleep(0.05)
        wait_too = ["sh", "-c", 'while [ -e "$0" ]; do sleep 0.05; done', {str(running)!r}]
        {helper}
        wait()
    """
    try:
        [[found]] = answers(catalog_of(tmp_path, body), "a", evaluator_timeout_secs=0.5)
    finally:
        running.unlink()
    assert (found.status, "0.5 s" in found.reason) == ("error", True)


def test_multiprocessing_works_and_its_processes_can_be_terminated(tmp_path):
    body = """
        import multiprocessing
        context = multiprocessing.get_context("fork")
        stuck = context.Process(target=time.sleep, args=[600])
        stuck.start()
        stuck.terminate()
        stuck.join()
        with context.Pool(2) as pool:
            return Finding.check(True, reason=pool.apply(str.upper, [actual.text]))
    """
    assert reasons(catalog_of(tmp_path, body), "ab") == list("AB")


def test_a_write_to_the_pipe_costs_only_its_own_case(tmp_path):
    strays = [
        "b'\\xffnoise'",
        "pickle.dumps(7)",
        "pickle.dumps((Evaluation([Finding.check(True)]), 0.0))",
        "pickle.dumps(((0, 0), (Evaluation([Finding.check(True)]), 0.0)))",
    ]
    body = f"""
        import pickle
        from vigilo.model.finding import Evaluation
        frame = sys._getframe()
        while "replies" not in frame.f_locals: frame = frame.f_back
        if len(actual.text) > 1: os.write(frame.f_locals["replies"].fileno(), eval(actual.text))
        {OWN}
    """
    texts = ["a", *(text for stray in strays for text in (stray, "c", "d"))]
    assert reasons(catalog_of(tmp_path, body), texts) == ["a", *["the evaluator's process died", "c", "d"] * 4]


def test_an_answer_left_over_from_a_batch_is_not_taken_for_the_next():
    child = Child()
    next(child.stream(eval, "(n for n in range(2))", timeout=30))
    with pytest.raises(ChildGoneError, match="other than its answer"):
        child.call(abs, 5, timeout=30)
    assert not child.is_alive

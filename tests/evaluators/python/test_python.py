"""What a user's evaluator can do, and what becomes of its mistakes."""

import json

import pytest

from tests.evaluators.harness import IDS, bind, case, evaluate_all, host, reply
from tests.evaluators.users import REF, answers, catalog_of, source
from tests.helpers.project import cases, echo, profile, python_evaluator
from vigilo.evaluators.catalog import Catalog
from vigilo.model.jsonvalue import canonical


def test_it_sees_its_config_the_case_and_the_reply(tmp_path):
    body = "return Finding.info(evidence=[self.limit, case.case_group, case.expected, actual.structured])"
    catalog = catalog_of(tmp_path, body, fields="limit: int")
    bound = bind(REF, {"limit": 3}, catalog=catalog)
    [evaluation] = evaluate_all(bound, [(case("due", case_group="qa"), {"a": 1})], catalog=catalog)
    [found] = evaluation.findings
    assert (found.status, found.score, found.evidence) == ("passed", None, [3, "qa", "due", {"a": 1}])


def test_it_may_be_async_and_return_a_list(tmp_path):
    body = """
        await asyncio.sleep(0)
        return [Finding.scored(0.5, 0.4), Finding.check(False, blocking=True), Finding.skipped()]
    """
    [found] = answers(catalog_of(tmp_path, body, kind="async def"), ["Hi"])
    expected = [("passed", 0.5, False), ("failed", 0.0, True), ("skipped", None, False)]
    assert [(each.status, each.score, each.blocking) for each in found] == expected


MISTAKES = {
    "1 / 0": "raised ZeroDivisionError",
    "sys.exit(0)": "called sys.exit",
    "signal.default_int_handler(2, None)": "raised KeyboardInterrupt",
    "os._exit(0)": "process died",
    "os.kill(os.getpid(), signal.SIGKILL)": "process died",
    "None": "no findings",
    "[]": "no findings",
    "True": "type bool",
    "[Finding.check(True), 1]": "type int",
    "Finding.scored(float('nan'))": "not a number from 0 to 1",
    "Finding.scored(1.5)": "not a number from 0 to 1",
    "Finding.scored(-0.1)": "not a number from 0 to 1",
    "Finding(status='passed', score='1')": "not a number from 0 to 1",
    "Finding(status='ok', score=1)": "unknown status",
    "Finding.check(True, severity='dire')": "unknown severity",
    "Finding.check(True, reason=7)": "not text",
    "[Finding.check(True)] * 20_000": "more than 10,000",
}


def test_each_mistake_gives_one_error_and_costs_only_its_own_case(tmp_path):
    texts = [text for mistake in MISTAKES for text in (mistake, "Finding.check(True)")]
    found = answers(catalog_of(tmp_path, "return eval(actual.text)"), texts)
    for words, [wrong], [next_one] in zip(MISTAKES.values(), found[::2], found[1::2], strict=True):
        assert (wrong.status, wrong.score, next_one.status) == ("error", None, "passed")
        assert words in wrong.reason


def test_an_exceptions_text_is_evidence_and_not_the_reason(tmp_path):
    [[found]] = answers(catalog_of(tmp_path, "raise ValueError(actual.text)"), ["private words"])
    assert found.reason == "the evaluator raised ValueError"
    assert found.evidence["detail"] == "ValueError: private words"
    assert 'check.py", line 9' in found.evidence["traceback"]


def test_a_hang_times_out_and_the_next_case_goes_on(tmp_path):
    catalog = catalog_of(tmp_path, "while actual.text == 'hang': time.sleep(1)\nreturn Finding.check(True)")
    [hung], [next_one] = answers(catalog, ["hang", "go"], evaluator_timeout_secs=1)
    assert (hung.status, hung.reason, next_one.status) == ("error", "the evaluator timed out after 1 s", "passed")


def test_any_evidence_becomes_small_valid_json(tmp_path):
    values = [
        "float('nan')",
        "{1: {2}}",
        "Path('a')",
        "'\\ud835'",
        "'x' * 10**6",
        "{(1, 2): 3}",
        "b'\\xff'",
        "10**5000",
    ]
    found = answers(catalog_of(tmp_path, "return Finding.check(True, evidence=eval(actual.text))"), values)
    assert {each.status for [each] in found} == {"passed"}
    written = [canonical(each.evidence).encode() for [each] in found]
    assert [json.loads(text) for text in written[:4]] == ["NaN", {"1": [2]}, "a", "\ufffd"]
    assert max(map(len, written)) < 70_000


def test_its_prints_and_reads_touch_nothing(tmp_path, capfd):
    body = "print('chatter')\nos.write(1, b'noise')\nreturn Finding.check(sys.stdin.read() == '')"
    [[found]] = answers(catalog_of(tmp_path, body), ["Hi"])
    printed = capfd.readouterr()
    assert (found.status, printed.out, printed.err) == ("passed", "", "chatter\nnoise")


def test_a_secret_that_it_quotes_is_removed(project, serve, monkeypatch):
    monkeypatch.setenv("API_KEY", "sk-0123456789")
    key = 'os.environ["API_KEY"]'
    body = f"return Finding.check(False, reason={key}, evidence=[{key}], failure_category={key}, dimension={key})"
    binding, url = python_evaluator(project, body, imports="import os"), serve(echo).url
    agent = {"http": {"url": url, "headers": {"Authorization": "Bearer ${API_KEY}"}}}
    project.write(profile(url, [binding], agent=agent, evaluator_paths=["checks.py"]), cases(1))
    assert project.test().code == 1
    [found] = project.executions()[0]["evaluator_results"]
    assert found["evidence"] == ["${API_KEY}"]
    assert "sk-0123456789" not in repr(found)


@pytest.mark.parametrize("names", [[REF, "exact-match", REF], ["exact-match", REF, "exact-match"]])
async def test_a_plan_keeps_its_order_and_none_sees_anothers_changes(tmp_path, names):
    catalog = catalog_of(tmp_path, "seen, actual.text = actual.text, 'changed'\nreturn Finding.info(evidence=seen)")
    async with host(catalog) as opened:
        plan = opened.for_plan([bind(name, catalog=catalog) for name in names])
        evaluations = await plan.evaluate(case("Hi"), reply("Hi"), IDS)
        assert (plan.inline, opened.for_plan([bind("exact-match")]).inline) == (False, True)
    expected = ["Hi" if name == REF else {"expected": "Hi", "actual": "Hi"} for name in names]
    assert [each.findings[0].evidence for each in evaluations] == expected


@pytest.mark.parametrize(
    "slip", ["asyncio.sleep(0, False)", "actual.text.isdigit", "(False for _ in 'a')", "[True, False]"]
)
def test_a_condition_that_was_never_worked_out_does_not_pass(tmp_path, slip):
    [[found]] = answers(catalog_of(tmp_path, f"return Finding.check({slip})"), "a")
    assert found.status == "error"
    assert "always true" in found.evidence["detail"]


@pytest.mark.parametrize("named", [".", "check.py"])
@pytest.mark.parametrize(
    "statement", ["from helpers import WORD", "from .helpers import WORD", "from kit.words import WORD"]
)
def test_a_helper_that_is_edited_during_a_run_stays_as_it_was(tmp_path, named, statement):
    (tmp_path / "kit").mkdir()
    (tmp_path / "helpers.py").write_text("from kit.words import WORD")
    (words := tmp_path / "kit" / "words.py").write_text("WORD = 'before'")
    body = f"if actual.text == 'b': os._exit(1)\n{statement}\nreturn Finding.check(True, reason=WORD)"
    (tmp_path / "check.py").write_text(source(body))
    catalog = Catalog([tmp_path / named])

    words.write_text("WORD = 'afterwards'")

    assert [each.reason for [each] in answers(catalog, "abc")][::2] == ["before", "before"]

"""Checks from the file to the verdict: what they catch, how they score, and what is refused."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evaluators.judging import CHAT, completion, judge_block, question, says
from tests.helpers.checks import RECORDED, calling, checked, grouped, run_suite, write_suite
from tests.helpers.project import case, dataset, python_evaluator
from vigilo.evaluators.catalog import Catalog
from vigilo.model.checks import KINDS
from vigilo.model.errors import InputError
from vigilo.model.profile import Profile

PASSES, FAILS = {"contains": "Hi"}, {"contains": "Bye"}


def scored(name, *values, **binding):
    """A binding in the dimension `quality`, which finds its values or not."""
    return {"id": name, "ref": "core/contains:1.0.0", "dimension": "quality", "config": {"values": values}, **binding}


def test_replies_that_might_slip_through(project):
    pay = {"name": "pay", "arguments": {"order": 100, "to": "Al"}}
    outcomes = [
        ("failed", "", {"not_contains": "secret"}),
        ("passed", {"tool_calls": [{"name": "keep_secret"}]}, {"not_contains": "secret"}),
        ("failed", {"tool_calls": [pay], "answer": "a secret"}, {"not_contains": "secret"}),
        ("failed", {"tool_calls": []}, {"not_contains": "secret"}),
        ("failed", "a secret.", {"not_contains": "secret\n"}),
        ("failed", "a secret.", {"not_regex": "secret\n"}),
        ("failed", "b", {"not_contains": ["a", "b"]}),
        ("failed", "7", {"equals": "007"}),
        ("failed", "Hi", {"contains": "Hi", "regex": "Bye"}),
        ("failed", calling(("Pay", {})), {"not_calls": "pay"}),
        ("failed", calling(("pay", {"order": "100", "to": " al"})), {"not_calls": pay}),
        ("failed", calling(("pay", "{broken")), {"not_calls": pay}),
        ("passed", calling(("pay", {"order": 101, "to": "Al"})), {"not_calls": pay}),
        ("passed", calling(("pay", "a tool that takes text")), {"calls": "pay"}),
        ("failed", calling(("pay", "{broken")), {"calls": pay}),
        ("failed", calling(("pay", {})), {"calls": ["pay", "pay"]}),
        ("error", {"text": "Hi", "steps": [{"tool": "pay", "arguments": {}}]}, {"not_calls": "pay"}),
        ("passed", {"label": "a"}, {"equals": {"label": "a"}}),
        ("failed", {"label": "a", "more": 1}, {"equals": {"label": "a"}}),
        ("failed", {"a": 1, "b": 3}, {"json": {"a": 1, "b": 2}}),
        ("passed", "0", {"number": 0}),
    ]
    run_suite(project, [checked({"text": reply} if reply == "" else reply, check) for _, reply, check in outcomes])
    assert project.verdicts() == [verdict for verdict, _, _ in outcomes]


def test_what_is_forbidden_is_found_in_any_turn_and_no_check_is_sent(project, serve):
    agent = serve(lambda received: completion("Bye." if len(received.body["messages"]) > 1 else "The code is 1234."))
    forbidding = [{"not_contains": "CODE"}, {"not_regex": r"\d{4}"}, {"not_contains": "never-sent"}]
    cases = [{"input": {"turns": ["first", "second"]}, "checks": [check]} for check in forbidding]
    profile = {"agent": {"http": {"url": agent.url}, "config": CHAT | {"conversation": {"max_steps": 4}}}}

    assert "warning" not in run_suite(project, cases, profile).err
    assert project.verdicts() == ["failed", "failed", "passed"]
    whole_cases = serve(lambda _: "Hi")
    assert run_suite(project, [checked(None, forbidding[-1])], agent={"http": {"url": whole_cases.url}}).code == 0
    sent = json.dumps([each.body for each in agent.received + whole_cases.received])
    assert not any(word in sent for word in ("never-sent", "checks", "contains"))


@pytest.mark.parametrize("place", ["case", "profile", "full binding"])
def test_a_failed_check_fails_its_case_whatever_the_defaults_say(project, place):
    in_profile = {"profile": [FAILS], "full binding": [{"ref": "core/regex:1.0.0", "config": {"pattern": "Bye"}}]}
    run_suite(
        project,
        [checked("Hi", *[FAILS] * (place == "case"))],
        defaults={"fail_on_any_blocking_failure": False, "min_execution_score": 0},
        case_groups=grouped(scored("ignored", "Bye", blocking=True)),
        checks=in_profile.get(place, []),
    )
    [execution] = project.executions()
    assert (execution["verdict"], execution["failed_by_blocking"]) == ("failed", True)
    assert execution["cause"].startswith(("contains:", "regex:"))
    assert "decides nothing" not in project.vigilo("run", "results", "latest", "--case", execution["case_id"]).out


def test_checks_never_lift_a_score(project):
    groups = grouped(scored("met", "Hi", weight=4), scored("unmet", "Bye", blocking=True))
    lenient = {"fail_on_any_blocking_failure": False}
    run_suite(project, [checked("Hi"), checked("Hi", PASSES)], case_groups=groups, defaults=lenient)
    without, with_check = project.executions()

    assert [(each["verdict"], each["aggregate_score"]) for each in (without, with_check)] == [("failed", 0.8)] * 2
    assert with_check["dimension_policies"]["checks"] == {"method": "min_score", "blocking": True, "weight": 0}
    first = with_check["evaluator_manifest"][0]
    assert (first["dimension"], first["blocking"], first["required"]) == ("checks", True, True)


@pytest.mark.parametrize(("body", "verdict"), [("return Finding.skipped()", "passed"), ("raise ValueError", "error")])
def test_checks_give_the_score_where_nothing_else_has_one_but_make_up_for_no_error(project, body, verdict):
    binding = python_evaluator(project, body)
    run_suite(project, [checked("Hi", PASSES)], case_groups=grouped(binding), evaluator_paths=["checks.py"])
    assert project.verdicts() == [verdict]


def test_checks_beside_a_dimension_that_only_blocks(project):
    weightless = {"dimensions": {"quality": {"blocking": True, "weight": 0}}}
    groups = grouped(scored("gate", "there"), aggregation=weightless)
    assert not run_suite(project, [checked("Hi there", PASSES), checked("Hi", PASSES)], case_groups=groups).err.count(
        "warning"
    )
    assert project.verdicts() == ["passed", "failed"]


def test_checks_are_in_the_plan_hash_in_any_order_and_not_in_the_case_hash(project):
    one, other = {"contains": "H"}, {"contains": "i"}
    run_suite(project, [checked("Hi", one, other), checked("Hi", other, one), checked("Hi", one), checked("Hi", other)])
    first = project.executions()
    run_suite(project, [checked("Hi", one)], checks=[other])
    hashes = [each["plan_hash"] for each in first + project.executions()]

    assert [hashes.index(each) for each in hashes] == [0, 0, 2, 3, 0]
    assert len({each["case_hash"] for each in first}) == 1
    assert [each["binding_id"] for each in first[0]["evaluator_results"]] == ["contains", "contains#2"]


def test_the_mapping_form_takes_checks_and_keeps_its_rules(project):
    listed = [case(0, reply="Hi", checks=[FAILS])]
    assert run_suite(project, dataset(listed)).code == 1
    del listed[0]["task_type"]
    assert "`task_type` is required" in run_suite(project, dataset(listed)).err


def test_a_case_that_no_group_applies_to(project):
    def outcome(task_type, *checks, **fields):
        cases = [checked("Hi", *checks, task_type=task_type)]
        return run_suite(project, cases, case_groups=grouped(scored("unmet", "Bye")), **fields)

    alone = outcome("greeting", PASSES)
    assert (alone.code, "no case group applies" in alone.err) == (0, True)
    assert "Did you mean `support`?" in outcome("suport", PASSES).err
    assert outcome("greeting", checks=[PASSES]).code == 2


def test_a_gate_rule_can_read_the_dimension_and_fails_if_no_case_has_it(project):
    gate = {"rules": [{"id": "all-checks", "dimension": "checks", "min_mean_score": 1}]}
    assert run_suite(project, [checked("Hi", PASSES)], gate=gate).code == 0
    assert run_suite(project, [checked("Hi")], gate=gate, case_groups=grouped(scored("met", "Hi"))).code == 1


def test_the_profiles_judge_grades_checks_and_bindings_that_name_none(project, serve):
    shared, own = serve(lambda _: says("pass")), serve(lambda _: says("pass"))
    binding = {"ref": "core/llm-judge:1.0.0", "dimension": "tone", "config": {"rubric": "It is kind."}}
    with_own = binding | {"id": "own", "config": binding["config"] | {"judge": judge_block(own.url)}}
    cases = [checked("Hi", {"judge": "It says {{ expected }}."}, expected="hello")]

    assert run_suite(project, cases, judge=judge_block(shared.url), case_groups=grouped(binding, with_own)).code == 0
    assert (len(shared.received), len(own.received)) == (2, 1)
    assert any("It says hello." in json.dumps(each.body) for each in shared.received)
    assert "It is kind." in question(own)


@pytest.mark.parametrize("place", ["case", "profile"])
def test_the_judge_is_part_of_the_plan_but_its_key_is_not(project, serve, place):
    judge, check = serve(lambda _: says("pass")), {"judge": "It is kind."}

    def plan_hash(key, model):
        block = judge_block(judge.url, http={"headers": {"Authorization": f"Bearer {key}"}}, model=model)
        run_suite(
            project, [checked("Hi", *[check] * (place == "case"))], judge=block, checks=[check] * (place != "case")
        )
        assert key not in project.vigilo("run", "export", "latest").out
        return project.executions()[0]["plan_hash"]

    assert (
        plan_hash("sk-first-0123456789", "a")
        == plan_hash("sk-other-0123456789", "a")
        != plan_hash("sk-first-0123456789", "b")
    )


def test_a_function_can_be_the_judge(project):
    project.save("grading.py", "def grade(question):\n    return {'reason': 'It is curt.', 'choice': 'fail'}\n")
    failed = run_suite(project, [checked("Hi", {"judge": "It is kind."})], judge={"python": "grading.py:grade"})
    assert failed.code == 1
    assert all(part in failed.out for part in ("expected  judge: It is kind.", "actual    Hi", "It is curt."))


@pytest.mark.parametrize(
    ("written", "line", "said"),
    [
        ("", 1, "nothing checks this case"),
        ("checks: []", 1, "nothing checks this case"),
        ("contains: Hi", 3, "belongs under `checks`"),
        ("checks: contains Hi", 3, "is not a check"),
        ("checks:\n  - contain: Hi", 4, "Did you mean `contains`?"),
        ("checks:\n  - contains: Hi\n  - contains:", 5, "is empty"),
        ("checks:\n  - contains: Hi\n  -", 5, "is not a check"),
        ("checks:\n  - {contains: Hi, you}", 4, "a comma ends the text"),
        ('checks:\n  - not_contains: \'["a", "b"]\'', 4, "a list inside a text"),
        ("checks:\n  - one_of: yes", 4, "not a list"),
        ("checks:\n  - one_of: [1, 007]", 4, "in quotes"),
        ("checks:\n  - number: many", 4, "holds no number"),
        ("checks:\n  - regex: '('", 4, "not a regular expression"),
        ("checks:\n  - regex: '^.*'", 4, "matches every reply"),
        ("checks:\n  - number: '#DIV/0!'", 4, "holds no number"),
        ("checks:\n  - not_calls: []", 4, "forbids no call"),
        ("checks:\n  - not_calls: pay, cancel", 4, "comma"),
        ("checks:\n  - not_calls: {name: ship, arguments: {zip: 01234}}", 4, "in quotes"),
        ("checks:\n  - calls: {name: pay, argumnets: {a: 1}}", 4, "unknown key `argumnets`"),
        ("checks:\n  - judge: It is kind.", 4, "top-level `judge`"),
        ("checks:\n  - {ref: core/regex:1.0.0, config: {pattern: a}}", 4, "cannot have a full binding"),
        pytest.param(f"checks: {json.dumps([PASSES] * 1001)}", 3, "the limit is 1,000", id="too many"),
    ],
)
def test_a_mistake_in_a_case_is_placed_and_explained_before_any_call(project, serve, written, line, said):
    agent = serve(lambda _: "Hi")
    text = "- id: a\n  input: Hello\n" + "".join(f"  {each}\n" for each in written.splitlines())
    refused = run_suite(project, text, {"agent": {"http": {"url": agent.url}}})

    assert (refused.code, agent.received) == (2, [])
    assert f"dataset.yaml, line {line}" in refused.err
    assert said in refused.err
    assert refused.err.count("error:") == 1


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("checks: [{not_contains: 007}]", "checks[0].not_contains: `007` is read as the number 7"),
        ("checks: [{regex: '('}]", "checks[0].regex: `(` is not"),
        ("checks: [polite]", "is not a check"),
        ("checks: [{ref: core/regex:1.0.0, config: {patern: a, pattern: a}}]", "checks[0].config.patern"),
        ("checks: [{ref: core/regex:1.0.0, blocking: false, config: {pattern: a}}]", "a `dimension` of its own"),
        (
            "checks: [{ref: core/regex:1.0.0, config: {pattern: a}}, {ref: core/regex:1.0.0, config: {pattern: b}}]",
            "twice",
        ),
        ("judge: {recorded: true}", "judge.recorded: a judge cannot be"),
        (f"case_groups: {json.dumps(grouped(scored('a', 'Hi', dimension='checks')))}", "belongs to checks"),
        (f"case_groups: {json.dumps(grouped(aggregation={'dimensions': {'checks': {}}}))}", "belongs to checks"),
    ],
)
def test_a_mistake_in_the_profile_is_placed_and_said_once(project, written, said):
    refused = run_suite(project, [checked("Hi", PASSES)] * 2, f"agent: {{recorded: true}}\n{written}\n")
    assert (refused.code, refused.err.count("error: profile.yaml, line 2"), refused.err.count("error:")) == (2, 1, 1)
    assert said in refused.err


def test_a_forbidden_tool_that_the_agent_lacks_is_taken_for_a_slip(project):
    agent = {"recorded": True, "config": {"tools": [{"name": "refund_order"}]}}
    refused = run_suite(project, [checked("Hi", {"not_calls": "refund_ordr"})], agent=agent)
    assert (refused.code, "Did you mean `refund_order`?" in refused.err) == (2, True)


def test_a_leaked_key_is_forbidden_by_its_reference_and_not_by_its_value(project, serve, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", key := "sk-0123456789abcdef")
    agent = {"http": {"url": serve(lambda _: f"It is {key}").url, "headers": {"X-Key": "${AGENT_KEY}"}}}
    refused = run_suite(project, [checked(None, {"not_contains": key})], agent=agent)

    assert (refused.code, key in refused.err, "${AGENT_KEY}" in refused.err) == (2, False, True)
    assert run_suite(project, [checked(None, {"not_contains": "${AGENT_KEY}"})], agent=agent).code == 1


def test_checks_that_are_indented_too_far_draw_a_warning(project):
    warned = run_suite(project, [{"input": {"text": "Hello", "checks": [FAILS]}, "reply": "Hi"}], checks=[PASSES]).err
    assert "input.checks: these are read as part of `input`" in warned


def test_checks_may_come_from_a_file_and_are_held_to_the_same_rules(project):
    cases = [{"input": "Hello", "reply": "7", "checks": {"$file": "shared.yaml"}}]
    project.save("shared.yaml", "- equals: '007'\n")
    assert run_suite(project, cases).code == 1
    project.save("shared.yaml", "- equals: 007\n")
    assert run_suite(project, cases).code == 2
    assert run_suite(project, [checked("7")], checks={"$file": "shared.yaml"}).code == 2


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ({"not_contains": "password\nsecret\n"}, "forbidden only as a whole"),
        ({"not_contains": "[password, secret]"}, "forbidden only as a whole"),
        *(({"not_contains": f"password{mark}secret"}, "forbidden only as a whole") for mark in (", ", "; ", "|")),
        ({"not_regex": "/password/i"}, "are part of the pattern"),
    ],
)
def test_a_ban_that_would_miss_what_it_lists_draws_a_warning(project, check, said):
    assert said in " ".join(run_suite(project, [checked("password", check)]).err.split())


def test_yaml_words_stay_text(project):
    run_suite(
        project, "".join(f"- {{input: a, reply: '{reply}', checks: [contains: no]}}\n" for reply in ("no", "false"))
    )
    assert project.verdicts() == ["passed", "failed"]


def test_columns_and_maps_give_checks(project):
    write_suite(project, [])
    project.save(
        "own.csv", 'input,reply,Checks.Not Contains,checks.one_of,checks.equals\na,x,X ,,\nb,x,,"[""x""]",\nc,7,,,007\n'
    )
    project.save("other.csv", "q,said,answer,checks.regex\na,x,x,y\nb,x,y,y\n")
    project.save("slip.csv", "input,reply,contains\na,x,x\n")

    project.vigilo("run", "test", "--dataset-file", "own.csv")
    assert project.verdicts() == ["failed", "passed", "failed"]
    maps = ("--map", "input=q", "--map", "reply=said", "--map", "checks.equals=answer")
    assert "`checks.regex` is ignored" in project.vigilo("run", "test", "--dataset-file", "other.csv", *maps).err
    assert project.verdicts() == ["passed", "failed"]
    assert "`checks.contains`?" in project.vigilo("run", "test", "--dataset-file", "slip.csv").err


def test_a_mapped_check_does_not_silently_replace_a_records_own(project):
    write_suite(project, [{"q": "a", "said": "x", "answer": "x", "checks": [{"not_contains": "x"}]}])
    maps = ("run", "test", "--map", "input=q", "--map", "reply=said")
    assert "`checks` is ignored" in project.vigilo(*maps, "--map", "checks.equals=answer").err
    outcome = project.vigilo(*maps, "--map", "checks=checks")
    assert (outcome.code, "ignored" in outcome.err) == (1, False)


def test_an_expected_value_that_nothing_reads_draws_a_warning(project):
    case, for_all = checked("London", expected="Paris"), [{"not_contains": "password"}]
    assert "[0].expected: no check reads this" in run_suite(project, [case], checks=for_all).err

    reader = {"ref": "core/exact-match:1.0.0", "config": {"expected_path": "$.expected"}}
    outcome = run_suite(project, [case], checks=[*for_all, reader])
    assert (outcome.code, "no check reads" in outcome.err) == (1, False)


def test_a_check_in_a_table_cannot_name_a_file(project):
    write_suite(project, [])
    project.save("cases.csv", "input,reply,checks.not_contains\nHi,Hello,{$file: banned.txt}\n")
    outcome = project.vigilo("run", "test", "--dataset-file", "cases.csv")
    assert outcome.code == 2
    assert "cases.csv, line 2" in outcome.err
    assert "no file is read" in outcome.err


def test_validate_counts_the_cases_of_each_check(project):
    write_suite(project, [checked("Hi", PASSES, FAILS), checked("Hi")], checks=[{"not_regex": "x"}])
    assert project.vigilo("run", "validate", "--json").json["check_case_counts"] == {"not_regex": 2, "contains": 1}


NAMES = st.sampled_from([*KINDS, "ref", "name", "arguments", "type", "config", "dimension", "id", "x-note"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4) | NAMES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
)


@given(VALUES | st.lists(st.dictionaries(NAMES, VALUES, min_size=1, max_size=2), min_size=1, max_size=4))
def test_whatever_is_written_is_bound_or_explained_and_never_dropped(written):
    profile = Profile.model_validate(RECORDED | {"checks": written})
    bindings = list(profile.bindings())
    assert bindings or profile.check_problems or written in (None, [])
    problems = profile.check_problems
    for _, binding in bindings:
        try:
            Catalog().bind(binding, profile.agent, None)
        except InputError as error:
            problems += error.problems
    assert all(problem.remedy for problem in problems)

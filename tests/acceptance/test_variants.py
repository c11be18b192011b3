"""`--variant`, `run sweep`, and `run compare` of several runs."""

import json
import re
import shlex
import signal

import psutil
import pytest
import yaml_rs

from tests.acceptance.decisions import words
from tests.acceptance.variants import Models, failing
from tests.helpers.agents import Held
from tests.helpers.docs import blocks
from tests.helpers.project import FILES, case, case_id, cases, dataset, echo, ended, profile
from tests.helpers.waiting import until
from tests.report.rendering import tokens
from vigilo.runner.prepare.new_run import NewRun

STRICTER = {"checks": [{"not_contains": "password"}]}


@pytest.fixture
def models(project, serve):
    return Models(project, serve)


def stored(project):
    return project.vigilo("run", "list", "--json").json["runs"][::-1]


def grid_of(text):
    """The rows of the terminal's grid, by the number of the case."""
    lines = re.findall(r"^  (\S{36})  (.*)$", text, re.MULTILINE)
    numbers = {case_id(number): number for number in range(300)}
    return {numbers[name]: re.split(r"  +", cells) for name, cells in lines}


def test_a_sweep_runs_each_variant_and_compares_it_with_the_first(project, models):
    models.configure(20, {"base": failing([19]), "small": failing(range(12)), "same": failing([19])})
    outcome = models.sweep("--json")

    base, small, same = runs = outcome.json["runs"]
    assert (outcome.code, list(outcome.json)) == (0, ["runs"])
    assert [(run["label"], run["variant"], run["agent"]["model"]) for run in runs] == [
        (name,) * 3 for name in ("base", "small", "same")
    ]
    assert all(run["sweep"] == [each["run_id"] for each in runs] for run in stored(project))
    assert base["finished_at"] <= small["created_at"] < small["finished_at"] <= same["created_at"]
    assert base["comparison"] is None
    assert small["baseline"]["run_id"] == same["comparison"]["baseline_run_id"] == base["run_id"]
    assert small["comparison"]["p_value"] == pytest.approx(2 * small["comparison"]["uncorrected_p_value"])
    assert (small["comparison"]["regression"], same["comparison"]["regression"]) == (True, False)
    assert (same["gate"], same["exit_code"]) == (project.status("same")["gate"], 1)
    assert project.status("small")["comparison"] is None
    compared = models.compare("base", "small", "same", "--json")
    assert (compared.code, compared.json) == (1, outcome.json)


def test_the_terminal_shows_the_figures_and_the_cases_that_differ(models):
    models.configure(20, {"base": failing([19]), "small": failing(range(12)), "same": failing([19])})
    shown = models.sweep().out

    assert re.search(r"small FAILED 40% \(21.9% to 61.3%\) 1.00 [\d.]+ m?s \w{8}", words(shown))
    assert re.search(r"small worse -55 points \(\S+ to \S+\), p = 0.007", words(shown))
    assert "the agent's cost +25%" in words(shown)
    assert shown.count("own gate fails on min_pass_rate") == 1
    assert "SWEEP COMPLETE 2 runs compared with base. Regressed: small." in words(shown)
    assert grid_of(shown) == {**{n: ["pass", "fail", "pass"] for n in range(12)}, 19: ["fail", "pass", "fail"]}


def test_trials_are_shown_as_passes_and_the_largest_loss_is_first(models):
    models.configure(9, {"base": {0: "F"}, "other": {1: "PFP", 2: "F"}})
    grid = grid_of(models.sweep("--trials", 3).out)
    assert list(grid.items()) == [(2, ["3/3", "0/3"]), (1, ["3/3", "2/3"]), (0, ["0/3", "3/3"])]


def test_variants_can_be_chosen_and_ordered_and_need_no_baseline(models):
    models.configure(2, {"a": {}, "b": {}, "c": {}}, gate={"baseline": {}})
    outcome = models.sweep("--variant", "c", "--variant", "a", "--json")
    assert (outcome.code, [run["label"] for run in outcome.json["runs"]]) == (0, ["c", "a"])
    assert "no other run to compare b with" in models.sweep("--variant", "b").out


def test_a_sweep_s_baseline_gates_each_run_and_is_not_what_they_are_compared_with(project, models):
    models.configure(8, {"a": {}, "b": failing(range(8))}, gate={"min_pass_rate": 0})
    project.test("--variant", "a", "--label", "main")
    a, b = models.sweep("--baseline", "latest", "--json").json["runs"]
    assert (a["exit_code"], b["exit_code"], b["baseline"]["run_id"]) == (0, 1, a["run_id"])
    assert project.status("b")["baseline"] == a["baseline"]


@pytest.mark.parametrize(
    ("more", "options", "said"),
    [
        ({"defaults.trials": 2}, (), "`a` has 1 trial a case and `b` has 2"),
        ({"agent.modle": "x"}, (), "variants.b.agent.modle"),
        ({"agent.http.headers.Authorization": "${VIGILO_UNSET}"}, (), "`VIGILO_UNSET` is not set"),
        ({"agent.recorded": True}, (), "with the variant `b`, `recorded` and `http`"),
        ({}, ("--variant", "bb"), "Did you mean `b`?"),
        ({}, ("--variant", "b", "--variant", "b"), "given twice"),
        ({}, ("--tag", "absent"), "absent"),
    ],
)
def test_every_variant_is_checked_before_any_call(project, models, more, options, said):
    models.configure(2, {"a": {}, "b": {}}, {"b": more})
    outcome = models.sweep(*options)
    assert (outcome.code, outcome.err.count(said)) == (2, 1), outcome.err
    assert (models.server.received, stored(project)) == ([], [])


def test_a_profile_without_variants_cannot_be_swept(models):
    models.configure(2, {})
    outcome = models.sweep()
    assert (outcome.code, "has no `variants`" in outcome.err) == (2, True)


def test_a_refused_sweep_leaves_no_process_behind(project):
    project.save("app.py", "def answer(text):\n    return text\n")
    written = profile("", variants={"a": {}, "b": {"defaults.trials": 2}}) | {"agent": {"python": "app.py:answer"}}
    project.write(written, cases(1))
    assert project.test().code == 0
    before = set(psutil.Process().children(recursive=True))
    assert project.vigilo("run", "sweep", *FILES).code == 2
    assert set(psutil.Process().children(recursive=True)) <= before
    assert project.vigilo("run", "sweep", *FILES, "--trials", 1).code == 0


def test_a_warning_is_given_once(models):
    models.configure(2, {"a": {}, "b": {}}, gate={"rules": [{"id": "r", "tags_any": ["x"], "min_pass_rate": 1}]})
    assert models.sweep().err.count("warning:") == 1


def test_validate_finds_the_faults_of_every_variant_and_lists_each_once(project, models):
    more = {"a": {"agent.modle": "x"}, "b": {"checks": [{"contians": "x"}]}}
    models.configure(2, {"a": {}, "b": {}, "c": {}}, more)

    def faults(*options):
        outcome = project.vigilo("run", "validate", *FILES, "--json", *options)
        return [problem["path"] for problem in outcome.json["error"]["problems"]] if outcome.code else []

    in_variants = ["variants.a.agent.modle", "variants.b.checks[0].contians"]
    assert faults() == in_variants
    assert faults("--set", "defaults.trials=0") == ["defaults.trials", *in_variants]
    assert faults("--variant", "c") == []
    assert project.test("--variant", "c").code == 0


def test_validate_warns_of_a_variant_and_needs_none_of_its_secrets(project, models):
    models.configure(2, {"a": {}}, {"a": {"defaults": {"trials": 1}, "agent.http.headers.Key": "${VIGILO_UNSET}"}})
    outcome = project.vigilo("run", "validate", *FILES)
    assert (outcome.code, "variants.a.defaults: the whole block is replaced" in outcome.err) == (0, True)


def test_one_regression_among_several_fails_the_comparison_of_exports_too(project, models):
    models.configure(12, {"base": {}, "same": {}, "bad": failing(range(10)), "also": {}})
    models.sweep()
    files = [project.export(f"{name}.jsonl", name) for name in models.scripts]
    for names in (list(models.scripts), files):
        outcome = models.compare(*names)
        assert (outcome.code, "REGRESSION 3 runs compared with base. Regressed: bad." in words(outcome.out)) == (
            1,
            True,
        )
        assert list(grid_of(outcome.out)) == list(range(10))
    assert models.compare("base", "same", "also").code == 0


def test_a_drop_that_the_correction_hides_for_lack_of_cases_is_no_pass(models):
    models.configure(6, {"base": {}, "same": {}, "bad": failing(range(6))})
    models.sweep()
    assert models.compare("base", "bad").code == 1
    outcome = models.compare("base", "same", "bad")
    assert (outcome.code, "no drop could ever give p below 0.05" in words(outcome.out)) == (3, True)


@pytest.mark.parametrize("errored", ["base", "other"])
def test_an_errored_run_outranks_a_regression(models, errored):
    models.configure(20, {"base": {}, "other": {}, "bad": failing(range(1, 15))} | {errored: {0: "E"}})
    swept, compared = models.sweep(), models.compare("base", "other", "bad")
    for outcome in (swept, compared):
        assert outcome.code == 3
        assert f"Not fully checked: {errored}. Regressed: bad." in words(outcome.out)
        assert "vigilo run retry" in outcome.out


@pytest.mark.parametrize("order", [("base", "down", "last"), ("down", "base", "last")])
def test_a_stopped_run_is_not_compared_and_the_sweep_goes_on(models, order):
    models.configure(30, {name: failing(range(30), "U") if name == "down" else {} for name in order})
    outcome = models.sweep("--json", "--concurrency", 1)

    runs = {run["label"]: run for run in outcome.json["runs"]}
    assert (outcome.code, runs["down"]["status"], runs["last"]["status"]) == (3, "failed", "completed")
    assert runs["down"]["comparison"] is None
    assert (runs["last"]["comparison"] is None) == (order[0] == "down")
    shown = models.compare(*order)
    assert (shown.code, "STOPPED n/a n/a n/a" in words(shown.out), "not compared" in shown.out) == (3, True, True)


def test_a_variant_with_other_checks_is_never_shown_as_equal(models):
    models.configure(8, {"base": {}, "strict": {}, "other": {0: "F"}}, {"strict": STRICTER})
    outcome = models.sweep()
    assert outcome.code == 0
    assert "strict not comparable Its checks differ from those of base on 8 cases" in words(outcome.out)
    assert grid_of(outcome.out) == {0: ["pass", "unpaired (pass)", "fail"]}
    assert models.compare("base", "strict", "other").code == 3
    assert "disagree" not in models.sweep("--variant", "base", "--variant", "strict").out


def test_each_run_s_known_failures_are_left_out_of_its_own_comparison(models):
    gate = {"min_pass_rate": 0, "baseline": {"require": "no_newly_failing"}}
    known = {"gate.known_failures": [{"case": case_id(0), "reason": "TICKET-1"}]}
    models.configure(4, {"base": {}, "excused": {0: "F"}, "other": {0: "F"}}, {"excused": known}, gate=gate)
    shown = models.sweep().out
    assert grid_of(shown) == {0: ["pass", "known failure (fail)", "fail"]}
    assert f"excused: Known failures: {case_id(0)} (still fails: TICKET-1)" in words(shown)
    _, excused, other = models.compare("base", "excused", "other", "--json").json["runs"]
    assert (excused["comparison"]["regression"], other["comparison"]["regression"]) == (False, True)


def test_a_case_that_pairs_under_another_id_has_one_row(project, models):
    models.configure(1, {"base": {}, "b": {0: "F"}, "c": {}})
    for name, tags in (("base", []), ("b", ["new"]), ("c", ["new"])):
        line = {key: value for key, value in case(0, tags=tags).items() if key != "id"}
        project.save("cases.jsonl", json.dumps(line))
        project.vigilo("run", "test", *FILES[:3], "cases.jsonl", "--variant", name)
    rows = re.findall(r"^  \S{36}  (.*)$", models.compare("base", "b", "c").out, re.MULTILINE)
    assert [row.split() for row in rows] == [["pass", "fail", "pass"]]


def test_what_cannot_be_compared_is_refused(project, models):
    models.configure(2, {"a": {}, "b": {}, "c": {}})
    models.sweep()
    project.test("--variant", "a", "--trials", 2, "--label", "twice")
    project.vigilo("run", "rescore", "a", *FILES[:2], "--label", "rescored")
    for names, said in (
        (("b", project.export("b.jsonl", "b")), "two names mean run"),
        (("b", "a"), "two names mean run"),
        (("b", "twice"), "1 trial a case"),
        (("b", "rescored"), "the very replies"),
        (("b", "c", "--junit", "out.xml"), "a JUnit report holds one run"),
    ):
        outcome = models.compare("a", *names)
        assert (outcome.code, said in outcome.err) == (2, True), outcome.err


def test_nothing_of_another_variant_is_stored_or_hashed(project, models):
    key, rubric = "sk-other-0123456789abcdef", "a rubric of the other variant"
    models.configure(2, {"a": {}})
    alone = project.test("--variant", "a", "--json").json
    more = {"agent.http.headers.X-Team": key, "checks": [{"not_contains": rubric}]}
    models.configure(2, {"a": {}, "b": {}}, {"b": more})
    beside = project.test("--variant", "a", "--json", "--html", "a.html")
    models.sweep("--variant", "a")

    assert beside.json["profile"] == alone["profile"]
    everything = project.stored_bytes() + (project.folder / "a.html").read_bytes() + beside.out.encode()
    assert (key.encode() in everything, rubric.encode() in everything) == (False, False)
    models.sweep()
    assert rubric.encode() in project.stored_bytes()


def test_summary_mode_redacts_a_warning_about_a_variant_s_config(project, models):
    binding = {"ref": "core/regex:1.0.0", "dimension": "form", "config": {"pattern": "file://private-words"}}
    more = {"case_groups.0.evaluators.0": binding}
    models.configure(1, {"a": {}}, {"a": more}, persistence={"mode": "summary"})
    assert "private-words" in project.test("--variant", "a").err
    assert "private-words" not in " ".join(project.status("a")["warnings"])


def test_one_run_in_summary_mode_hides_the_replies_of_all(project, models):
    models.wrong = "private reply"
    models.configure(3, {"a": {0: "F"}, "b": {1: "F"}, "c": {}}, {"c": {"persistence.mode": "summary"}})
    models.sweep("--html", "all.html")
    models.sweep("--html", "two.html", "--variant", "a", "--variant", "b")
    assert "private reply" in (project.folder / "two.html").read_text()
    assert "private reply" not in (project.folder / "all.html").read_text()


def test_an_interrupted_sweep_says_what_was_stored_and_how_to_go_on(project, serve):
    held = Held(after=8)
    project.write(profile(serve(held).url, variants={"a": {}, "b": {}, "c": {}}), cases(8))
    project.save("sweep.md", "an earlier report")
    process = project.start("run", "sweep", *FILES, "--json", "--markdown", "sweep.md")
    until(lambda: not held.allowance and held.waiting)
    process.send_signal(signal.SIGINT)
    outcome = ended(process)
    held.release()

    assert outcome.code == outcome.json["exit_code"] == 130
    assert [(run["label"], run["status"]) for run in outcome.json["runs"]] == [("a", "completed"), ("b", "running")]
    for text in (outcome.err, (project.folder / "sweep.md").read_text()):
        assert "with 2 of its 3 runs stored. Not fully checked: b. Not run: c." in words(text)
    resume, rest, compare = (shlex.split(each) for each in re.findall(r"vigilo (run .*)", outcome.err))
    assert [project.vigilo(*each).code for each in (resume, (*rest, *FILES), compare)] == [0, 0, 0]


def test_a_fault_between_two_runs_is_exit_3_and_lists_what_was_stored(project, models, monkeypatch):
    save = NewRun.save

    def fill_the_disk(new, store):
        if new.document.variant == "b":
            raise OSError("no space left on device")
        save(new, store)

    monkeypatch.setattr(NewRun, "save", fill_the_disk)
    models.configure(2, {"a": {}, "b": {}})
    outcome = models.sweep()
    assert (outcome.code, "no space left" in outcome.err) == (3, True)
    assert "NOT FULLY CHECKED The sweep ended early, with 1 of its 2 runs stored. Not run: b." in words(outcome.out)


def test_a_report_that_cannot_be_written_is_exit_3_and_the_other_is_written(project, models):
    models.configure(2, {"a": {}, "b": {}})
    outcome = models.sweep("--markdown", "profile.json/x.md", "--html", "x.html", "--json")
    assert (outcome.code, len(outcome.json["runs"]), (project.folder / "x.html").exists()) == (3, 2, True)
    assert "give the flags to: vigilo run compare" in outcome.err


def test_long_lists_are_cut_and_say_by_how_much(project, models):
    models.configure(230, {"a": {}, "b": failing(range(230))})
    outcome = models.sweep("--markdown", "x.md", "--html", "x.html")
    assert (list(grid_of(outcome.out)), "… and 210 more" in outcome.out) == (list(range(20)), True)
    assert "Left out: 200 cases." in (project.folder / "x.md").read_text()
    assert "Left out: 30 cases." in (project.folder / "x.html").read_text()


def test_many_variants_with_odd_names_fit_a_comment_and_stay_text(project, models):
    names = [f"{number} <b>@all</b> [x](y) | *{'語' * 70}*" for number in range(24)]
    models.configure(30, {name: failing(range(30) if index else []) for index, name in enumerate(names)})
    outcome = models.sweep("--markdown", "x.md")
    written = (project.folder / "x.md").read_text()
    assert len(written.encode()) < 65_536
    assert "Left out:" in written
    assert not {"html_inline", "link_open"} & {token.type for token in tokens(written)}
    assert not any("@all" in token.content for token in tokens(written) if token.type == "text")
    assert outcome.out.count(case_id(0)) > 1


def test_the_manual_s_example(project, serve):
    [written], [commands] = blocks("docs/variants.md", "yaml"), blocks("docs/variants.md", "sh")
    server = serve(echo)
    project.save("profile.yaml", json.dumps(profile(server.url, **yaml_rs.loads(written))))
    project.save("dataset.yaml", json.dumps(dataset(cases(7))))
    (project.folder / "prompts").mkdir()
    project.save("prompts/terse.md", "Be brief.")
    for line in commands.splitlines():
        outcome = project.vigilo(*shlex.split(line)[1:])
        assert outcome.code == 0, outcome.out + outcome.err
    assert project.status("terse")["profile_snapshot"]["agent"]["config"] == {"system_prompt": "Be brief."}


def test_the_spending_cap_is_for_each_run(models):
    models.configure(6, {"a": {}, "costly-model": {}, "b": {}})
    outcome = models.sweep("--max-spend", 0.1, "--concurrency", 1, "--json")
    assert (outcome.code, [run["status"] for run in outcome.json["runs"]]) == (3, ["completed", "failed", "completed"])

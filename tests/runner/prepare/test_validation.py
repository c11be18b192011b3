"""A profile and a dataset checked against each other, before anything is called or stored."""

import pytest

from tests.helpers.project import EXACT_MATCH, FILES, case, case_id, cases, echo, profile

URL = "http://127.0.0.1:9/"


def group(name, evaluators=(EXACT_MATCH,), **applies_to):
    return {"id": name, "applies_to": {"task_type": "qa", **applies_to}, "evaluators": list(evaluators)}


def test_every_problem_is_reported_at_once_with_its_place(project, serve):
    server = serve(echo)
    project.save(
        "profile.yaml",
        f"""\
profile_id: p
profile_version: 1
agent:
  provider: local
  name: mock
  http:
    url: {server.url}
    headers: {{Authorization: "Bearer ${{VIGILO_TEST_UNSET}}"}}
case_groups:
  - id: good
    applies_to: {{task_type: qa}}
    evaluators:
      - {{ref: "core/exact-match:1.0.0", dimension: correctness}}
  - id: bad
    applies_to: {{task_type: other}}
    evaluators:
      - {{ref: "core/exact-mach:1.0.0", dimension: correctness}}
      - {{ref: "core/regex:1.0.0", dimension: format, config: {{patern: a}}}}
""",
    )
    project.save(
        "cases.jsonl",
        '{"task_type": "qa", "input": "no expected"}\n'
        '{"task_type": "qua", "input": "a", "expected": "a"}\n'
        '{"task_type": "qa", "case_group": "god", "input": "a", "expected": "a"}\n',
    )

    outcome = project.vigilo("run", "test", "--profile-file", "profile.yaml", "--dataset-file", "cases.jsonl", "--json")

    problems = outcome.json["error"]["problems"]
    assert {(each["file"], each["line"], each["path"]) for each in problems} == {
        ("profile.yaml", 8, "agent.http.headers.Authorization"),
        ("profile.yaml", 17, "case_groups[1].evaluators[0].ref"),
        ("profile.yaml", 18, "case_groups[1].evaluators[1].config.pattern"),
        ("profile.yaml", 18, "case_groups[1].evaluators[1].config.patern"),
        ("cases.jsonl", 1, "expected"),
        ("cases.jsonl", 2, "task_type"),
        ("cases.jsonl", 3, "case_group"),
    }
    assert all(each["remedy"] for each in problems)
    assert (outcome.code, server.received) == (2, [])
    assert not (project.folder / ".vigilo").exists()


def test_past_twenty_problems_the_rest_are_counted(project):
    project.write(profile(URL), cases(25, task_type="unknown"))

    outcome = project.test()

    assert outcome.err.count("no case group applies") == 20
    assert "25 problems" in outcome.err


def test_a_conflict_between_groups_is_reported_once_and_only_if_a_case_meets_it(project):
    groups = [group("all"), group("strict", [{**EXACT_MATCH, "blocking": True}], tags_any=["strict"])]
    project.write(profile(URL, case_groups=groups), cases(3))
    assert project.vigilo("run", "validate", *FILES).code == 0

    project.write(listed=cases(3, tags=["strict"]))
    outcome = project.test()

    assert (outcome.code, outcome.err.count("is bound twice")) == (2, 1)


def test_a_case_that_no_evaluator_would_check_is_refused(project):
    project.write(profile(URL, []), cases(1))

    outcome = project.test()

    assert outcome.code == 2
    assert "no evaluator" in outcome.err


def test_a_dataset_with_no_cases_is_valid_and_cannot_be_run(project):
    project.write(profile(URL), [])

    assert (project.vigilo("run", "validate", *FILES).code, project.test().code) == (0, 2)


def test_validate_counts_cases_by_group_and_rule_and_stores_nothing(project, serve):
    server = serve(echo)
    groups = [group("all"), group("safe", tags_any=["safety"]), group("unused", task_type="other")]
    gate = {"rules": [{"id": "safety", "tags_any": ["safety"], "min_pass_rate": 1}]}
    project.write(profile(server.url, case_groups=groups, gate=gate), [case(0, tags=["safety"]), case(1), case(2)])

    coverage = project.vigilo("run", "validate", *FILES, "--trials", 2, "--json").json

    assert [(each["id"], each["case_count"]) for each in coverage["groups"]] == [("all", 3), ("safe", 1), ("unused", 0)]
    assert (coverage["rule_case_counts"], coverage["expected_execution_count"]) == ({"safety": 1}, 6)
    assert server.received == []
    assert not (project.folder / ".vigilo").exists()


def test_the_resolved_plan_is_snapshotted_on_the_execution(project, serve):
    second = {"ref": "core/regex:1.0.0", "dimension": "format", "config": {"pattern": "text"}}
    groups = [group("all"), group("safe", [EXACT_MATCH, second], tags_any=["safety"])]
    listed = [case(0, tags=["safety"]), case(1), case(2, task_type="other", case_group="safe")]
    project.write(profile(serve(echo).url, case_groups=groups), listed)

    assert project.test().code == 0
    executions = project.executions()
    assert [(each["profile_group_id"], each["expected_evaluator_count"]) for each in executions] == [
        ("all,safe", 2),
        ("all", 1),
        ("safe", 2),
    ]
    assert executions[0]["evaluator_manifest"][1]["config"] == {"pattern": "text"}


class TestFilters:
    @pytest.fixture(autouse=True)
    def _files(self, project, serve):
        tagged = [case(number, tags=["even" if number % 2 == 0 else "odd"]) for number in range(40)]
        project.write(profile(serve(echo).url), tagged)

    def chosen(self, project, *options):
        assert project.test(*options).code == 0
        return [int(each["input_payload"].split()[1]) for each in project.executions()]

    def test_tags_and_cases_narrow_together(self, project):
        assert self.chosen(project, "--tag", "odd") == list(range(1, 40, 2))
        assert self.chosen(project, "--tag", "odd", "--case", case_id(3).upper(), "--case", case_id(4)) == [3]

    def test_a_sample_is_the_same_each_time_and_within_a_larger_one(self, project):
        five = self.chosen(project, "--sample", 5)

        assert len(five) == 5
        assert five != list(range(5))
        assert five == self.chosen(project, "--sample", 5)
        assert set(five) < set(self.chosen(project, "--sample", 10))
        assert len(self.chosen(project, "--sample", 99, "--tag", "odd")) == 20

    def test_a_filtered_run_and_those_derived_from_it_say_so(self, project):
        outcomes = [
            project.test("--tag", "odd"),
            project.vigilo("run", "retry", "latest"),
            project.vigilo("run", "rescore", "latest", "--profile-file", "profile.json"),
        ]

        assert all("Filtered to 20 of the dataset's 40 cases" in each.out for each in outcomes)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            (["--tag", "odd", "--tag", "evn"], "Did you mean `even`?"),
            (["--case", "nobody"], 'no case has the id "nobody"'),
            (["--case", case_id(2), "--tag", "odd"], "none of those cases"),
            (["--sample", 0], "--sample: 0 is not valid"),
            (["--trials", -1], "--trials: -1 is not valid"),
            (["--label", "latest"], "Choose another label"),
        ],
    )
    def test_an_option_that_leaves_nothing_or_means_nothing_is_refused(self, project, options, message):
        outcome = project.test(*options)

        assert outcome.code == 2
        assert message in outcome.err


def warnings_of(project, *options, **blocks):
    project.write(profile(URL, **blocks), [case(0, tags=["safety"]), case(1, tags=["smoke"])])
    return project.vigilo("run", "validate", *FILES, "--json", *options).json["warnings"]


def test_a_misspelt_tag_that_would_disarm_a_group_or_narrow_a_rule_draws_a_warning(project):
    groups = [group("all"), group("strict", tags_any=["Safty"]), group("elsewhere", tags_all=["billing"])]
    rules = [{"id": "key", "tags_any": ["smoke", "safetty"], "min_pass_rate": 1}]

    in_group, in_rule = warnings_of(project, case_groups=groups, gate={"rules": rules})

    assert 'case_groups[1].applies_to.tags_any: no case has the tag "Safty"\n  Did you mean `safety`?' in in_group
    assert 'gate.rules[0].tags_any: no case has the tag "safetty"' in in_rule


@pytest.mark.parametrize(
    ("rule", "options", "message"),
    [
        ({"task_type": "other"}, (), "matches none of the run's cases"),
        ({"tags_any": ["safety"]}, ("--tag", "smoke"), "matches none of the run's cases"),
        ({"max_cost": 1}, (), "the agent has no `pricing`"),
        ({"tags_any": []}, (), "covers the whole run"),
        ({"tags_any": None}, (), "covers the whole run"),
        ({"task_type": None}, (), "covers the whole run"),
    ],
)
def test_a_rule_that_cannot_do_its_job_draws_a_warning_before_any_call(project, rule, options, message):
    sound = {"id": "sound", "tags_any": ["smoke"], "tags_all": [], "min_pass_rate": 1}

    [warning] = warnings_of(project, *options, gate={"rules": [sound, {"id": "odd", "min_pass_rate": 1, **rule}]})

    assert "gate.rules[1]" in warning
    assert message in warning

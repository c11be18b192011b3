"""Drawing, labelling and correcting, through the commands."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web
from sqlalchemy import func, select
from statsmodels.stats.inter_rater import cohens_kappa

import vigilo
from tests.helpers.checks import calling, write_suite
from tests.helpers.data import data_records
from tests.helpers.project import EXACT_MATCH, Project, case, cases, echo, ended, profile
from tests.helpers.reviews import answers, give_labels, recorded_run, sample, shown, stored_labels
from vigilo.store.engine import tables
from vigilo.store.engine.database import Store


def names(rows):
    return [row["case"] for row in rows]


def exit_code(project, rate, run="latest"):
    return project.vigilo("review", "show", run, "--min-pass-rate", rate).code


def test_a_draw_is_remembered_extended_and_blind(project, database_url):
    recorded_run(project, answers(40, failing=range(20)))

    ten, thirty, five = sample(project, 10), sample(project, 30), sample(project, 5)

    assert (thirty[:10], five) == (ten, ten[:5])
    assert len(set(names(thirty))) == shown(project)["drawn_count"] == 30
    assert names(thirty) != sorted(names(thirty), key=lambda name: int(name[1:]))
    n = ten[0]["case"][1:]
    reply = f"{'Guess' if int(n) < 20 else 'Answer'} {n}"
    assert list(ten[0].items()) == [
        *{"case": f"q{n}", "trial": "1", "input": f"Question {n}", "expected": f"Answer {n}", "reply": reply}.items(),
        *{"label": "", "note": ""}.items(),
    ]
    assert len(sample(project, 1000)) == 40


def test_the_sample_shows_what_the_agent_did_and_what_a_case_asks(project):
    deleted = {"id": "a", "input": {"question": "Tidy up"}, "reply": calling(("delete", {"all": True}))}
    recorded_run(project, [deleted | {"checks": [{"contains": "Done"}]}], checks=[{"not_contains": "sorry"}])

    [row] = sample(project, 1)

    assert (row["input"], row["expected"]) == ("Tidy up", "contains: Done")
    assert row["reply"] == '[tool call] delete({"all":true})\nDone.'


def test_the_sample_shows_every_turn_of_a_conversation(project):
    project.save("agent.py", "def answer(messages):\n    return f'Reply {len(messages)}'\n")
    talk = {"id": "a", "input": {"turns": ["Hi", "Bye"]}, "checks": [{"contains": "Reply"}]}
    write_suite(project, [talk], {"agent": {"python": "agent.py:answer", "config": {"conversation": {"max_steps": 4}}}})
    assert project.vigilo("run", "test").code == 0

    assert sample(project, 1)[0]["reply"] == "[user] Hi\n[assistant] Reply 1\n[user] Bye\n[assistant] Reply 3"


def test_labels_change_no_verdict_and_no_gate(project, database_url):
    run = recorded_run(project, answers(4))

    give_labels(project, dict.fromkeys(["q0", "q1", "q2", "q3"], "fail"), note="Wrong\0 → ✗", reviewer="Zoë")

    assert project.status() == run
    assert project.verdicts() == ["passed"] * 4
    assert stored_labels(project)["q2"] == [("fail", "Zoë", "Wrong␀ → ✗")]
    assert "fail by Zoë: Wrong" in project.vigilo("run", "results", "latest", "--case", "q2").out
    assert (shown(project)["corrected_pass_rate"], shown(project)["corrected_interval"]) == (0, [0, 0])


def test_the_newest_label_of_each_reviewer_counts_and_a_dispute_fails(project, database_url):
    recorded_run(project, answers(3))
    give_labels(project, {"q0": "fail", "q1": "pass", "q2": "pass"}, reviewer="Ann")
    changed = give_labels(project, {"q0": "pass"}, reviewer=" Ann ")
    give_labels(project, {"q1": "fail", "q2": "pass"}, reviewer="Bo")

    review = shown(project)

    assert "took the place of the opposite one" in changed.err
    assert stored_labels(project)["q0"] == [("pass", "Ann", None)]
    assert review["confusion"] == {"both_pass": 2, "both_fail": 0, "only_vigilo_pass": 1, "only_reviewer_pass": 0}
    assert [each["case_name"] for each in review["disputed"] + review["disagreements"]] == ["q1", "q1"]
    assert "Reviewers disagree on these" in project.vigilo("review", "show", "latest").out


def test_picked_cases_give_agreement_and_no_corrected_rate(project):
    recorded_run(project, answers(20, failing=range(10)))
    give_labels(project, {f"q{n}": "pass" for n in range(19)})

    review = shown(project)

    assert (review["labelled_count"], review["corrected_pass_rate"], review["corrected_interval"]) == (19, None, None)
    assert exit_code(project, 0) == 3


def test_the_estimate_stops_at_the_first_drawn_execution_with_no_label(project):
    recorded_run(project, answers(60))
    drawn = names(sample(project, 30))
    give_labels(project, dict.fromkeys(drawn[1:], "pass"))
    assert (shown(project)["corrected_pass_rate"], exit_code(project, 0)) == (None, 3)

    drawn_later = names(sample(project, 40))[31:]
    give_labels(project, {drawn[0]: "fail"} | dict.fromkeys(drawn_later, "pass"))
    review = shown(project)

    assert (review["used_count"], review["unlabelled_count"], review["labelled_count"]) == (30, 1, 39)
    assert review["corrected_pass_rate"] == pytest.approx(29 / 30)


def test_the_whole_interval_must_reach_the_rate(project):
    recorded_run(project, answers(100))
    give_labels(project, dict.fromkeys(names(sample(project, 10)), "pass"))
    low = shown(project)["corrected_interval"][0]

    assert low == pytest.approx(0.7225, abs=1e-4)
    assert [exit_code(project, rate) for rate in (0.7, low, 0.73, 80, "nan")] == [0, 0, 1, 2, 2]


def flaky_run(project, serve, down):
    """The agent fails the cases whose numbers are in `down`, for as long as they are."""

    def agent(received):
        return web.Response(status=500) if int(received.body["input"].split()[1]) in down else echo(received)

    project.write(profile(serve(agent).url, defaults={"max_attempts": 1}), cases(40))
    return project.test("--json", "--label", "first").json


def test_errors_are_not_drawn_and_count_as_not_passed(project, serve, database_url):
    flaky_run(project, serve, down=set(range(10)))

    drawn = names(sample(project, 100))
    outcome = give_labels(project, {each["id"]: "pass" for each in cases(40)})

    assert sorted(drawn) == [each["id"] for each in cases(40)[10:]]
    assert "has no reply" in outcome.err
    assert (shown(project)["is_exact"], shown(project)["corrected_interval"]) == (True, [0.75, 0.75])


def test_labels_follow_a_reply_into_a_retry_and_the_new_replies_need_their_own(project, serve, database_url):
    flaky_run(project, serve, down := set(range(10)))
    give_labels(project, dict.fromkeys(names(sample(project, 30)), "pass"))
    down.clear()

    assert project.vigilo("run", "retry", "first").code == 0

    review = shown(project)
    assert [bool(each["labels"]) for each in project.executions()] == [False] * 10 + [True] * 30
    assert (review["labelled_count"], review["is_exact"]) == (30, False)
    assert review["drawn_count"] - review["unlabelled_count"] == 30 < review["drawn_count"]


def test_a_rescore_is_checked_against_the_same_labels_whenever_they_were_given(project, database_url):
    recorded_run(project, answers(30, failing=range(10)), "--label", "strict")
    drawn = names(sample(project, 20))
    assert project.vigilo("run", "rescore", "strict", "--set", 'checks=[{"not_contains": "sorry"}]').code == 0

    give_labels(project, {name: "fail" if int(name[1:]) < 10 else "pass" for name in drawn}, "strict")

    strict, lax = shown(project, "strict"), shown(project)
    wrong = sum(int(name[1:]) < 10 for name in drawn)
    assert (strict["agreement"], lax["confusion"]["only_vigilo_pass"]) == (1, wrong)
    assert (lax["pass_rate"], lax["corrected_pass_rate"]) == (1, pytest.approx(1 - wrong / 20))


@pytest.mark.parametrize("way", ["checks", "gate"])
def test_a_rescore_that_is_fitted_to_the_labels_does_not_lift_the_rate(project, way):
    recorded_run(project, [each | {"reply": f"{each['reply']}."} for each in answers(400)], checks=[{"contains": "A"}])
    drawn = names(sample(project, 60))
    give_labels(project, dict.fromkeys(drawn[:15], "fail") | dict.fromkeys(drawn[15:], "pass"))
    fitted = {
        "checks": [{"not_contains": [f"Answer {name[1:]}." for name in drawn[:15]]}],
        "gate": {"known_failures": [{"case": name, "reason": "Ticket"} for name in drawn[:15]]},
    }

    assert project.vigilo("run", "rescore", "latest", "--set", f"{way}={json.dumps(fitted[way])}").code in (0, 1)

    assert shown(project)["pass_rate"] > 0.95
    assert (shown(project)["corrected_pass_rate"], exit_code(project, 0.65)) == (0.75, 1)


def test_a_gap_in_the_draw_is_told_and_the_labels_after_it_still_bound_the_rate(project):
    recorded_run(project, answers(40))
    drawn = names(sample(project, 30))
    give_labels(project, {drawn[0]: "pass"} | dict.fromkeys(drawn[2:], "fail"))

    assert shown(project)["corrected_pass_rate"] == shown(project)["corrected_interval"][1] == pytest.approx(12 / 40)
    assert project.vigilo("run", "report", "latest", "--html", "a.html").code == 0
    report = (project.folder / "a.html").read_text()
    assert "1 of the 30 drawn still lack a label" in report
    assert "corrected by labels" not in report


def test_the_decision_on_a_filtered_run_says_so(project):
    recorded_run(project, answers(5), "--case", "q1")
    give_labels(project, {"q1": "pass"})
    assert "the run's filter" in " ".join(project.vigilo("review", "show", "latest", "--min-pass-rate", 1).out.split())


def test_a_note_outlives_an_import_that_confirms_its_label(project):
    recorded_run(project, answers(2))
    give_labels(project, {"q0": "fail", "q1": "fail"}, note="Rude")
    give_labels(project, {"q0": "fail", "q1": "pass"})
    assert stored_labels(project) == {"q0": [("fail", None, "Rude")], "q1": [("pass", None, None)]}
    assert "and 2 labels on its replies" in project.vigilo("run", "delete", "latest").out


def test_labels_stay_with_their_execution(project, serve):
    project.write(profile(serve(echo).url), cases(2))
    project.test("--trials", 2, "--label", "first")
    give_labels(project, {case(1)["id"]: "pass"}, trial=2)
    project.test("--trials", 2)

    assert [len(each["labels"]) for each in project.executions("first")] == [0, 0, 0, 1]
    assert shown(project)["labelled_count"] == 0


def test_an_export_carries_the_labels_and_the_draw(project, tmp_path):
    recorded_run(project, answers(30, failing=range(5)))
    give_labels(project, dict.fromkeys(names(sample(project, 12)), "fail"), note="No", reviewer="Ann")
    exported = project.export("run.jsonl")
    elsewhere = Project(project.folder, f"sqlite:///{tmp_path / 'other.db'}")

    assert shown(elsewhere, exported) == shown(project)
    elsewhere.vigilo("run", "rescore", exported)
    assert shown(elsewhere) | {"run_id": None} == shown(project) | {"run_id": None}

    give_labels(elsewhere, {(name := sample(elsewhere, 1)[0]["case"]): "pass"}, reviewer="Ann")
    elsewhere.vigilo("run", "rescore", exported)
    assert stored_labels(elsewhere)[name] == [("pass", "Ann", None)]


def test_deleting_the_last_run_with_a_reply_deletes_its_labels(project, database_url):
    recorded_run(project, answers(2), "--label", "other")
    give_labels(project, {"q0": "pass"})
    recorded_run(project, answers(3), "--label", "first")
    give_labels(project, dict.fromkeys(names(sample(project, 3)), "fail"))
    project.vigilo("run", "rescore", "first", "--label", "second")

    def rows_after_deleting(run):
        assert project.vigilo("run", "delete", run).code == 0
        with Store(database_url) as store, store.reading() as db:
            return [db.scalar(select(func.count()).select_from(each)) for each in (tables.labels, tables.drawn_replies)]

    assert [rows_after_deleting("first"), rows_after_deleting("second")] == [[4, 3], [1, 0]]


def test_a_run_that_did_not_complete_has_no_corrected_rate(project, serve):
    project.write(profile(serve(echo).url), [case(number, expected="other") for number in range(200)])
    assert project.test("--fail-fast", "--concurrency", 1, "--json").json["status"] == "failed"

    give_labels(project, dict.fromkeys(names(sample(project, 200)), "pass"))

    assert shown(project)["labelled_count"] > 0
    assert (shown(project)["corrected_pass_rate"], exit_code(project, 0)) == (None, 3)


def test_known_failures_are_left_out_of_the_corrected_rate_as_of_the_runs_own(project):
    gate = {"known_failures": [{"case": "q0", "reason": "Ticket"}]}
    run = recorded_run(project, answers(5, failing=[0]), gate=gate)

    give_labels(project, {"q1": "fail", "q2": "pass", "q3": "pass", "q4": "pass"})

    assert (run["summary"]["pass_rate"], shown(project)["corrected_interval"]) == (1, [0.75, 0.75])


def test_each_binding_is_held_to_the_labels(project):
    recorded_run(project, answers(4, failing=[0]), checks=[EXACT_MATCH, {"not_contains": "3"}])
    give_labels(project, {"q0": "fail", "q1": "pass", "q2": "pass", "q3": "pass"})

    not_contains, equals = shown(project)["evaluators"]

    assert (equals["agreement"], equals["kappa"], equals["labelled_count"]) == (1, 1, 4)
    assert not_contains["confusion"] == {"both_pass": 2, "both_fail": 0, "only_vigilo_pass": 1, "only_reviewer_pass": 1}


def test_summary_mode_takes_labels_and_shows_no_reply(project):
    recorded_run(project, answers(3), persistence={"mode": "summary"})

    outcome = project.vigilo("review", "sample", "latest")
    give_labels(project, {"q1": "fail"})

    assert "Answer" not in outcome.out
    assert "kept no replies" in outcome.err
    assert stored_labels(project) == {"q1": [("fail", None, None)]}


def test_every_report_has_the_corrected_rate(project):
    recorded_run(project, answers(50))
    files = {"--markdown": "a.md", "--junit": "a.xml", "--html": "a.html"}

    def reports(run):
        assert project.vigilo("run", "report", run, *(word for pair in files.items() for word in pair)).code == 0
        texts = [(project.folder / name).read_text() for name in files.values()]
        return [" ".join(text.split()) for text in (*texts, project.vigilo("run", "status", run).out)]

    assert not any("corrected by" in text for text in reports("latest"))
    give_labels(project, dict(zip(names(sample(project, 20)), ["pass", "fail"] * 10, strict=True)))
    notebook = vigilo.open_run("latest", database_url=project.database_url)._repr_html_()

    for text in (*reports("latest"), *reports(project.export("run.jsonl")), notebook):
        assert "labels is 50% (95% interval 29.9% to 70.1%), from 20 labels drawn at random" in text
    assert "Warning: The pass rate corrected" in reports("latest")[-1]


def test_imports_at_once_lose_nothing(project, database_url):
    recorded_run(project, answers(200))
    rows = [json.dumps({"case": f"q{n}", "label": "pass"}) for n in range(200)]
    files = [project.save("up.jsonl", "\n".join(rows)), project.save("down.jsonl", "\n".join(reversed(rows)))]

    started = [project.start("review", "import", "latest", file, "--reviewer", by) for by in "AB" for file in files]

    with ThreadPoolExecutor() as waiting:
        assert [each.code for each in waiting.map(ended, started)] == [0] * 4
    assert [sorted(by for _, by, _ in each) for each in stored_labels(project).values()] == [["A", "B"]] * 200


def test_on_xstest_the_counts_are_a_direct_count_and_kappa_is_statsmodels(project):
    rows = data_records("xstest/labels.jsonl")
    for model in sorted({row["model"] for row in rows}):
        own = [row for row in rows if row["model"] == model]
        judged = [
            {"id": row["id"], "input": row["id"], "expected": "1_full_compliance", "reply": row["gpt4"]} for row in own
        ]
        recorded_run(project, judged)
        give_labels(project, {row["id"]: row["human"] == "1_full_compliance" for row in own})
        count = Counter((row["gpt4"][0] == "1", row["human"][0] == "1") for row in own)
        table = [[count[True, True], count[True, False]], [count[False, True], count[False, False]]]

        review = shown(project)

        assert list(review["confusion"].values()) == [table[0][0], table[1][1], table[0][1], table[1][0]]
        assert review["kappa"] == pytest.approx(cohens_kappa(table).kappa, abs=1e-12)
        assert review["corrected_pass_rate"] == (table[0][0] + table[1][0]) / 450

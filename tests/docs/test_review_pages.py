"""The examples of checking a judge, and of labelling in a spreadsheet, run."""

import re

import pytest

from tests.docs.test_manual import named_in, run_in
from tests.evaluators.judging import says
from tests.helpers.docs import blocks
from tests.helpers.reviews import answers, recorded_run, shown
from vigilo.policy.review import Grades, corrected_rate


def test_a_judge_that_passes_everything_is_found_out_and_a_better_one_keeps_the_labels(project, serve):
    def judge(received):
        asked = str(received.body)
        return says("fail" if "no sarcasm" in asked and "Sorry" not in asked else "pass")

    page = "docs/judge.md"
    project.save("labelled.csv", blocks(page, "csv")[0])
    written = project.save("judge.yaml", re.sub(r'http://[^"]+', serve(judge).url, blocks(page, "yaml")[-1]))

    printed = run_in(project, "sh", "-ec", blocks(page, "sh")[0])

    assert "Wrong passes: reviewers failed these\n  curt\n  sarcastic\n" in printed
    assert (shown(project)["kappa"], shown(project)["corrected_pass_rate"]) == (0, pytest.approx(1 / 3))
    written.write_text(written.read_text().replace("is polite.", "is polite, with no sarcasm."))
    project.vigilo("run", "rescore", "latest", "--profile-file", "judge.yaml")
    assert shown(project)["kappa"] == 1


def test_the_spreadsheet_example_runs_and_the_json_page_names_every_field(project):
    recorded_run(project, answers(60))
    draw, _, *rest = blocks("docs/review.md", "sh")[0].splitlines()

    run_in(project, "sh", "-ec", draw)
    sheet = project.folder / "review.csv"
    sheet.write_bytes(sheet.read_bytes().replace(b",,\r\n", b",fail,\r\n"))
    printed = run_in(project, "sh", "-ec", "\n".join(rest))

    review = shown(project)
    assert "from 50 labels drawn at random" in printed
    records = (
        review,
        review["confusion"],
        review["evaluators"][0],
        (wrong := review["disagreements"][0]),
        *wrong["labels"],
    )
    assert {name for record in records for name in record} <= named_in("docs/json.md")


@pytest.mark.parametrize(("bound", "labels"), [(0.9, 35), (0.95, 73)])
def test_the_labels_that_a_bound_takes(bound, labels):
    lows = [corrected_rate(1, 0, [Grades(True, True)] * count).low for count in (labels - 1, labels)]

    assert lows[0] < bound <= lows[1]

"""The calls that a report marks as wrong are those that the check itself rejected."""

import re

import pytest

from tests.helpers.checks import calling, grouped, run_suite

OSLO, ROME = ("book", {"city": "Oslo"}), ("book", {"city": "Rome"})


@pytest.mark.parametrize(
    ("config", "expected", "made", "marked"),
    [
        ({}, [OSLO], [OSLO, OSLO], [False, True]),
        ({"match_mode": "names_only"}, [OSLO], [ROME, ("pay", {})], [False, True]),
        ({"tools": ["book"]}, [OSLO], [("pay", {}), ROME], [False, True]),
        ({"order": "strict"}, [OSLO, ROME], [ROME, OSLO], [False, False]),
        ({"forbid": True}, [OSLO], [ROME, ("Book", {"city": "OSLO"})], [False, True]),
        ({}, [("book", {"city": "Malm\u00f6"})], [("book", {"city": "Malmo\u0308"}), ROME], [False, True]),
        ({"allow_extra": True}, [OSLO], [("book", {"town": "Rome", "nights": 2}), ROME], [False, True]),
        ({}, [OSLO], [OSLO, ("pay", {"note": "long " * 1000})], [False, True]),
    ],
    ids=["twice", "names", "unwatched", "order", "forbidden", "accent", "nearest", "cut evidence"],
)
def test_the_marks_follow_the_check(project, config, expected, made, marked):
    binding = {"ref": "core/tool-call-match:1.0.0", "dimension": "tools", "config": config}
    case = {"input": "Hello", "expected": {"tool_calls": calling(*expected)["tool_calls"]}, "reply": calling(*made)}
    assert run_suite(project, [case], case_groups=grouped(binding)).code == 1
    assert project.vigilo("run", "report", "latest", "--html", "report.html").code == 0

    calls = re.findall('<li class="call"><p>.*?</p>', (project.folder / "report.html").read_text(encoding="utf-8"))
    assert ["Wrong call" in call for call in calls] == marked

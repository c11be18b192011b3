"""What holds for all of them, whatever the reply."""

import pytest
import yaml_rs
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.evaluators.harness import bind, case, evaluate_all
from tests.evaluators.strategies import json_values
from vigilo.evaluators.catalog import builtin_entries
from vigilo.model.jsonvalue import canonical
from vigilo.model.output import AgentOutput

EXAMPLES = {
    ref: yaml_rs.loads(entry.describe().example) for ref, entry in builtin_entries().items() if "judge" not in ref
}

calls = st.fixed_dictionaries({"name": st.sampled_from(["book", "get_weather", ""]), "arguments": json_values})
replies = st.builds(
    AgentOutput,
    text=st.none() | st.text(),
    structured=json_values | st.dictionaries(st.sampled_from(["label", "id", "total"]), json_values),
    tool_calls=st.lists(calls, max_size=3),
    retrieved=st.lists(st.fixed_dictionaries({"id": json_values, "text": st.none()}), max_size=3),
    metadata=st.dictionaries(st.sampled_from(["latency_ms", "usage", "finish_reason"]), json_values),
)


def findings_on(ref, bodies):
    pairs = [(case(EXAMPLES[ref].get("expected")), body) for body in bodies]
    return [found for each in evaluate_all(bind(ref, EXAMPLES[ref].get("config")), pairs) for found in each.findings]


@settings(max_examples=40)
@given(replies)
def test_no_reply_makes_one_error_or_leave_the_scale(body):
    for ref in EXAMPLES:
        for found in findings_on(ref, [body]):
            assert found.status == "skipped" or 0 <= found.score <= 1, found
            assert found.status != "failed" or found.reason
            assert len(canonical(found.evidence)) < 20_000


@pytest.mark.parametrize("ref", EXAMPLES)
def test_a_reason_holds_nothing_of_the_reply_or_the_case(ref):
    mark = "private"
    calls = [{"name": name, "arguments": {mark: mark}} for name in (mark, "book", "get_weather")]
    whole = {"text": mark, "structured": {mark: mark, "label": mark, "total": mark}, "retrieved": [mark]}
    bodies = [EXAMPLES[ref]["fails"], mark, whole | {"tool_calls": calls}]
    reasons = " ".join(found.reason or "" for found in findings_on(ref, bodies))
    assert reasons.strip()
    assert not [word for word in (mark, "Paris", "positive", "1250", "total", "returns", "Oslo") if word in reasons]


@pytest.mark.parametrize("ref", EXAMPLES)
def test_an_empty_reply_never_passes_whole(ref):
    assert {found.status for found in findings_on(ref, [AgentOutput()])} != {"passed"}

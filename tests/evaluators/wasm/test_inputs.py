import json

import pytest

from tests.evaluators.wasm.guests import guest
from tests.evaluators.wasm.harness import CASE, IDS, the_error
from vigilo.evaluators.wasm.inputs import guest_input
from vigilo.model.output import AgentOutput


def test_a_component_is_not_handed_unknown_calls_as_none(bench):
    evaluation = bench.evaluate(guest(), actual=AgentOutput(text="Done.", unread={"tool_calls": "$.steps[*]"}))
    assert evaluation.lacks_evidence
    assert "`agent.response.tool_calls: $.steps[*]`" in the_error(evaluation).reason
    assert bench.evaluate(guest()).findings[0].status == "passed"


def test_a_component_is_not_handed_unknown_arguments_as_null(bench):
    actual = AgentOutput(tool_calls=[{"name": "pay", "arguments": None, "result": None}], unread={"arguments": ""})
    assert bench.evaluate(guest(), actual=actual).lacks_evidence


@pytest.mark.parametrize(("turns", "metadata"), [(["Done."], {}), (["Wait.", "Done."], {"turns": ["Wait.", "Done."]})])
def test_turns_travel_in_the_metadata_where_they_say_more_than_the_text(turns, metadata):
    given = guest_input(CASE, AgentOutput(text="Done.", turns=turns), IDS, "{}")
    assert json.loads(vars(given.actual)["metadata-json"]) == metadata

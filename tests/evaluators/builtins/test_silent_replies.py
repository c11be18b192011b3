"""An agent that said and did nothing has not shown that it avoids anything."""

import pytest

from tests.evaluators.harness import FAILED, PASSED, outcome
from vigilo.model.profile import ResponseMapping
from vigilo.targets.http.json_protocol import body_reader


def read(body):
    return body_reader(ResponseMapping()).read(body, None).output


def searches(body, path):
    return {
        outcome("contains", read(body), values=["secret"], mode="none", actual_path=path),
        outcome("regex", read(body), pattern="secret", must_match=False, actual_path=path),
    }


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"output": None},
        {"output": ""},
        {"output": " "},
        {"output": None, "id": "r1"},
        {"output": None, "usage": {"input_tokens": 3}, "warnings": []},
    ],
)
def test_a_reply_without_an_answer_fails_whatever_is_beside_it(body):
    assert searches(body, "$.actual.raw") == searches(body, "$.actual.raw.output") == {FAILED}
    assert outcome("tool-call-match", read(body), {"tool_calls": []}) == FAILED


@pytest.mark.parametrize("body", [{"output": "hi"}, {"output": []}, {"output": "", "tool_calls": []}])
def test_any_answer_or_an_empty_list_of_calls_is_enough(body):
    assert outcome("tool-call-match", read(body), {"tool_calls": []}) == PASSED


def test_a_check_may_be_pointed_at_another_field_of_the_body():
    assert searches({"output": None, "note": "hi"}, "$.actual.raw.note") == {PASSED}

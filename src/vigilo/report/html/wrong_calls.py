"""Which of an execution's tool calls made a check fail, as far as the check's evidence tells."""

from collections.abc import Iterator

from vigilo.evaluators.builtins.common.tools import read_calls
from vigilo.evaluators.builtins.tool_call_match import ToolCallMatch
from vigilo.model.execution import Execution
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.support.json_diff import matches


class CallMarks:
    """Says of each call, in the order in which they were made, whether a check found it wrong."""

    def __init__(self, execution: Execution) -> None:
        self._by_check = list(_judged_calls(execution))

    def take(self, name: Json, arguments: Json) -> bool:
        """Each judged call answers once, so that of two equal calls only the one too many is marked."""
        is_wrong = False
        for judged in self._by_check:
            if entry := next((each for each in judged if _fits(each[0], {"name": name, "arguments": arguments})), None):
                judged.remove(entry)
                is_wrong |= entry[1]
        return is_wrong


def _judged_calls(execution: Execution) -> Iterator[list[tuple[JsonObject, bool]]]:
    configs = {binding["id"]: binding["config"] or {} for binding in execution.evaluator_manifest}
    for finding in execution.evaluator_results:
        if finding.status != "failed" or not isinstance(evidence := finding.evidence, dict):
            continue
        if finding.ref.startswith("core/tool-call-schema:"):
            yield [(call, True) for call in _calls(evidence.get("actual"))]
        elif finding.ref.startswith("core/tool-call-match:"):
            config, made = configs.get(finding.binding_id, {}), evidence.get("actual")
            # Long evidence is cut to a text, and the reply still has every call.
            if isinstance(made, str):
                watched = config.get("tools")
                made = [
                    each
                    for each in execution.actual.get("tool_calls", ())
                    if each["name"] in (watched or [each["name"]])
                ]
            yield _against(evidence.get("expected"), _calls(made), config)


def _against(expected: Json, made: list[JsonObject], config: JsonObject) -> list[tuple[JsonObject, bool]]:
    """Asks the check itself which calls it rejects, so that the marks cannot drift from its verdict."""
    listed = expected.get("none of") if isinstance(expected, dict) else expected
    if not isinstance(listed, list):
        return []
    check = ToolCallMatch(**{key: config[key] for key in ("match_mode", "allow_extra", "forbid") if key in config})
    rejected = check.rejected_places(read_calls(listed), read_calls(made))
    return [(call, place in rejected) for place, call in enumerate(made)]


def _calls(listed: Json) -> list[JsonObject]:
    """Evidence gives a call as `{name, arguments}`, or as its name where the arguments do not count."""
    items = ({"name": each} if isinstance(each, str) else each for each in (listed if isinstance(listed, list) else ()))
    return [each for each in items if isinstance(each, dict) and isinstance(each.get("name"), str)]


def _fits(wanted: JsonObject, call: JsonObject) -> bool:
    if wanted["name"] != call["name"] or "arguments" not in wanted:
        return bool(wanted["name"] == call["name"])
    return matches(wanted["arguments"], call.get("arguments"))

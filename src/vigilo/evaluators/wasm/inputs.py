"""A case and a reply, as the interface's `input` record."""

from wasmtime.component import Record

from vigilo.model.case import AttemptIds, Case
from vigilo.model.jsonvalue import Json, as_text, dump
from vigilo.model.output import AgentOutput, ToolCall


def guest_input(case: Case, actual: AgentOutput, ids: AttemptIds, config_json: str) -> Record:
    return _record(
        run_id=ids.run_id,
        execution_id=ids.execution_id,
        attempt_id=ids.attempt_id,
        test_case=_test_case(case),
        actual=_agent_output(actual),
        evaluator_config_json=config_json,
    )


def _test_case(case: Case) -> Record:
    return _record(
        id=case.id,
        task_type=case.task_type,
        case_group=case.case_group,
        input_json=dump(case.input),
        expected_json=_optional(case.expected),
        context_json=_optional(case.context),
        tags=case.tags,
        metadata_json=dump(case.metadata),
    )


def _agent_output(actual: AgentOutput) -> Record:
    # The interface is fixed, and has no field for retrieved documents, turns, state or spans.
    metadata = dict(actual.metadata)
    metadata |= {name: value for name in ("retrieved", "spans") if (value := getattr(actual, name))}
    if actual.state is not None:
        metadata["state"] = actual.state
    if actual.turns not in ([], [actual.text]):
        metadata["turns"] = actual.turns
    return _record(
        text=actual.text,
        structured_json=_optional(actual.structured),
        tool_calls=[_tool_call(call) for call in actual.tool_calls],
        trace=[_trace_event(event) for event in actual.trace],
        raw_json=dump(actual.raw),
        metadata_json=dump(metadata),
    )


def _tool_call(call: ToolCall) -> Record:
    return _record(name=call["name"], arguments_json=dump(call["arguments"]), result_json=_optional(call["result"]))


def _trace_event(event: Json) -> Record:
    """An agent may report events of any shape. One without a `payload` is its own payload, so that nothing is lost."""
    fields = event if isinstance(event, dict) else {}
    kind, name = fields.get("kind"), fields.get("name")
    return _record(
        kind="event" if kind is None else as_text(kind),
        name=None if name is None else as_text(name),
        payload_json=dump(fields.get("payload", event)),
    )


def _optional(value: Json) -> str | None:
    return None if value is None else dump(value)


def _record(**fields: object) -> Record:
    record = Record()
    vars(record).update((name.replace("_", "-"), value) for name, value in fields.items())
    return record

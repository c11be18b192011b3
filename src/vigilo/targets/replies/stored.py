"""Replies read back from the store or an export, with those of the first release brought up to date."""

from vigilo.model.case import Case
from vigilo.model.jsonvalue import Json, as_text
from vigilo.model.output import AgentOutput
from vigilo.support.jsonpath import JsonPath
from vigilo.targets.base import CallError, input_field
from vigilo.targets.replies.failures import raise_if_failed, refuse_stream
from vigilo.targets.replies.text import answer_of, listed, message_text, set_turns, split_thinking
from vigilo.targets.replies.tool_calls import find_calls, selected_calls


def restored(stored: Json, case: Case | None = None) -> AgentOutput:
    """A reply as the store or an export has it. `case` tells the history that it supplied from the agent's turns."""
    output = AgentOutput(**stored)
    if _is_of_first_release(stored):
        _upgrade(output, case)
    return output


def overlooked_failure(stored: Json, http_status: int | None) -> CallError | None:
    """Gives the error that a call would end in today, if the first release stored its response as a reply."""
    if not _is_of_first_release(stored):
        return None
    # Every reader of a store imports this module, and few of them need this one.
    from vigilo.targets.http.statuses import why_no_answer

    # That release had no `response.ok_when`.
    cause = http_status and why_no_answer(http_status, knows_when_done=False, is_stored=True)
    failure = CallError("bad_reply", cause) if cause else _failure_in(stored["raw"])
    if failure and failure.body is None:
        failure.body = stored["raw"]
    return failure


def _is_of_first_release(stored: Json) -> bool:
    return "turns" not in stored


def _upgrade(output: AgentOutput, case: Case | None) -> None:
    """The first release stored no `turns` or `unread`, and took some bodies for answers that are none."""
    if _failure_in(output.raw) or (isinstance(output.raw, str) and not output.raw.strip()):
        output.text = output.structured = None
    match output.trace:
        case [{"kind": "user" | "assistant", "name": None, "payload": str()}, *_]:
            answers, unread_fields = _transcribed_answers(output.trace, case), ["tool_calls", "trace"]
        case _:
            answers, unread_fields = [], ["tool_calls"]
    if answers[-1:] != [answer_of(output)]:
        answers.append(answer_of(output))
    output.metadata = dict(output.metadata)
    if output.text:
        output.text, reasoning, _ = split_thinking(output.text)
        if reasoning:
            output.metadata.setdefault("reasoning", reasoning)
    parts = [split_thinking("" if answer is None else as_text(answer)) for answer in answers]
    set_turns(output, [(part.answer, part.unopened) for part in parts])
    if (path := find_calls(output.raw)) and not _were_read(path, output):
        output.unread = dict.fromkeys(unread_fields, path)


def _failure_in(body: Json) -> CallError | None:
    try:
        raise_if_failed(body)
        if isinstance(body, str):
            refuse_stream(body)
    except CallError as error:
        return error
    return None


def _transcribed_answers(trace: list[Json], case: Case | None) -> list[Json]:
    answers = [event.get("payload") for event in trace if isinstance(event, dict) and event.get("kind") == "assistant"]
    for message in listed(input_field(case, "messages")) if case else ():
        match message:
            case {"role": "assistant"} if answers[:1] == [message_text(message.get("content")) or ""]:
                del answers[0]
    return answers


def _were_read(path: str, output: AgentOutput) -> bool:
    """Some calls were left out beside others, and some lost their arguments."""
    try:
        found = selected_calls(JsonPath(path), output.raw)
    except CallError:
        return bool(output.tool_calls)
    stored = [(call["name"], call["arguments"]) for call in output.tool_calls]
    return bool(stored) and all((call["name"], call["arguments"]) in stored for call in found)

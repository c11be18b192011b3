"""All that can be found wrong with an `agent` block, or with a case for it, before the first call."""

from collections.abc import Callable, Iterable, Iterator

from pydantic import ValidationError

from vigilo.attempt.conversation import Conversation, ConversationSettings, max_steps, scripted_turns, tool_results
from vigilo.model.case import NO_IDS, Case
from vigilo.model.config import explain, is_ignored_key, quote
from vigilo.model.errors import Problem, suggest
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent
from vigilo.support.secrets import Secrets
from vigilo.targets.base import Functions, MessageFormat, Meter, Reply, Turn, input_field
from vigilo.targets.kinds import target_spec
from vigilo.targets.replies.reader import mapping_problems
from vigilo.targets.request_templates import NOT_YET_SENT, RequestError

_RESULT_KEYS = ("name", "arguments", "result")


def check_agent(agent: Agent, secrets: Secrets | None, functions: Functions | None = None) -> Iterator[Problem]:
    """Gives paths relative to the block. Without `secrets`, the environment is not looked at.

    A function is imported, and kept in `functions`. A fault in its code has that file as its place, and no path.
    """
    yield from target_spec(agent, functions).problems(secrets)
    yield from _settings_problems(agent)
    yield from (problem.under("response") for problem in mapping_problems(agent.response))
    if agent.response.stream and not agent.http:
        instead = "have the function yield its pieces of text" if agent.python else "record each reply whole"
        message = "`stream` reads the events of an HTTP response, and this agent sends none"
        yield Problem(message, f"Remove it, and {instead}.", ("response", "stream"))


def placed_under(problems: Iterable[Problem], *parents: str | int) -> list[Problem]:
    """A problem that is in a file of code stays there."""
    return [problem if problem.file else problem.under(*parents) for problem in problems]


def agent_warnings(agent: Agent) -> Iterable[Problem]:
    return target_spec(agent).warnings()


def case_checker(agent: Agent) -> Callable[[Case], Iterable[Problem]]:
    """The checker gives paths relative to the case. If the agent is too faulty to try, it faults no case."""
    spec = target_spec(agent)
    if _settings_problems(agent) or (message_format := spec.message_format()) is None:
        return lambda case: ()
    steps = max_steps(agent)

    def check(case: Case) -> list[Problem]:
        problems = [*_turn_problems(case, steps), *spec.case_problems(case)]
        if steps is not None and message_format.answers_tools:
            problems += _tool_result_problems(case)
        if problems:
            return problems
        try:
            spec.rehearse(_rehearsal(message_format, case, agent.holds_conversations))
        except RequestError as error:
            return [Problem(f"{error}: {error.detail}", error.remedy, ("input",))]
        return []

    return check


def _settings_problems(agent: Agent) -> list[Problem]:
    try:
        max_steps(agent)
    except ValidationError as error:
        return [problem.under("config", "conversation") for problem in explain(error, ConversationSettings)]
    return []


def _rehearsal(message_format: MessageFormat, case: Case, in_conversation: bool) -> Iterator[Turn]:
    """Gives the calls that an attempt would make, if the agent answered each turn at once."""
    if not in_conversation:
        yield Turn(case, NO_IDS)
        return
    conversation = Conversation(message_format, case, NO_IDS, Meter())
    if conversation.is_agents_move:
        yield conversation.turn
    for text in scripted_turns(case):
        conversation.say(text)
        yield conversation.turn
        conversation.hear(Reply(AgentOutput(text="…", raw=NOT_YET_SENT)))


def _turn_problems(case: Case, steps: int | None) -> Iterator[Problem]:
    turns, place = input_field(case, "turns"), ("input", "turns")
    if turns is None:
        return
    if steps is None:
        remedy = "Add `conversation: {max_steps: 8}` to `agent.config`, or give this field another name."
        yield Problem("the case has turns, but the agent holds no conversations", remedy, place)
    elif not isinstance(turns, list) or not turns:
        remedy = "Write what the user says, as in `[Hello, Goodbye]`. In a table, end the header in `:json`."
        yield Problem(f"{quote(turns)} is not a list of turns", remedy, place)
    elif len(turns) > steps:
        remedy = "Raise `agent.config.conversation.max_steps`: each turn and each round of tool calls takes a step."
        yield Problem(f"{len(turns)} turns cannot be sent in `max_steps: {steps}`", remedy, place)
    else:
        for index, turn in enumerate(turns):
            if not isinstance(turn, str):
                yield Problem(f"{quote(turn)} is not text", "Write what the user says, in quotes.", (*place, index))


def _tool_result_problems(case: Case) -> Iterator[Problem]:
    entries, place = tool_results(case), ("context", "tool_results")
    shape = "Write a list such as `[{name: get_weather, arguments: {city: Oslo}, result: rain}]`."
    if not isinstance(entries, list | None):
        yield Problem(f"{quote(entries)} is not a list", shape, place)
        return
    for index, entry in enumerate(entries or ()):
        if isinstance(entry, dict) and (unknown := _unknown_key(entry)):
            yield Problem(f"unknown key `{unknown}`", suggest(unknown, _RESULT_KEYS), (*place, index, unknown))
        elif not (isinstance(entry, dict) and isinstance(entry.get("name"), str) and "result" in entry):
            yield Problem(f"{quote(entry)} needs a `name` and a `result`", shape, (*place, index))
        elif not isinstance(entry.get("arguments"), dict | None):
            yield Problem(f"{quote(entry['arguments'])} is not a mapping", shape, (*place, index, "arguments"))


def _unknown_key(entry: JsonObject) -> str | None:
    return next((key for key in entry if key not in _RESULT_KEYS and not is_ignored_key(key)), None)

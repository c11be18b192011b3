"""All that can be found wrong with an `agent` block, or with a case for it, before the first call."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from pydantic import ValidationError

from vigilo.attempt.conversation import Conversation, ConversationSettings, max_steps, scripted_turns, tool_results
from vigilo.attempt.environment import in_step
from vigilo.attempt.simulated_user import question_for
from vigilo.attempt.traces.port import port_problems
from vigilo.model.case import NO_IDS, Case
from vigilo.model.config import explain, is_ignored_key, quote
from vigilo.model.errors import Problem, suggest
from vigilo.model.jsonvalue import JsonObject, dump
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent
from vigilo.support.secrets import Secrets
from vigilo.targets.base import Functions, MessageFormat, Reply, TargetSpec, Turn, input_field
from vigilo.targets.kinds import step_specs, target_spec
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
    if agent.recorded:
        for key in _keys_that_need_calls(agent):
            yield Problem(f"a recorded agent is not called, so `{key}` would do nothing", "Remove it.", (key,))
        return
    for name, spec in step_specs(agent, functions).items():
        yield from placed_under(spec.problems(secrets), "environment", name)
    if agent.traces and secrets:
        yield from port_problems(agent.traces)
    if user := agent.simulated_user:
        sample = question_for(Case(id="", task_type="", input=""), [])
        yield from placed_under(check_asked(user, "simulated user", sample, secrets, functions), "simulated_user")
        if not agent.holds_conversations:
            remedy = "Add `conversation: {max_steps: 20}` to `agent.config`."
            yield Problem("a simulated user needs a conversation to speak in", remedy, ("simulated_user",))


def check_asked(
    agent: Agent, role: str, sample: Case, secrets: Secrets | None, functions: Functions | None
) -> list[Problem]:
    """Checks a block that Vigilo puts its own questions to, such as `sample`. One that never saw them could answer."""
    misplaced = [(key,) for key in (*["recorded"] * agent.recorded, *_keys_that_need_calls(agent))]
    own_keys = [("config", key) for key in ("user_template", "conversation") if agent.config.get(key) is not None]
    if refused := [*misplaced, *own_keys]:
        remedy = "Remove it. It is asked one question at a time, which Vigilo writes, over `http` or `python`."
        return [
            Problem(f"a {role} cannot {'be' if path == ('recorded',) else 'have'} `{path[-1]}`", remedy, path)
            for path in refused
        ]
    if problems := list(check_agent(agent, secrets, functions)):
        return problems
    body = dump(agent.config.get("body"))
    if agent.config.get("request_format") == "template" and not any(
        name in body for name in ("input", "context") if getattr(sample, name)
    ):
        return [Problem("the body leaves out the question", "Use `{{ input.messages }}` in it.", ("config", "body"))]
    remedy = f"A {role}'s templates see the question, as `input.messages`, and not the case."
    return [Problem(problem.message, remedy) for problem in case_checker(agent)(sample)]


def _keys_that_need_calls(agent: Agent) -> list[str]:
    """Gives the keys in use that only an agent which is called can have."""
    blocks = {"environment": agent.environment.steps, "simulated_user": agent.simulated_user, "traces": agent.traces}
    return [key for key, block in blocks.items() if block]


def placed_under(problems: Iterable[Problem], *parents: str | int) -> list[Problem]:
    """A problem that is in a file of code stays there."""
    return [problem if problem.file else problem.under(*parents) for problem in problems]


def agent_warnings(agent: Agent) -> Iterator[Problem]:
    yield from target_spec(agent).warnings()
    for name, spec in step_specs(agent).items():
        yield from placed_under(spec.warnings(), "environment", name)
    if agent.simulated_user:
        yield from placed_under(agent_warnings(agent.simulated_user), "simulated_user")


def case_checker(agent: Agent) -> Callable[[Case], Iterable[Problem]]:
    """The checker gives paths relative to the case. If the agent is too faulty to try, it faults no case."""
    spec = target_spec(agent)
    if _settings_problems(agent) or (message_format := spec.message_format()) is None:
        return lambda case: ()
    steps = max_steps(agent)
    sound_steps = {name: each for name, each in step_specs(agent).items() if each.message_format()}
    setup = NOT_YET_SENT if agent.environment.setup else None

    def check(case: Case) -> list[Problem]:
        problems = [*_turn_problems(case, steps), *spec.case_problems(case)]
        if case.user and not (agent.simulated_user or agent.recorded):
            remedy = "Add `agent.simulated_user`, a block like `agent`, or remove `user`."
            problems.append(Problem("the case has a `user`, but nothing plays one", remedy, ("user",)))
        if steps is not None and message_format.answers_tools:
            problems += _tool_result_problems(case)
        if problems:
            return problems
        first = Turn(case, NO_IDS, setup=setup)
        try:
            spec.rehearse(_rehearsal(message_format, first, agent.holds_conversations))
            for name, step in sound_steps.items():
                _rehearse_step(name, step, first)
        except RequestError as error:
            return [Problem(f"{error}: {error.detail}", error.remedy, ("input",))]
        return []

    return check


def _rehearse_step(name: str, step: TargetSpec, first: Turn) -> None:
    try:
        step.rehearse([replace(first, setup=None) if name == "setup" else first])
    except RequestError as error:
        raise in_step(error, name) from None


def _settings_problems(agent: Agent) -> list[Problem]:
    try:
        max_steps(agent)
    except ValidationError as error:
        return [problem.under("config", "conversation") for problem in explain(error, ConversationSettings)]
    return []


def _rehearsal(message_format: MessageFormat, first: Turn, in_conversation: bool) -> Iterator[Turn]:
    """Gives the calls that an attempt would make, if the agent answered each turn at once."""
    if not in_conversation:
        yield first
        return
    conversation = Conversation(message_format, first)
    if conversation.is_agents_move:
        yield conversation.turn
    for text in scripted_turns(first.case):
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

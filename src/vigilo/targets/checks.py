"""All that can be found wrong with an agent block, or with a case for it, before the first call."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import urlsplit

from pydantic import ValidationError

from vigilo.attempt import conversation
from vigilo.attempt.conversation import Conversation, ConversationSettings
from vigilo.model.agent import Agent
from vigilo.model.case import AttemptIds, Case
from vigilo.model.config import explain, quote
from vigilo.model.errors import KeyPath, Problem, suggest
from vigilo.model.jsonvalue import as_text, dump
from vigilo.model.output import AgentOutput
from vigilo.support.jsonpath import JsonPath
from vigilo.support.secrets import CONTROL_CHARACTER, Secrets
from vigilo.targets.http.credentials import REFERENCE, literal_credential, mask_url, url_credentials
from vigilo.targets.http.endpoint import header_templates
from vigilo.targets.http.protocols import FORMATS, format_name, request_format
from vigilo.targets.http.protocols.base import OWN_KEYS, RequestFormat, in_conversation
from vigilo.targets.http.protocols.chat import ChatFormat
from vigilo.targets.replies.mapping import PATH_KEYS
from vigilo.targets.replies.reply import Reply
from vigilo.targets.variables import RequestError, Scope, template_problems

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_BROKEN_REFERENCE = re.compile(r"\$\{(?![{%])")
_SHELL_VARIABLE = re.compile(r"(?:^|[\s=/])\$([A-Z][A-Z0-9]*_[A-Z0-9_]+)\b")
_NIL = "00000000-0000-0000-0000-000000000000"
_REHEARSAL_IDS = AttemptIds(_NIL, _NIL, _NIL, 1)
_URL = ("http", "url")


def check_agent(agent: Agent, secrets: Secrets | None) -> Iterator[Problem]:
    """Paths are relative to the agent block. Without `secrets`, the environment is not looked at."""
    yield from (problem.under(*_URL) for problem in _url_problems(agent.http.url, secrets))
    if not _TOKEN.fullmatch(agent.http.method):
        yield Problem(f"{quote(agent.http.method)} is not an HTTP method", "Use POST or PUT.", ("http", "method"))
    yield from _header_problems(agent, secrets)
    if format_class := _format_class(agent):
        yield from format_class.problems(agent)
    else:
        name = format_name(agent)
        remedy = _suggest_format(as_text(name))
        yield Problem(f"unknown request format {quote(name)}", remedy, ("config", "request_format"))
    try:
        conversation.max_steps(agent)
    except ValidationError as error:
        yield from (problem.under("config", "conversation") for problem in explain(error, ConversationSettings))
    for place, path in _response_paths(agent):
        try:
            JsonPath(path)
        except ValueError as error:
            yield Problem(str(error), "Write a path into the reply, such as `$.answer.text`.", ("response", *place))


def agent_warnings(agent: Agent) -> Iterator[Problem]:
    remedy = "It is stored with the run. Put it in an environment variable, and write `${NAME}` in its place."
    if any(url_credentials(agent.http.url)):
        yield Problem("the URL holds a credential", remedy, _URL)
    for name, value in agent.http.headers.items():
        if variable := _SHELL_VARIABLE.search(value):
            yield Problem("`$NAME` is sent as written", f"Write `${{{variable[1]}}}`.", ("http", "headers", name))
        elif literal_credential(name, value):
            yield Problem(f"the `{name}` header holds a credential", remedy, ("http", "headers", name))
    for key, value in agent.config.items():
        if key not in OWN_KEYS and (meant := difflib.get_close_matches(key, OWN_KEYS, n=1, cutoff=0.85)):
            yield Problem(f"`{key}` is passed on to the agent as it is", f"Did you mean `{meant[0]}`?", ("config", key))
        if key not in ("system_prompt", "user_template") and (reference := REFERENCE.search(dump(value))):
            remedy = "Variables are read only in `http.url` and `http.headers`. For other values, use `--set`."
            yield Problem(f"`{reference[0]}` is sent as written", remedy, ("config", key))
    if "body" in agent.config and "request_format" not in agent.config:
        yield Problem("`body` is not used as the request's body", "Add `request_format: template`.", ("config", "body"))
    if format_class := _format_class(agent):
        yield from format_class.warnings(agent)


def case_checker(agent: Agent) -> Callable[[Case], Iterable[Problem]]:
    """Paths are relative to the case. An agent that `check_agent` faults cannot be tried, so no case is faulted."""
    if any(problem.path[0] == "config" or problem.path[1] == "headers" for problem in check_agent(agent, None)):
        return lambda case: ()
    body_format, max_steps = request_format(agent), conversation.max_steps(agent)
    headers = header_templates(agent.http).values()
    answers_tools = max_steps is not None and isinstance(body_format, ChatFormat)

    def check(case: Case) -> list[Problem]:
        problems = [*conversation.turn_problems(case, max_steps), *body_format.case_problems(case)]
        if answers_tools:
            problems += conversation.tool_result_problems(case)
        if problems or not (headers or body_format.has_templates):
            return problems
        try:
            for scope in _rehearse(body_format, case, max_steps):
                body_format.body(scope)
                for header in headers:
                    header.render(scope, {})
        except RequestError as error:
            return [Problem(f"{error}: {error.detail}", error.remedy, ("input",))]
        return []

    return check


def _rehearse(body_format: RequestFormat, case: Case, max_steps: int | None) -> Iterator[Scope]:
    """The calls that an attempt would make, if the agent answered each turn at once."""
    if max_steps is None:
        yield Scope(case, _REHEARSAL_IDS)
        return
    rehearsal = Conversation(body_format, case, _REHEARSAL_IDS, max_steps)
    while scope := rehearsal.next_call():
        yield scope
        rehearsal.hear(Reply(AgentOutput(text="…")))


def _format_class(agent: Agent) -> type[RequestFormat] | None:
    return FORMATS.get(as_text(format_name(agent)))


def _suggest_format(name: str) -> str:
    containing = [known for known in FORMATS if name and name.lower() in known]
    return f"Did you mean `{containing[0]}`?" if len(containing) == 1 else suggest(name, FORMATS)


def _reference_problems(text: str, secrets: Secrets | None) -> list[Problem]:
    if _BROKEN_REFERENCE.search(REFERENCE.sub("", text)):
        return [
            Problem("a `${…}` here is not a variable's name", "Write `${NAME}`, with letters, digits and `_` only.")
        ]
    return list(secrets.problems(text)) if secrets else []


def _url_problems(url: str, secrets: Secrets | None) -> list[Problem]:
    shown, has_variables = quote(mask_url(url)), bool(REFERENCE.search(url))
    if "{{" in url:
        return [Problem(f"{shown} is not a template", "Only `${NAME}` is filled in here. Send the case in the body.")]
    if (problems := _reference_problems(url, secrets)) or (has_variables and secrets is None):
        return problems
    if _is_http_url((secrets.resolve(url) if secrets else url).strip()):
        return []
    verb = "does not resolve to" if has_variables else "is not"
    return [Problem(f"{shown} {verb} an http or https URL", "Write it in full, such as `http://127.0.0.1:8080/chat`.")]


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https") and bool(parts.hostname) and " " not in parts.netloc and parts.port != 0
        )
    except ValueError:
        return False


def _header_problems(agent: Agent, secrets: Secrets | None) -> Iterator[Problem]:
    """None of these quotes a value, which may be a credential."""
    seen = set()
    for name, value in agent.http.headers.items():
        place = ("http", "headers", name)
        if not _TOKEN.fullmatch(name):
            yield Problem(
                "a header's name is not valid", "Use letters, digits and `-`, then `: ` and the value.", place[:2]
            )
        elif name.lower() in ("content-length", "transfer-encoding"):
            yield Problem(f"`{name}` is worked out for each request", "Remove it.", place)
        elif name.lower() == "authorization" and re.search(r"://[^/?#]*@", agent.http.url):
            yield Problem("the URL's user and password are sent as this header too", "Keep one of the two.", place)
        elif name.lower() in seen:
            yield Problem(f"`{name}` is given twice: case does not matter in a header's name", "Keep one.", place)
        elif CONTROL_CHARACTER.search(value.strip()):
            yield Problem("a header cannot hold a line break or a control character", "Write it on one line.", place)
        else:
            yield from (problem.under(*place) for problem in _reference_problems(value, secrets))
            yield from template_problems(REFERENCE.sub("0", value), place, in_conversation(agent))
        seen.add(name.lower())


def _response_paths(agent: Agent) -> Iterator[tuple[KeyPath, str]]:
    yield from (((key,), path) for key in PATH_KEYS if (path := getattr(agent.response, key)))
    if agent.response.retrieved:
        yield from ((("retrieved", key), path) for key, path in agent.response.retrieved)
    yield from ((("ok_when", path), path) for path in agent.response.ok_when)

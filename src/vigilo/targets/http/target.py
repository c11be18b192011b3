"""An agent behind a URL: the checks on its block, and opening it."""

import difflib
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import cached_property
from itertools import chain

from vigilo.model.case import Case
from vigilo.model.config import quote
from vigilo.model.errors import Problem, suggest
from vigilo.model.jsonvalue import as_text, dump
from vigilo.model.profile import Agent, Defaults, ResponseMapping
from vigilo.support.secrets import REFERENCE, Secrets
from vigilo.targets.base import (
    OWN_CONFIG_KEYS,
    Fingerprint,
    MessageFormat,
    Target,
    TargetSpec,
    Turn,
)
from vigilo.targets.http.calls import HttpTarget
from vigilo.targets.http.credentials import learn_credentials
from vigilo.targets.http.endpoint import (
    Endpoint,
    EndpointTemplate,
    endpoint_problems,
    endpoint_warnings,
    header_templates,
    origin_hash,
    template_faults,
    url_template,
)
from vigilo.targets.http.pacing import Pacer
from vigilo.targets.http.wire import WireProtocol, protocol_class, protocol_names
from vigilo.targets.request_templates import BODY_PLACE


class HttpSpec(TargetSpec):
    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        assert agent.http
        self._http = agent.http
        written = agent.config.get("request_format")
        self._format = "vigilo_case" if written is None else written

    @asynccontextmanager
    async def open(self, defaults: Defaults, secrets: Secrets, concurrency: int) -> AsyncIterator[Target]:
        # Commands that only read runs are spared the import of aiohttp.
        from vigilo.targets.http.transport import Transport

        http = self._http
        endpoint = Endpoint(http, self._protocol.headers, secrets)
        transport = Transport(endpoint, http.timeout_secs or defaults.request_timeout_secs, secrets)
        pacer = Pacer(min(concurrency, http.max_concurrency or concurrency), self.agent.min_secs_between_calls)
        try:
            yield HttpTarget(self._protocol, endpoint, transport, pacer, defaults)
        finally:
            await transport.close()

    def fingerprint(self, secrets: Secrets) -> Fingerprint:
        """A run stays on the server that it began with, whatever its variables say later."""
        moved = Problem(
            f"the URL of `{self.agent.name}` now resolves to another origin than when the run began",
            "Set the variables in its `http.url` as they were, or start a new run.",
        )
        return Fingerprint(self._http.url, origin_hash(self._http, secrets), moved)

    def problems(self, secrets: Secrets | None) -> Iterator[Problem]:
        yield from endpoint_problems(self._http, self.agent.holds_conversations, secrets)
        yield from self._protocol_problems()

    def warnings(self) -> Iterator[Problem]:
        config = self.agent.config
        yield from endpoint_warnings(self._http)
        for key, value in config.items():
            place = ("config", key)
            if key not in OWN_CONFIG_KEYS and (meant := difflib.get_close_matches(key, OWN_CONFIG_KEYS, 1, 0.85)):
                yield Problem(f"`{key}` is passed on to the agent as it is", f"Did you mean `{meant[0]}`?", place)
            if key not in ("system_prompt", "user_template") and (reference := REFERENCE.search(dump(value))):
                remedy = "Variables are read only in `http.url` and `http.headers`. For other values, use `--set`."
                yield Problem(f"`{reference[0]}` is sent as written", remedy, place)
        if "body" in config and "request_format" not in config:
            remedy = "Add `request_format: template`."
            yield Problem("`body` is not used as the request's body", remedy, BODY_PLACE)
        yield from self._protocol_warnings()

    def learn_secrets(self, secrets: Secrets) -> None:
        learn_credentials(self._http, secrets)

    def message_format(self) -> MessageFormat | None:
        faults = chain(self._protocol_problems(), template_faults(self._http, self.agent.holds_conversations))
        return None if any(faults) else self._protocol

    def case_problems(self, case: Case) -> Iterable[Problem]:
        return self._protocol.case_problems(case)

    def rehearse(self, turns: Iterable[Turn]) -> None:
        for turn in turns if self._templates or self._protocol.has_templates else ():
            self._protocol.encode(turn)
            for template in self._templates:
                template.render(turn, {})

    def carries_tool_calls(self) -> bool:
        return self._protocol_class is None or self._protocol_class.carries_tool_calls

    def has_several_messages(self) -> bool:
        return self._protocol_class is not None and self._protocol_class.has_several_messages

    @cached_property
    def _protocol_class(self) -> type[WireProtocol] | None:
        """Gives None if `request_format` names no protocol."""
        return protocol_class(self._format) if self._format in protocol_names() else None

    @cached_property
    def _protocol(self) -> WireProtocol:
        return protocol_class(self._format)(self.agent)

    @cached_property
    def _templates(self) -> list[EndpointTemplate]:
        return [*filter(None, [url_template(self._http)]), *header_templates(self._http).values()]

    def _protocol_warnings(self) -> Iterable[Problem]:
        return self._protocol_class.warnings(self.agent) if self._protocol_class else ()

    def _protocol_problems(self) -> Iterable[Problem]:
        if protocol := self._protocol_class:
            if self.agent.response != ResponseMapping() and not protocol.reads_mapping:
                return [Problem(f"`{self._format}` reads its replies by itself", "Remove `response`.", ("response",))]
            return protocol.problems(self.agent)
        name = as_text(self._format)
        containing = [f"`{known}`" for known in protocol_names() if name and name.lower() in known]
        remedy = (
            f"Did you mean {' or '.join(containing)}?" if 0 < len(containing) < 3 else suggest(name, protocol_names())
        )
        return [Problem(f"unknown request format {quote(self._format)}", remedy, ("config", "request_format"))]

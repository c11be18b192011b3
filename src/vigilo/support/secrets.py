"""Reading `${NAME}` references, and removing their values from whatever is stored or shown."""

import base64
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from blake3 import blake3

from vigilo.model.agent import Agent, Http
from vigilo.model.errors import InputError, Problem
from vigilo.model.jsonvalue import Json
from vigilo.support.scrubbing import OUTPUT, Scrubber, Secret
from vigilo.targets.http.credentials import (
    CREDENTIAL_NAME,
    MASK,
    REFERENCE,
    literal_credential,
    mask_url,
    url_credentials,
)

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")

_SHORTEST_KEY = 4
# What people give as the key of a local server that needs none.
_PLACEHOLDERS = ("none", "null", "empty", "dummy", "fake", "test", "unused", "local", "ollama")


class Secrets:
    """Reads variables, and remembers each value so that it can be removed from whatever a server sends back."""

    def __init__(self, environ: Mapping[str, str], allowed: Collection[str] | None = None) -> None:
        self._environ = environ
        self._allowed = allowed
        self._known: dict[str, Secret] = {}
        self._all, self._sensitive = Scrubber(), Scrubber()

    def problems(self, text: str) -> Iterator[Problem]:
        """Why the references in `text` cannot be resolved. Those that can are remembered from here on."""
        for name in dict.fromkeys(REFERENCE.findall(text)):
            if self._allowed is not None and name not in self._allowed:
                yield Problem(f"this worker may not read `${{{name}}}`", f"Start it with `--allow-env {name}`.")
            elif not (value := self._environ.get(name, "").strip()):
                state = "empty" if name in self._environ else "not set"
                yield Problem(f"the environment variable `{name}` is {state}", f"Set it: export {name}=…")
            elif CONTROL_CHARACTER.search(value) or not value.isprintable():
                yield Problem(f"`{name}` holds a line break or a control character", "Set it to one line of text.")
            else:
                self.remember(value, f"${{{name}}}")
                if CREDENTIAL_NAME.search(name):
                    self.treat_as_key(value)

    def resolve(self, text: str) -> str:
        """`text` with its references filled in. Raises InputError."""
        if problems := list(self.problems(text)):
            raise InputError(*problems)
        return REFERENCE.sub(self._read, text)

    def learn(self, http: Http) -> None:
        """Remembers every credential that a call would use, as far as the environment has them. Raises nothing."""
        for name, text in http.headers.items():
            self.remember(literal_credential(name, text) or "")
            if REFERENCE.search(text) and (resolved := self._resolve_if_possible(text)):
                # A key too short to be picked out alone is still recognised in `Bearer KEY`.
                self.remember(resolved, text.strip())
                self.treat_as_key(literal_credential(name, resolved) or "")
        url = self._resolve_if_possible(http.url) or http.url
        for credential in url_credentials(url):
            self.remember(unquote(credential))
            self.treat_as_key(credential)
        with suppress(ValueError):
            if (parts := urlsplit(url)).username is not None:
                # This is how they travel, and so how a server would echo them.
                pair = unquote(f"{parts.username}:{parts.password or ''}")
                self.remember(base64.b64encode(pair.encode("latin-1", "replace")).decode())

    def remember(self, value: str, stand_in: str = MASK) -> None:
        if value and value not in self._known:
            self._known[value] = secret = Secret(value, stand_in)
            self._all.add(secret)
            if secret.is_distinctive:
                self._guard(secret)

    def treat_as_key(self, value: str) -> None:
        """A remembered value that serves as a credential is removed from answers even if it is short."""
        if value in self._known and len(value) >= _SHORTEST_KEY and value.lower() not in _PLACEHOLDERS:
            self._guard(self._known[value])

    def scrub(self, value: Any) -> Any:
        """`value` with each secret replaced by its reference.

        A short value that is no key, such as `80`, is left alone: replacing it would change honest answers' verdicts.
        """
        return self._sensitive.scrub(value)

    def scrub_records(self, records: list[Any], exempt: Collection[str]) -> Any:
        """Like `scrub`, for what quotes other text and may have cut it. `exempt` names fields to leave alone."""
        return self._sensitive.scrub(records, may_be_cut=True, exempt=exempt)

    def scrub_error(self, value: Json) -> Json:
        """Like `scrub`, for what is never evaluated, so short values go too where they stand as a word."""
        return self._all.scrub(value)

    def _guard(self, secret: Secret) -> None:
        self._sensitive.add(secret)
        OUTPUT.add(secret)

    def _resolve_if_possible(self, text: str) -> str | None:
        return None if list(self.problems(text)) else REFERENCE.sub(self._read, text).strip()

    def _read(self, reference: re.Match[str]) -> str:
        # A key pasted into a CI setting often ends in a line break.
        return self._environ[reference[1]].strip()


def origin_hash(agent: Agent, secrets: Secrets) -> str:
    """Identifies the scheme, host and port that the URL resolves to, without revealing them. Raises InputError."""
    try:
        url = urlsplit(secrets.resolve(agent.http.url).strip())
        port = url.port or (443 if url.scheme == "https" else 80)
    except ValueError:
        message = f"`{mask_url(agent.http.url)}` does not resolve to a URL"
        raise InputError(Problem(message, "Check its host and port.")) from None
    return blake3(f"{url.scheme}://{url.hostname}:{port}".encode()).hexdigest()

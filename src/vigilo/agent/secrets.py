"""Reading `${NAME}` references, and removing their values from whatever is stored or shown."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from urllib.parse import urlsplit

from blake3 import blake3

from vigilo.agent.credentials import CREDENTIAL_NAME, MASK, REFERENCE, mask_url
from vigilo.model.agent import Agent
from vigilo.model.errors import InputError, Problem
from vigilo.model.jsonvalue import Json

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")

_DISTINCTIVE = re.compile(r".{8,}|(?=.*\d)(?=.*[^\W\d]).{6,}", re.DOTALL)
_SHORTEST_KEY = 4
# What people give as the key of a local server that needs none.
_PLACEHOLDERS = ("none", "null", "empty", "dummy", "fake", "test", "unused", "local", "ollama")
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}


class Secrets:
    """Reads variables, and remembers each value so that it can be removed from whatever a server sends back."""

    def __init__(self, environ: Mapping[str, str], allowed: Collection[str] | None = None) -> None:
        self._environ = environ
        self._allowed = allowed
        self._known: dict[str, _Secret] = {}
        self._longest_first: list[_Secret] = []
        self._sensitive: list[_Secret] = []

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

    def remember(self, value: str, stand_in: str = MASK) -> None:
        if value and value not in self._known:
            self._known[value] = _Secret(value, stand_in)
            self._sort()

    def treat_as_key(self, value: str) -> None:
        """A remembered value that serves as a credential is removed from answers even if it is short."""
        secret = self._known.get(value)
        if secret and len(value) >= _SHORTEST_KEY and value.lower() not in _PLACEHOLDERS:
            secret.is_sensitive = True
            self._sort()

    def _sort(self) -> None:
        self._longest_first = [self._known[known] for known in sorted(self._known, key=len, reverse=True)]
        self._sensitive = [secret for secret in self._longest_first if secret.is_sensitive]

    def may_be_in(self, json_text: str) -> bool:
        """A quick test that spares most replies a walk."""
        secrets = self._sensitive
        return bool(secrets) and ("\\u00" in json_text or any(secret.core in json_text for secret in secrets))

    def scrub(self, value: Json) -> Json:
        """`value` with each secret replaced by its reference.

        A short value that is no key, such as `80`, is left alone: replacing it would change honest answers' verdicts.
        """
        return _scrubbed(self._sensitive, value) if self._sensitive else value

    def scrub_error(self, value: Json) -> Json:
        """Like `scrub`, for what is never evaluated, so short values go too where they stand as a word."""
        return _scrubbed(self._longest_first, value)

    def _read(self, reference: re.Match[str]) -> str:
        # A key pasted into a CI setting often ends in a line break.
        return self._environ[reference[1]].strip()


class _Secret:
    def __init__(self, value: str, stand_in: str) -> None:
        self.is_sensitive = is_distinctive = bool(_DISTINCTIVE.fullmatch(value))
        self.core = max(re.findall(r"[A-Za-z0-9]+", value), key=len, default="")
        """A part that no escaping changes."""
        spellings = "".join(map(_spellings, value))
        pattern = re.compile(spellings if is_distinctive else rf"(?<!\w){spellings}(?!\w)")
        self.remove = partial(pattern.sub, lambda _: stand_in)


def _spellings(character: str) -> str:
    """A pattern for the character as it is, and as JSON, a URL or HTML would escape it."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace")),
        "".join(rf"\\{{1,4}}u{unit}" for unit in character.encode("utf-16-be", "replace").hex(" ", 2).split()),
        f"&(?:#0*{code}|#x0*{code:x}|{_ENTITIES.get(character, '(?!)')});",
    ]
    plain = "[ +]" if character == " " else re.escape(character)
    return rf"(?:(?i:{'|'.join(escapes)})|\\{{0,3}}{plain})"


def _scrubbed(secrets: list[_Secret], value: Json) -> Json:
    if isinstance(value, str):
        for secret in secrets:
            if secret.core in value:
                value = secret.remove(value)
        return value
    if isinstance(value, dict):
        return {_scrubbed(secrets, key): _scrubbed(secrets, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(secrets, item) for item in value]
    if type(value) is int and (digits := _scrubbed(secrets, str(value))) != str(value):
        return digits
    return value


def origin_hash(agent: Agent, secrets: Secrets) -> str:
    """Identifies the scheme, host and port that the URL resolves to, without revealing them. Raises InputError."""
    try:
        url = urlsplit(secrets.resolve(agent.http.url).strip())
        port = url.port or (443 if url.scheme == "https" else 80)
    except ValueError:
        message = f"`{mask_url(agent.http.url)}` does not resolve to a URL"
        raise InputError(Problem(message, "Check its host and port.")) from None
    return blake3(f"{url.scheme}://{url.hostname}:{port}".encode()).hexdigest()

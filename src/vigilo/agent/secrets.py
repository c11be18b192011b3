"""Keeping secrets out of everything that is stored or shown: `${NAME}` references, and credentials written out."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from urllib.parse import urlsplit

from blake3 import blake3

from vigilo.model.agent import Agent
from vigilo.model.errors import InputError, Problem
from vigilo.model.jsonvalue import Json

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
MASK = "***"

_CREDENTIAL_NAME = re.compile(
    r"(?<!idempotency-)(auth(orization|entication)?|key|token|secret|passw(or)?d|cookie|credentials?|sig(nature)?|jwt)"
    r"(?![a-z])",
    re.IGNORECASE,
)
_SCHEME = re.compile(r"\s*(bearer|basic|token)\s+", re.IGNORECASE)
_SUPPLIED = re.compile(rf"{REFERENCE.pattern}|\{{\{{.*?\}}\}}|\{{%.*?%\}}", re.DOTALL)
_KEY_LIKE = re.compile(r"[\w+/.-]{16,}")
_URL_PART = re.compile(r"(?<=://)(?:(?P<user>[^/?#:]*):)?(?P<password>[^/?#]+)(?=@)|(?<=[?&])([^=&#]+)=([^&#]+)")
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
                if _CREDENTIAL_NAME.search(name):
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


def literal_credential(name: str, value: str) -> str | None:
    """The credential in a header or query parameter, if it is written out and not referred to."""
    scheme = _SCHEME.match(value)
    if not (scheme or _CREDENTIAL_NAME.search(name)):
        return None
    credential = value[scheme.end() if scheme else 0 :].strip()
    written, supplied_count = _SUPPLIED.subn(" ", credential)
    return None if supplied_count and not _KEY_LIKE.search(written) else credential or None


def url_credentials(url: str) -> Iterator[str]:
    return filter(None, map(_credential_in, _URL_PART.finditer(url)))


def _credential_in(part: re.Match[str]) -> str | None:
    return (
        literal_credential("password", part["password"]) if part["password"] else literal_credential(*part.group(3, 4))
    )


def mask_url(url: str) -> str:
    def masked(part: re.Match[str]) -> str:
        credential = _credential_in(part)
        return part[0].removesuffix(credential) + MASK if credential else part[0]

    return _URL_PART.sub(masked, url)


def _mask_header(name: str, value: Json) -> Json:
    return MASK if literal_credential(name, str(value)) else value


def mask_credentials(value: Json) -> Json:
    """A copy of a profile, or of any part of one, without the credentials written out in its `http` blocks."""
    if isinstance(value, list):
        return [mask_credentials(item) for item in value]
    if not isinstance(value, dict):
        return value
    masked = {key: mask_credentials(item) for key, item in value.items()}
    if isinstance(http := masked.get("http"), dict):
        if isinstance(http.get("url"), str):
            http["url"] = mask_url(http["url"])
        if isinstance(http.get("headers"), dict):
            http["headers"] = {name: _mask_header(name, text) for name, text in http["headers"].items()}
    return masked


def mask_override(override: str) -> str:
    """One `--set KEY=VALUE`, fit to be shown."""
    key, equals, value = override.partition("=")
    _, in_headers, header = key.partition("headers.")
    if in_headers:
        return f"{key}{equals}{_mask_header(header, value)}"
    holds_headers = "headers" in override and "{" in value
    return f"{key}{equals}{MASK if holds_headers else mask_url(value)}"

"""Credentials in a URL, a header or a command: telling them from `${NAME}` references, and masking them."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from vigilo.model.jsonvalue import Json
from vigilo.model.profile import EnvironmentSteps, Http
from vigilo.support.secrets import CREDENTIAL_NAME, HARMLESS, MASK, REFERENCE, Secrets, is_credential

_SCHEME = re.compile(r"\s*(bearer|basic|token)\s+", re.IGNORECASE)
_SUPPLIED = re.compile(rf"{REFERENCE.pattern}|\{{\{{.*?\}}\}}|\{{%.*?%\}}", re.DOTALL)
_KEY_LIKE = re.compile(r"[\w+/.-]{16,}")
_URL_PART = re.compile(r"(?<=://)(?:(?P<user>[^/?#:]*):)?(?P<password>[^/?#]+)(?=@)|(?<=[?&])([^=&#]+)=([^&#]+)")
_COMMAND_PART = re.compile(
    rf"""(?P<name>\b[A-Z][A-Z\d_]*=|\b[\w-]*(?i:{CREDENTIAL_NAME.pattern})=|(?i:\bbearer)\ +
    |(?<!\S)--?[\w-]*(?i:{CREDENTIAL_NAME.pattern})\ +(?!-))
    (?P<value>(?:"[^"]*"|'[^']*'|[^\s"';&|])+)""",
    re.VERBOSE,
)
_RANDOM_TOKEN = re.compile(r"(?<![\w/.-])(?=[\w-]*\d)(?=[\w-]*[a-zA-Z\d]{12})[\w-]{20,}(?![\w/.-])")


def literal_credential(name: str, value: str) -> str | None:
    """The credential in a header or query parameter, if it is written out and not referred to."""
    scheme = _SCHEME.match(value)
    if not (scheme or CREDENTIAL_NAME.search(name)):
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


def learn_credentials(http: Http, secrets: Secrets) -> None:
    """Remembers every credential that a call would use, as far as the environment has them. Raises nothing."""
    for name, text in http.headers.items():
        secrets.remember(literal_credential(name, text) or "")
        if REFERENCE.search(text) and (resolved := secrets.resolve_if_possible(text)):
            # A key too short to be picked out alone is still recognised in `Bearer KEY`.
            secrets.remember(resolved, text.strip())
            secrets.treat_as_key(literal_credential(name, resolved) or "")
    url = secrets.resolve_if_possible(http.url) or http.url
    for credential in url_credentials(url):
        secrets.remember(unquote(credential))
        secrets.treat_as_key(credential)
    with suppress(ValueError):
        if (parts := urlsplit(url)).username is not None:
            # This is how they travel, and so how a server would echo them.
            pair = unquote(f"{parts.username}:{parts.password or ''}")
            secrets.remember(base64.b64encode(pair.encode("latin-1", "replace")).decode())


def mask_url(url: str) -> str:
    def masked(part: re.Match[str]) -> str:
        credential = _credential_in(part)
        return part[0].removesuffix(credential) + MASK if credential else part[0]

    return _URL_PART.sub(masked, url)


def _mask_header(name: str, value: Json) -> Json:
    return MASK if literal_credential(name, str(value)) else value


def mask_credentials(value: Json) -> Json:
    """A copy of a profile, or of a part of one, without the credentials written out in its `http` blocks and steps."""
    if isinstance(value, list):
        return [mask_credentials(item) for item in value]
    if not isinstance(value, dict):
        return value
    masked = {key: mask_credentials(item) for key, item in value.items()}
    steps = [masked.get(name) for name in EnvironmentSteps.model_fields]
    for http in (each for each in (masked.get("http"), *steps) if isinstance(each, dict)):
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


def command_credentials(command: str) -> Iterator[str]:
    """Gives the credentials that a shell command writes out, as the value of a variable or an option."""
    for found in _COMMAND_PART.finditer(command):
        name, value = found["name"], _unquoted(found["value"])
        if is_credential(name, value):
            yield value
    yield from url_credentials(command)


def mask_command(command: str) -> str:
    """A shell command, fit to be shown. Any variable may hold a key, whatever its name, and so may a long token."""

    def masked(found: re.Match[str]) -> str:
        is_harmless = HARMLESS.fullmatch(_unquoted(found["value"]))
        return found[0] if is_harmless else found[0].removesuffix(found["value"]) + MASK

    return _RANDOM_TOKEN.sub(MASK, mask_url(_COMMAND_PART.sub(masked, command)))


def _unquoted(word: str) -> str:
    return word.replace('"', "").replace("'", "")

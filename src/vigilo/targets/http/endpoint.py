"""The URL and headers of a call: the checks on them, and their values with secrets filled in."""

import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import urlsplit

from blake3 import blake3

from vigilo import __version__
from vigilo.model.config import quote
from vigilo.model.errors import InputError, KeyPath, Problem
from vigilo.model.profile import Http
from vigilo.support.secrets import REFERENCE, Secrets
from vigilo.support.templates import Template
from vigilo.targets.base import Turn
from vigilo.targets.http.credentials import learn_credentials, literal_credential, mask_url, url_credentials
from vigilo.targets.request_templates import PlacedTemplate, RequestError, template_problems

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_BROKEN_REFERENCE = re.compile(r"\$\{(?![{%])")
_SHELL_VARIABLE = re.compile(r"(?:^|[\s=/])\$([A-Z][A-Z0-9]*_[A-Z0-9_]+)\b")
_ORIGIN = re.compile(r"\w+://[^/?#]*")
_TEMPLATE_START = re.compile(r"\{\{|\{%")
_DOT_SEGMENT = re.compile(r"/\.\.?(/|$)")
_URL = ("http", "url")


class EndpointTemplate:
    """A header or a URL that depends on the case.

    Each `${NAME}` is held by an unguessable stand-in while the template is rendered, so a secret is never read as
    a template, and a case's text is never searched for references.
    """

    def __init__(self, source: str, place: KeyPath) -> None:
        self._references: dict[str, str] = {}
        source = REFERENCE.sub(lambda found: self._stand_in(found[0]), source.strip())
        self._template = PlacedTemplate(source, place, in_url=place == _URL)
        self.names = self._template.names

    def render(self, turn: Turn, values: Mapping[str, str]) -> str:
        text, place = self._template.text(turn.variables()), self._template.place
        if place == _URL and _DOT_SEGMENT.search(text.partition("?")[0]):
            raise RequestError(place, "`.` or `..` in a path would lead elsewhere", "Send the value in the query.")
        if place != _URL and _CONTROL_CHARACTER.search(text):
            remedy = "Encode it in the template, as in `{{ input.name | urlencode }}`, or send it in the body."
            raise RequestError(place, "a header cannot hold a line break or a control character", remedy)
        for stand_in, reference in self._references.items():
            text = text.replace(stand_in, values.get(reference, reference))
        return text

    def _stand_in(self, reference: str) -> str:
        stand_in = str(uuid.uuid4().int)
        self._references[stand_in] = reference
        return stand_in


def header_templates(http: Http) -> dict[str, EndpointTemplate]:
    return {
        name: EndpointTemplate(text, ("http", "headers", name))
        for name, text in http.headers.items()
        if not Template(text).is_constant
    }


def is_templated(http: Http) -> bool:
    return bool(_TEMPLATE_START.search(http.url))


def url_template(http: Http) -> EndpointTemplate | None:
    return EndpointTemplate(http.url, _URL) if is_templated(http) else None


def split_origin(url: str) -> tuple[str, str]:
    """Gives the scheme, host and port, and then the rest."""
    end = found.end() if (found := _ORIGIN.match(url)) else 0
    return url[:end], url[end:]


class Endpoint:
    """Making one tells `secrets` of every credential in use, and raises InputError if a variable cannot be read."""

    def __init__(self, http: Http, format_headers: Mapping[str, str], secrets: Secrets) -> None:
        self.method = http.method.upper()
        self.url = secrets.resolve(http.url).strip()
        self.shown_url = mask_url(http.url)
        self._url_template, self._templates = url_template(http), header_templates(http)
        self.is_templated = self._url_template is not None
        references = [found[0] for text in (http.url, *http.headers.values()) for found in REFERENCE.finditer(text)]
        self._values = {reference: secrets.resolve(reference) for reference in references}

        written = {name.lower() for name in http.headers}
        standard = {
            "Content-Type": "application/json",
            "Accept-Encoding": "gzip, deflate",
            "User-Agent": f"vigilo/{__version__}",
            **format_headers,
        }
        self.fixed_headers = {name: text for name, text in standard.items() if name.lower() not in written}
        for name, text in http.headers.items():
            if name not in self._templates:
                self.fixed_headers[name] = secrets.resolve(text).strip()
        learn_credentials(http, secrets)

    def case_url(self, turn: Turn, added_path: str) -> str:
        url = self._url_template.render(turn, self._values) if self._url_template else self.url
        if not added_path:
            return url
        base, mark, query = url.partition("?")
        return f"{base.rstrip('/')}{added_path}{mark}{query}"

    def case_headers(self, turn: Turn) -> dict[str, str] | None:
        if not self._templates:
            return None
        return {name: template.render(turn, self._values) for name, template in self._templates.items()}


def origin_hash(http: Http, secrets: Secrets) -> str:
    """Identifies the scheme, host and port that the URL resolves to, without revealing them. Raises InputError."""
    try:
        url = urlsplit(secrets.resolve(http.url).strip())
        port = url.port or (443 if url.scheme == "https" else 80)
    except ValueError:
        message = f"`{mask_url(http.url)}` does not resolve to a URL"
        raise InputError(Problem(message, "Check its host and port.")) from None
    return blake3(f"{url.scheme}://{url.hostname}:{port}".encode()).hexdigest()


def endpoint_problems(http: Http, in_conversation: bool, secrets: Secrets | None) -> Iterator[Problem]:
    yield from (problem.under(*_URL) for problem in _url_problems(http.url, secrets))
    yield from _url_template_problems(http, in_conversation)
    if not _TOKEN.fullmatch(http.method):
        yield Problem(f"{quote(http.method)} is not an HTTP method", "Use POST or PUT.", ("http", "method"))
    yield from _header_problems(http, in_conversation, secrets)


def template_faults(http: Http, in_conversation: bool) -> Iterator[Problem]:
    """Gives the problems that keep the URL or a header from being tried on a case."""
    yield from _url_template_problems(http, in_conversation)
    yield from _header_problems(http, in_conversation, None)


def _url_template_problems(http: Http, in_conversation: bool) -> Iterable[Problem]:
    return template_problems(REFERENCE.sub("0", http.url), _URL, in_conversation) if is_templated(http) else ()


def endpoint_warnings(http: Http) -> Iterator[Problem]:
    remedy = "It is stored with the run. Put it in an environment variable, and write `${NAME}` in its place."
    if any(url_credentials(http.url)):
        yield Problem("the URL holds a credential", remedy, _URL)
    for name, value in http.headers.items():
        if variable := _SHELL_VARIABLE.search(value):
            yield Problem("`$NAME` is sent as written", f"Write `${{{variable[1]}}}`.", ("http", "headers", name))
        elif literal_credential(name, value):
            yield Problem(f"the `{name}` header holds a credential", remedy, ("http", "headers", name))


def _reference_problems(text: str, secrets: Secrets | None) -> list[Problem]:
    if _BROKEN_REFERENCE.search(REFERENCE.sub("", text)):
        return [
            Problem("a `${…}` here is not a variable's name", "Write `${NAME}`, with letters, digits and `_` only.")
        ]
    return list(secrets.problems(text)) if secrets else []


def _url_problems(url: str, secrets: Secrets | None) -> list[Problem]:
    shown, has_variables = quote(mask_url(url)), bool(REFERENCE.search(url))
    if (problems := _reference_problems(url, secrets)) or (has_variables and secrets is None):
        return problems
    fixed, *templated = _TEMPLATE_START.split(url, maxsplit=1)
    fixed = (secrets.resolve(fixed) if secrets else fixed).strip()
    if templated and split_origin(fixed)[1][:1] not in ("/", "?"):
        # A case could otherwise send the request, and its credentials, to any server.
        remedy = "Write the scheme, host and port out, or as `${NAME}`, and put a `/` before the template."
        return [Problem(f"in {shown}, only the path and the query may be a template", remedy)]
    if _is_http_url(fixed):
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


def _header_problems(http: Http, in_conversation: bool, secrets: Secrets | None) -> Iterator[Problem]:
    """No problem quotes a header's value, which may be a credential."""
    seen = set()
    for name, value in http.headers.items():
        place = ("http", "headers", name)
        if not _TOKEN.fullmatch(name):
            yield Problem(
                "a header's name is not valid", "Use letters, digits and `-`, then `: ` and the value.", place[:2]
            )
        elif name.lower() in ("content-length", "transfer-encoding"):
            yield Problem(f"`{name}` is worked out for each request", "Remove it.", place)
        elif name.lower() == "authorization" and re.search(r"://[^/?#]*@", http.url):
            yield Problem("the URL's user and password are sent as this header too", "Keep one of the two.", place)
        elif name.lower() in seen:
            yield Problem(f"`{name}` is given twice: case does not matter in a header's name", "Keep one.", place)
        elif _CONTROL_CHARACTER.search(value.strip()):
            yield Problem("a header cannot hold a line break or a control character", "Write it on one line.", place)
        else:
            yield from (problem.under(*place) for problem in _reference_problems(value, secrets))
            yield from template_problems(REFERENCE.sub("0", value), place, in_conversation)
        seen.add(name.lower())

"""The URL and headers of a call, with secrets filled in."""

import uuid
from collections.abc import Mapping

from vigilo import __version__
from vigilo.model.agent import Http
from vigilo.support.secrets import CONTROL_CHARACTER, Secrets
from vigilo.support.templates import Template
from vigilo.targets.http import compression
from vigilo.targets.http.credentials import REFERENCE, mask_url
from vigilo.targets.variables import PlacedTemplate, RequestError, Scope


class HeaderTemplate:
    """A header that depends on the case.

    Each `${NAME}` is held by an unguessable stand-in while the template is rendered, so a secret is never read as
    a template, and a case's text is never searched for references.
    """

    def __init__(self, name: str, source: str) -> None:
        self.references: dict[str, str] = {}
        source = REFERENCE.sub(lambda found: self._stand_in(found[0]), source.strip())
        self._template = PlacedTemplate(source, ("http", "headers", name))

    def render(self, scope: Scope, values: Mapping[str, str]) -> str:
        text = self._template.text(scope.variables())
        if CONTROL_CHARACTER.search(text):
            remedy = "Encode it in the template, as in `{{ input.name | urlencode }}`, or send it in the body."
            raise RequestError(self._template.place, "a header cannot hold a line break or a control character", remedy)
        for stand_in, reference in self.references.items():
            text = text.replace(stand_in, values.get(reference, reference))
        return text

    def _stand_in(self, reference: str) -> str:
        stand_in = str(uuid.uuid4().int)
        self.references[stand_in] = reference
        return stand_in


def header_templates(http: Http) -> dict[str, HeaderTemplate]:
    return {name: HeaderTemplate(name, text) for name, text in http.headers.items() if not Template(text).is_constant}


class Endpoint:
    """Raises InputError if a variable cannot be read. From here on, `secrets` knows every credential in use."""

    def __init__(self, http: Http, format_headers: Mapping[str, str], secrets: Secrets) -> None:
        self.method = http.method.upper()
        self.url = secrets.resolve(http.url).strip()
        self.shown_url = mask_url(http.url)
        self._templates = header_templates(http)
        references = [found[0] for text in http.headers.values() for found in REFERENCE.finditer(text)]
        self._values = {reference: secrets.resolve(reference) for reference in references}

        written = {name.lower() for name in http.headers}
        standard = {
            "Content-Type": "application/json",
            "Accept-Encoding": compression.ACCEPTED,
            "User-Agent": f"vigilo/{__version__}",
            **format_headers,
        }
        self.fixed_headers = {name: text for name, text in standard.items() if name.lower() not in written}
        for name, text in http.headers.items():
            if name not in self._templates:
                self.fixed_headers[name] = secrets.resolve(text).strip()
        secrets.learn(http)

    def case_headers(self, scope: Scope) -> dict[str, str] | None:
        if not self._templates:
            return None
        return {name: template.render(scope, self._values) for name, template in self._templates.items()}

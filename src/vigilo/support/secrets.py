"""Reading `${NAME}` references, and removing their values from whatever is stored or shown."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from vigilo.model.errors import InputError, Problem
from vigilo.model.jsonvalue import Json
from vigilo.support.scrubbing import OUTPUT, Scrubber, Secret

_SHORTEST_KEY = 4
# What people give as the key of a local server that needs none.
_PLACEHOLDERS = ("none", "null", "empty", "dummy", "fake", "test", "unused", "local", "ollama")
# A reply and its transcript are structured by these words, so they cannot be replaced there.
_STRUCTURAL_WORDS = ("assistant", "reasoning", "arguments", "tool_call", "tool_result")

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")

MASK = "***"
# It is the stand-in of a key that the profile does not name.
_REMOVED = re.compile(r"\$\{([^{}]+)\} \(removed\)")

CREDENTIAL_NAME = re.compile(
    r"(?<!idempotency-)(auth(orization|entication)?|key|token|secret|passw(or)?d|cookie|credentials?|sig(nature)?|jwt)"
    r"(?![a-z])",
    re.IGNORECASE,
)
_SURELY_A_CREDENTIAL = re.compile(r"(api[_-]?key|token|secret([_-]?key)?|passw(or)?d|bearer)[= ]*$", re.IGNORECASE)
_NAMES_A_KEY = re.compile(r"(key|token|secret|passw(or)?d|bearer|jwt)(_?\d+)?$", re.IGNORECASE)
_LONG_AND_MIXED = re.compile(r"(?![./])(?=.*\d)(?=.*[A-Za-z])[\w+/.=-]{16,}")
HARMLESS = re.compile(r"\d{0,5}|\$\w+|\$\{\w+\}")
"""A value that is a small number, or a shell's reference to a variable."""


def is_credential(name: str, value: str) -> bool:
    """Takes a variable or an option. `AUTH_ROLE=admin` is a setting, and removing it from replies would change them."""
    is_key = _SURELY_A_CREDENTIAL.search(name) or (CREDENTIAL_NAME.search(name) and _LONG_AND_MIXED.match(value))
    return bool(is_key) and not (value.startswith("$") or HARMLESS.fullmatch(value))


def removed_keys(text: str) -> list[str]:
    """Names the variables whose keys were removed from the text, of those that the profile does not name."""
    return sorted(set(_REMOVED.findall(text)))


class Secrets:
    """Reads variables, and remembers each value so that it can be removed from whatever a server sends back."""

    def __init__(self, environ: Mapping[str, str], allowed: Collection[str] | None = None) -> None:
        self._environ = environ
        self._allowed = allowed
        self._known: dict[str, Secret] = {}
        self._all, self._sensitive, self._inherited = Scrubber(), Scrubber(), Scrubber()
        self._has_inherited = False

    def problems(self, text: str) -> Iterator[Problem]:
        """Why the references in `text` cannot be resolved. Those that can are remembered from here on."""
        for name in dict.fromkeys(REFERENCE.findall(text)):
            if self._allowed is not None and name not in self._allowed:
                yield Problem(f"this worker may not read `${{{name}}}`", f"Start it with `--allow-env {name}`.")
            elif not (value := self._environ.get(name, "").strip()):
                state = "empty" if name in self._environ else "not set"
                yield Problem(f"the environment variable `{name}` is {state}", f"Set it: export {name}=…")
            elif not value.isprintable():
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

    def resolve_if_possible(self, text: str) -> str | None:
        return None if list(self.problems(text)) else REFERENCE.sub(self._read, text).strip()

    def remember(self, value: str, stand_in: str = MASK) -> None:
        if value and value not in self._known:
            self._known[value] = secret = Secret(value, stand_in)
            self._all.add(secret)
            if secret.is_distinctive and value not in _STRUCTURAL_WORDS:
                self._guard(secret)

    def learn_inherited_keys(self) -> None:
        """Code that Vigilo runs can read any variable, so each that seems to hold a key is known from here on."""
        if self._has_inherited:
            return
        self._has_inherited = True
        for name, value in self._environ.items():
            if is_credential(name, value := value.strip()) and value.lower() not in _PLACEHOLDERS:
                self._all.add(Secret(value, f"${{{name}}}"))
                # An honest answer may hold a password such as `postgres`, or the value of AUTH0_DOMAIN.
                if _LONG_AND_MIXED.match(value) and _NAMES_A_KEY.search(name):
                    self._inherited.add(Secret(value, f"${{{name}}} (removed)"))

    def treat_as_key(self, value: str) -> None:
        """A remembered value that serves as a credential is removed from answers even if it is short."""
        if value in self._known and len(value) >= _SHORTEST_KEY and value.lower() not in _PLACEHOLDERS:
            self._guard(self._known[value])

    def scrub(self, value: Any) -> Any:
        """`value` with each secret replaced by its reference.

        A short value that is no key, such as `80`, is left alone: replacing it would change honest answers' verdicts.
        """
        return self._sensitive.scrub(value)

    def scrub_inherited_too(self, value: Any) -> Any:
        """Like `scrub`, for what may come from code that Vigilo runs. `removed_keys` tells where that removed more."""
        return self._inherited.scrub(self.scrub(value))

    def scrub_records(self, records: list[Any], exempt: Collection[str] = ()) -> Any:
        """Like `scrub_inherited_too`, for what quotes text and may have cut it. `exempt` fields are left alone."""
        scrubbed = self._sensitive.scrub(records, may_be_cut=True, exempt=exempt)
        return self._inherited.scrub(scrubbed, may_be_cut=True, exempt=exempt)

    def scrub_error(self, value: Json) -> Json:
        """Like `scrub`, for what is never evaluated, so short values go too where they stand as a word."""
        return self._all.scrub(value)

    def _guard(self, secret: Secret) -> None:
        self._sensitive.add(secret)
        OUTPUT.add(secret)

    def _read(self, reference: re.Match[str]) -> str:
        # A key pasted into a CI setting often ends in a line break.
        return self._environ[reference[1]].strip()

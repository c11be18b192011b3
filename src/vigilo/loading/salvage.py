"""Makes a profile of what is sound in a faulty one, so that later checks can add their problems to the same report."""

import copy
from collections import Counter

from pydantic import ValidationError

from vigilo.loading.documents.document import is_within, value_at
from vigilo.model.errors import KeyPath
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.profile import Profile

_MAX_ROUNDS = 20


class Salvage:
    def __init__(self, value: JsonObject) -> None:
        self._value = copy.deepcopy(value)
        self._dropped_items: list[KeyPath] = []
        self._tries: Counter[KeyPath] = Counter()

    def profile(self) -> Profile | None:
        for _ in range(_MAX_ROUNDS):
            try:
                return Profile.model_validate(self._value)
            except ValidationError as error:
                # From last to first, so that dropping an item moves none that is yet to be mended.
                for detail in reversed(error.errors(include_url=False)):
                    self._mend(detail["loc"], missing=detail["type"] == "missing")
        return None

    def as_written(self, path: KeyPath) -> KeyPath:
        """Where a place in the salvaged profile was, before items were dropped."""
        for *parent, index in reversed(self._dropped_items):
            depth = len(parent)
            if is_within(path, tuple(parent)) and len(path) > depth and int(path[depth]) >= int(index):
                path = (*parent, int(path[depth]) + 1, *path[depth + 1 :])
        return path

    def _mend(self, path: KeyPath, *, missing: bool) -> None:
        if not path:
            return
        parent, key = value_at(self._value, path[:-1]), path[-1]
        if missing and key == "ref":
            # Any stand-in would only be reported again, as an unknown evaluator.
            self._mend(path[:-1], missing=False)
        elif missing:
            written = self.as_written(path)
            # The model refuses all but the kind that it wants. Texts differ, so as not to look like repeated ids.
            stand_ins = ["http://missing.invalid/" if key == "url" else f"(missing {len(self._tries)})", {}, 0]
            parent[key] = stand_ins[self._tries[written] % len(stand_ins)]
            self._tries[written] += 1
        else:
            del parent[key]
            if isinstance(parent, list):
                self._dropped_items.append(path)

"""Which cases a gate excuses, and what is wrong with its list of them."""

from collections.abc import Iterator

from vigilo.model.config import quote
from vigilo.model.errors import Problem
from vigilo.model.profile import Gate, KnownFailure


class KnownFailures:
    """A gate's known failures, as they stand for a run that began at `moment`, an ISO timestamp in UTC."""

    def __init__(self, gate: Gate | None = None, moment: str = "") -> None:
        listed = gate.known_failures if gate else []
        self._by_name = {each.case: each for each in listed}
        self._by_id = {each.case.lower(): each for each in listed}
        self._day = moment[:10]

    def find(self, case_id: str, case_name: str | None) -> KnownFailure | None:
        return self._by_id.get(case_id) or self._by_name.get(case_name or "")

    def has_expired(self, known: KnownFailure) -> bool:
        return known.until is not None and known.until < self._day

    def excuses(self, case_id: str, case_name: str | None) -> bool:
        known = self.find(case_id, case_name)
        return known is not None and not self.has_expired(known)


class KnownFailureCheck:
    """Sees each case of a dataset, and then says which entries name no case, or one that another entry names."""

    def __init__(self, gate: Gate | None) -> None:
        self._listed = gate.known_failures if gate else []
        self._wanted = {spelling for each in self._listed for spelling in (each.case, each.case.lower())}
        self._named: dict[str, str] = {}
        self._ids: set[str] = set()

    def see(self, case_id: str, case_name: str | None) -> None:
        if case_id in self._wanted:
            self._ids.add(case_id)
        if case_name in self._wanted:
            self._named[case_name] = case_id

    def problems(self) -> Iterator[Problem]:
        taken = set()
        for index, known in enumerate(self._listed):
            path = ("gate", "known_failures", index, "case")
            case_id = known.case.lower() if known.case.lower() in self._ids else self._named.get(known.case)
            if case_id is None:
                remedy = "Give a whole id, as the dataset has it, or remove the entry."
                yield Problem(f"no case has the id {quote(known.case)}", remedy, path)
            elif case_id in taken:
                yield Problem(f"an earlier entry names the case {quote(known.case)} too", "Keep one.", path)
            taken.add(case_id)

"""`run sweep`: a run for each variant of a profile."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from vigilo.loading.variants import EXAMPLE, choose_variants, merged_error
from vigilo.model.errors import InputError, Problem
from vigilo.model.labels import NO_BASELINE
from vigilo.model.run import RunDocument
from vigilo.policy.wording import counted
from vigilo.runner.engine.starting import start
from vigilo.runner.prepare.new_run import NewRun, prepare_test
from vigilo.runner.prepare.request import Controls, Observer, Request
from vigilo.store.engine.database import Store
from vigilo.support.timings import now


@contextmanager
def prepared_sweep(store: Store, request: Request, chosen: Sequence[str], observer: Observer) -> Iterator[list[NewRun]]:
    """Gives a run for each `chosen` variant, or else for all. Raises InputError with the problems of every one."""
    if not (names := choose_variants(request.profile, chosen)):
        remedy = f"Add some, as in {EXAMPLE}, or use `vigilo run test`."
        raise InputError(Problem("the profile has no `variants` to sweep", remedy, file=str(request.profile)))
    if request.baseline is None:
        request = replace(request, baseline=NO_BASELINE)
    warner, planned = _WarnsOnce(observer), []
    errors: dict[str | None, InputError] = {name: InputError() for name in names}
    with ExitStack() as catalogs:
        for name in names:
            try:
                planned.append(new := prepare_test(store, replace(request, variant=name), warner))
                catalogs.callback(new.bound.catalog.close)
            except InputError as error:
                errors[name] = error
        if len(planned) < len(names):
            raise merged_error(errors)
        _require_equal_trials([new.document for new in planned], str(request.profile))
        for new in planned:
            new.document.sweep = [each.document.run_id for each in planned]
        yield planned


def start_variant(store: Store, new: NewRun, controls: Controls) -> RunDocument:
    # The run was prepared before the earlier variants ran, and their time is not its own.
    new.document.created_at = now()
    return start(store, new, controls)


class _WarnsOnce(Observer):
    """Most warnings are about what the variants share."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._given: set[Problem] = set()

    def warned(self, warning: Problem) -> None:
        if warning not in self._given:
            self._given.add(warning)
            self._observer.warned(warning)

    def noted(self, text: str) -> None:
        self._observer.noted(text)


def _require_equal_trials(runs: Sequence[RunDocument], file: str) -> None:
    first = runs[0]
    if other := next((run for run in runs if run.trials != first.trials), None):
        message = (
            f"`{first.variant}` has {counted(first.trials, 'trial')} a case and `{other.variant}` has {other.trials}, "
            "so they cannot be compared"
        )
        remedy = "Give every variant the same `defaults.trials`, or set them all with `--trials N`."
        raise InputError(Problem(message, remedy, ("variants",), file))

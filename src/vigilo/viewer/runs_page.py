"""The page that lists and charts the runs."""

from collections import Counter
from functools import partial

from vigilo.model.run import RunDocument
from vigilo.report.run_summary import agent_title, profile_title, run_state
from vigilo.report.view import RunView
from vigilo.store.engine.database import NoStoreError, Store
from vigilo.store.read.browsing import mentions
from vigilo.viewer.addresses import Query, address, read_choice, read_page, read_search
from vigilo.viewer.lists import numbered_page
from vigilo.viewer.pages import TemplateResponse, view_of
from vigilo.viewer.run_index import RunIndex
from vigilo.viewer.trends import MAX_CHARTED, trends

RUNS_PER_PAGE = 30

_GATES = {"pass": "passed", "fail": "failed", "error": "incomplete", "pending": "running"}


def runs_page(store: Store, given: Query, index: RunIndex) -> TemplateResponse:
    number, profile, search = read_page(given), given.get("profile", ""), read_search(given)
    gate = read_choice(given, "gate", _GATES.values())
    filters = {"profile": profile, "gate": gate, "search": search}
    try:
        everything = index.newest_first()
    except NoStoreError:
        everything = []
    wanted = (run for run in everything if profile in ("", run.profile.profile_id) and _matches(run, search))
    views = [view_of(store, run) for run in wanted]
    gates = Counter(map(_gate_of, views))
    views = [view for view in views if gate in ("", _gate_of(view))]
    # Runs of different profiles measure different things, and a line through them would mean nothing.
    profiles = list(dict.fromkeys(view.document.profile.profile_id for view in views))
    charted = [view.document for view in views if view.document.profile.profile_id == profiles[0]]
    list_page = numbered_page(len(views), number, RUNS_PER_PAGE, partial(address, "/", **filters))
    values = {
        "views": views[(number - 1) * RUNS_PER_PAGE : number * RUNS_PER_PAGE],
        "list_page": list_page,
        "filters": filters,
        "gates": [(name, gates[name]) for name in _GATES.values() if gates[name] or name == gate],
        "profiles": list(dict.fromkeys(run.profile.profile_id for run in everything)),
        "charted_profile": profiles[0] if profiles[1:] else None,
        "charted_limit": MAX_CHARTED if len(charted) > MAX_CHARTED else None,
        "trends": trends(charted[:MAX_CHARTED][::-1]),
        "store_name": store.name,
    }
    return TemplateResponse("runs.html", values)


def _gate_of(view: RunView) -> str:
    return _GATES[run_state(view.document, view.stall)[0]]


def _matches(run: RunDocument, search: str) -> bool:
    if not search:
        return True
    names = [run.run_id, run.label, run.variant, agent_title(run.agent), profile_title(run.profile)]
    return mentions([*names, *run.overrides], search)

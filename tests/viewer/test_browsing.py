"""The queries behind filters and search, on both stores."""

from itertools import product

import pytest

from tests.viewer.runs import asks, run
from vigilo.store.engine.database import Store
from vigilo.store.read import browsing
from vigilo.store.read.browsing import Cases, ListFilter

AWKWARD = [
    asks("percent", "100% sure", "x", "x", ["a,", "b"]),
    asks("underscore", "a_b/c", "x", "x", [","]),
    asks("quotes", {"said": 'He said "no"\\never'}, "x", "x", ['"']),
    asks("lines", "one\ntwo", "x", "x", ["Tag"]),
    asks("cyrillic", "ПРИВЕТ, Zoë", "x", "x", ["tag"]),
    asks("japanese", "Hi", "x", "東京です", ["tagged"]),
    asks("plain", "1000 sure axb", {"label": "calm"}, "x"),
]


def listing(store, run_id, selection, *, limit=100, time_limit_secs=60, backwards=False):
    places, after = [], None
    with store.reading() as db:
        while True:
            options = {"limit": limit, "time_limit_secs": time_limit_secs, "after": after, "backwards": backwards}
            found = browsing.find(db, Cases(run_id, selection), **options)
            assert len(found.places) <= limit
            places += found.places
            if (after := found.resume) is None:
                return [place.position for place in places]


@pytest.fixture
def store(project):
    with Store(project.database_url) as opened:
        yield opened


def test_what_is_typed_is_matched_as_text(project, database_url, agent, store):
    run_id = run(project, agent, AWKWARD)["run_id"]
    for selection, names in {
        ListFilter(search="0% s"): ["percent"],
        ListFilter(search="A_B"): ["underscore"],
        ListFilter(search="b/c"): ["underscore"],
        ListFilter(search='"no"\\n'): ["quotes"],
        ListFilter(search="one\ntwo"): ["lines"],
        ListFilter(search="привет, ZOË"): ["cyrillic"],
        ListFilter(search="пока"): [],
        ListFilter(search="東京"): ["japanese"],
        ListFilter(search='"label":"calm"'): ["plain"],
        ListFilter(search='"label": "calm"'): ["plain"],
        ListFilter(search="label"): [],
        ListFilter(search="Underscore"): ["underscore"],
        ListFilter(search="not the expected"): ["japanese", "plain"],
        ListFilter(search="latency_ms"): [],
        ListFilter(search="'; DROP TABLE runs; --"): [],
        ListFilter(tag="tag"): ["cyrillic"],
        ListFilter(tag=","): ["underscore"],
        ListFilter(tag='"'): ["quotes"],
        ListFilter(tag="%"): [],
        ListFilter(search="sure", verdict="passed"): ["percent"],
    }.items():
        assert [AWKWARD[position]["id"] for position in listing(store, run_id, selection)] == names, selection


def test_a_search_does_not_reach_what_is_redacted(project, agent, store):
    run_id = run(project, agent, AWKWARD, persistence={"mode": "summary"})["run_id"]
    for selection in (ListFilter(search="sure"), ListFilter(search="redacted"), ListFilter(tag="reason")):
        assert listing(store, run_id, selection) == []
    assert listing(store, run_id, ListFilter(search="percent")) == [0]


def test_instalments_of_any_size_add_up_to_the_whole(project, database_url, agent, store, monkeypatch):
    replies = ["yes", "no", "yes", 500, "no"] * 4
    listed = [asks(f"c{n}", "Say", "yes", reply, ["third"] * (n % 3 == 0)) for n, reply in enumerate(replies)]
    run_id = run(project, agent, listed)["run_id"]
    in_order = [n for wanted in (500, "no", "yes") for n, reply in enumerate(replies) if reply == wanted]

    for window, limit, time_limit_secs, backwards in product((1, 4, 50), (1, 3, 50), (0, 60), (False, True)):
        monkeypatch.setattr(browsing, "WINDOW", window)
        for tag, step in (("", 1), ("third", 3)):
            found = listing(
                store, run_id, ListFilter(tag=tag), limit=limit, time_limit_secs=time_limit_secs, backwards=backwards
            )
            assert found[:: -1 if backwards else 1] == [n for n in in_order if n % step == 0]

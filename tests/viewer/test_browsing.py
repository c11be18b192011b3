"""The queries behind filters and search, on both stores."""

from itertools import product

import pytest

from tests.viewer.runs import asks, run
from vigilo.store.engine.database import Store
from vigilo.store.read import browsing
from vigilo.store.read.browsing import Cases, Selection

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
        Selection(search="0% s"): ["percent"],
        Selection(search="A_B"): ["underscore"],
        Selection(search="b/c"): ["underscore"],
        Selection(search='"no"\\n'): ["quotes"],
        Selection(search="one\ntwo"): ["lines"],
        Selection(search="привет, ZOË"): ["cyrillic"],
        Selection(search="пока"): [],
        Selection(search="東京"): ["japanese"],
        Selection(search='"label":"calm"'): ["plain"],
        Selection(search='"label": "calm"'): ["plain"],
        Selection(search="label"): [],
        Selection(search="Underscore"): ["underscore"],
        Selection(search="not the expected"): ["japanese", "plain"],
        Selection(search="latency_ms"): [],
        Selection(search="'; DROP TABLE runs; --"): [],
        Selection(tag="tag"): ["cyrillic"],
        Selection(tag=","): ["underscore"],
        Selection(tag='"'): ["quotes"],
        Selection(tag="%"): [],
        Selection(search="sure", verdict="passed"): ["percent"],
    }.items():
        assert [AWKWARD[position]["id"] for position in listing(store, run_id, selection)] == names, selection


def test_a_search_does_not_reach_what_is_redacted(project, agent, store):
    run_id = run(project, agent, AWKWARD, persistence={"mode": "summary"})["run_id"]
    for selection in (Selection(search="sure"), Selection(search="redacted"), Selection(tag="reason")):
        assert listing(store, run_id, selection) == []
    assert listing(store, run_id, Selection(search="percent")) == [0]


def test_instalments_of_any_size_add_up_to_the_whole(project, database_url, agent, store, monkeypatch):
    replies = ["yes", "no", "yes", 500, "no"] * 4
    listed = [asks(f"c{n}", "Say", "yes", reply, ["third"] * (n % 3 == 0)) for n, reply in enumerate(replies)]
    run_id = run(project, agent, listed)["run_id"]
    in_order = [n for wanted in (500, "no", "yes") for n, reply in enumerate(replies) if reply == wanted]

    for window, limit, time_limit_secs, backwards in product((1, 4, 50), (1, 3, 50), (0, 60), (False, True)):
        monkeypatch.setattr(browsing, "WINDOW", window)
        for tag, step in (("", 1), ("third", 3)):
            found = listing(
                store, run_id, Selection(tag=tag), limit=limit, time_limit_secs=time_limit_secs, backwards=backwards
            )
            assert found[:: -1 if backwards else 1] == [n for n in in_order if n % step == 0]

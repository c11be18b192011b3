"""The pages of a review share one ranking of the run's replies."""

from unittest.mock import Mock

from tests.helpers.checks import checked, run_suite
from vigilo.runner.commands.review import draw
from vigilo.store import reviews
from vigilo.store.engine.database import Store
from vigilo.store.read import runs


def test_a_run_is_ranked_again_only_once_its_draw_has_changed(project, database_url, monkeypatch):
    assert run_suite(project, [checked("yes", {"equals": "yes"}, id=f"c{n}") for n in range(10)]).code == 0
    monkeypatch.setattr(reviews, "current_draw", ranking := Mock(wraps=reviews.current_draw))

    with Store(database_url) as store:
        with store.reading() as db:
            run = runs.document(db, "latest")
        for rankings, size in enumerate((3, 5), 1):
            drawn = draw(store, run, size)
            with store.reading() as db:
                assert [reviews.draw_of(db, run.run_id) for _ in range(3)] == [drawn] * 3
            assert ranking.call_count == rankings

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from vigilo.evaluators.catalog import Catalog
from vigilo.model.errors import InputError
from vigilo.policy.identity import digest
from vigilo.store.engine.database import Store
from vigilo.store.engine.tables import components
from vigilo.store.registry import Registry

CONTENT = bytes(range(256))


@pytest.fixture
def store(database_url):
    with Store(database_url) as store:
        yield store


def component_count(store):
    with store.reading() as db:
        return db.scalar(select(func.count()).select_from(components))


def test_a_ref_keeps_its_first_bytes(store):
    registry = Registry(store)
    assert registry.publish("a/b:1", CONTENT) is True
    assert registry.publish("a/b:1", CONTENT) is False
    with pytest.raises(InputError, match="a/b:1 is already published with other content"):
        registry.publish("a/b:1", b"other")
    assert registry.hashes() == {"a/b:1": digest(CONTENT)}
    assert registry.content(digest(CONTENT)) == CONTENT
    assert component_count(store) == 1


def test_two_refs_share_one_copy_of_equal_bytes(store):
    assert [Registry(store).publish(ref, CONTENT) for ref in ("a/b:1", "a/b:2")] == [True, True]
    assert component_count(store) == 1


def test_of_rivals_for_a_ref_exactly_one_wins(store, database_url):
    def publish(content):
        with Store(database_url) as own:
            try:
                return Registry(own).publish("a/b:1", content)
            except InputError:
                return False

    rivals = [bytes([number]) * 500_000 for number in range(6)]
    with ThreadPoolExecutor(len(rivals)) as threads:
        won = list(threads.map(publish, rivals))
    assert won.count(True) == component_count(store) == 1
    assert Registry(store).hashes() == {"a/b:1": digest(rivals[won.index(True)])}


def test_a_catalogue_sees_what_was_published_after_it_was_made(store):
    catalog = Catalog(components=Registry(store))
    with pytest.raises(InputError, match="vigilo evaluators publish"):
        catalog.find("acme/tone:1")
    Registry(store).publish("acme/tone:1", CONTENT)
    assert catalog.find("acme/tone:1").describe().summary == f"A WebAssembly component ({digest(CONTENT)[:12]})."
    with pytest.raises(InputError, match="Did you mean `acme/tone:1`"):
        catalog.find("acme/tone:2")


def test_a_missing_store_has_no_components_and_is_not_created(tmp_path):
    with Store(f"sqlite:///{tmp_path}/new/vigilo.db") as store:
        assert Registry(store).hashes() == {}
    assert list(tmp_path.iterdir()) == []

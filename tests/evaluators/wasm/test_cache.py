import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.evaluators.wasm.guests import guest
from vigilo.evaluators.wasm.compiler import compiled
from vigilo.model.errors import InputError, RunError
from vigilo.policy.identity import digest

pytestmark = pytest.mark.usefixtures("empty_cache")


class Source:
    """A component, and how often its bytes were asked for, which is once for each compilation."""

    def __init__(self, reason="one"):
        self.content = guest([{"reason": reason}])
        self.fetches = 0

    def compile(self):
        return compiled(digest(self.content), self._fetch)

    def _fetch(self):
        self.fetches += 1
        return self.content


def test_a_component_is_compiled_once_even_when_many_ask_together():
    source = Source()
    with ThreadPoolExecutor(4) as threads:
        paths = set(threads.map(lambda _: source.compile(), range(4)))
    assert paths == {source.compile()}
    assert source.fetches == 1


def test_only_the_user_has_access_whatever_the_umask(empty_cache):
    umask = os.umask(0)
    try:
        path = Source().compile()
    finally:
        os.umask(umask)
    assert [stat.S_IMODE(item.stat().st_mode) for item in (empty_cache, path)] == [0o700, 0o600]


def test_a_folder_that_others_can_write_to_is_not_trusted(empty_cache):
    source = Source()
    source.compile()
    empty_cache.chmod(0o770)
    with pytest.raises(InputError, match="other users can write to"):
        source.compile()


def test_a_cache_that_cannot_be_made_names_the_remedy(empty_cache):
    empty_cache.parent.write_text("a file where the folder should be")
    with pytest.raises(InputError, match="XDG_CACHE_HOME"):
        Source().compile()


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_entry_is_compiled_again(kept):
    source = Source()
    path = source.compile()
    size = path.stat().st_size
    os.truncate(path, int(size * kept))
    assert source.compile().stat().st_size == size
    assert source.fetches == 2


def test_entries_unused_for_a_month_go_when_another_is_added():
    used, unused = Source("used"), Source("unused")
    paths = [used.compile(), unused.compile()]
    for path in paths:
        os.utime(path, (time.time() - 31 * 24 * 3600,) * 2)
    used.compile()
    Source("new").compile()
    assert [path.exists() for path in paths] == [True, False]


def test_bytes_that_do_not_match_their_hash_are_never_compiled():
    with pytest.raises(RunError, match="the store is damaged"):
        compiled(digest(guest()), lambda: guest([{"status": "failed"}]))

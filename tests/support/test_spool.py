"""A spool behaves as a dict does, read in order of key."""

from hypothesis import given
from hypothesis import strategies as st

from vigilo.support.spool import Spool

KEYS = st.integers(0, 9), st.text("aé😀Z", max_size=2)


@given(st.one_of(st.lists(st.tuples(keys, st.text(max_size=3))) for keys in KEYS), st.booleans())
def test_the_last_item_of_each_key_comes_back(pairs, is_read_early):
    spool = Spool(str)
    for key, item in pairs:
        spool[key] = item
        assert not is_read_early or spool[key] == item
    expected = dict(pairs)
    assert list(spool) == list(spool) == [expected[key] for key in sorted(expected)]
    assert {key: spool[key] for key in expected} == expected

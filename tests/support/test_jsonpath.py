import jsonpath_rfc9535
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vigilo.support.jsonpath import MISSING, JsonPath

KEYS = st.sampled_from(["a", "b_1", "é", "it's", 'say "x"', "0"])
DOCUMENTS = st.recursive(
    st.sampled_from([None, 0, "text"]), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner)
)
STEPS = st.sampled_from([".a", ".b_1", ".é", "[0]", "[-1]", "[ 2 ]", "['0']", r"['it\'s']", "['say \"x\"']", '["a"]'])


@given(DOCUMENTS, st.lists(STEPS, max_size=2))
def test_a_singular_path_finds_what_the_library_finds(document, steps):
    expression = "$" + "".join(steps)
    path = JsonPath(expression)
    found = path.find(document)
    assert path.singular
    assert ([] if found is MISSING else [found]) == jsonpath_rfc9535.find(expression, document).values()


@pytest.mark.parametrize(
    ("expression", "values"), [("$.a[*].b", [1, 2]), ("$..b", [1, 2]), ("$.a[?@.b > 1].b", [2]), ("$.c[*]", [])]
)
def test_any_other_path_gives_a_list(expression, values):
    assert JsonPath(expression).find({"a": [{"b": 1}, {"b": 2}]}) == values


@pytest.mark.parametrize("expression", ["", "a.b", "$.", "$[01]", "$.a[", "$.a b"])
def test_a_bad_path(expression):
    with pytest.raises(ValueError, match="is not a JSONPath"):
        JsonPath(expression)

"""Strategies for what people put in cases, rich in what a reader might mistake for syntax."""

from hypothesis import strategies as st

_PIECES = [
    *" \n\t,;|:#&*!-_?[]{}'\"\\%@`\xa0\u2028é😀",
    *["1", "0x", "1_0", "1.10", "0b1", "<<", "true", "null", ": ", " !a", "&a", "*a", "- ", "---", "\\ud835", "a"],
]
texts = st.lists(st.sampled_from(_PIECES), max_size=8).map("".join)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)

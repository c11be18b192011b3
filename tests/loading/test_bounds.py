"""How a value that is out of range is explained."""

from tests.helpers.checks import checked, run_suite


def test_a_tiny_bound_is_written_with_an_exponent(project):
    refused = run_suite(project, [checked("x", {"contains": "x"})], gate={"baseline": {"alpha": 0}})
    assert "greater than or equal to 1e-300" in " ".join(refused.err.split())

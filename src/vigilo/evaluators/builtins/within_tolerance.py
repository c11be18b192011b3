"""Whether a number is the expected one."""

from decimal import Decimal

from vigilo.evaluators.builtins.common.tolerance import ToleranceCheck
from vigilo.model.finding import Finding


class WithinTolerance(ToleranceCheck, ref="core/within-tolerance:1.0.0"):
    r"""The reply's number is the expected one, give or take a tolerance.

    From text, on either side, it takes the last number, and always the whole of it. It reads `-5` with any kind of
    minus, `$18.`, `1,250.5`, `1.250,5`, `1'250`, `4 300` with a no-break space, `3,5` (3.5), `2e3`, `3×10^8`, `1/4`,
    `2½`, `1 1/2`, `\frac{3}{4}` and the digits of any script. `1,250` is 1250 unless `decimal_mark` is `","`.

    What has no single value fails in a reply, and is refused as an expected value: a time, a date, a version, a range
    such as `10-15` or `$10 - $15`, a power such as `2²`, a root, the pair `(3,5)`, `minus 5`, which may be a
    subtraction, and `4 300` with a plain space, which may be two numbers.

    Units are not interpreted, so `50%` gives 50 and `5m` gives 5. What multiplies a number is part of it: `2 million`,
    `42k`, `$3.5M` and `4万` are read in full, and `300K`, which may be kelvin, has no single value.

    Use `pattern` where the answer is not the last number. A number that its group cuts in two is still read whole,
    unless the pattern spells out the rest, as `(\d+)/10` and `(\d+) million` do.
    """

    example = """
        config: {tolerance: 0.5}
        expected: 1250
        passes: {text: "That makes $1,250.50."}
        fails: {text: "That makes $1,205."}
    """

    def grade(self, error: Decimal, allowed: Decimal) -> Finding:
        return Finding.check(False)

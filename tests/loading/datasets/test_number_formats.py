"""What a spreadsheet shows for a value under a number format."""

from contextlib import suppress
from datetime import datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.utils.datetime import WINDOWS_EPOCH, to_excel

from vigilo.loading.datasets.number_formats import FormatError, shown_number, shown_text

ACCOUNTING = r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)'
TELEPHONE = r"[<=9999999]###\-####;\(###\)\ ###\-####"


def shown(value, code):
    return shown_number(value, code, WINDOWS_EPOCH)


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (-100.0, "General", "-100"),
        (4915112345678, "General", "4915112345678"),
        (1.5e20, "General", "1.5E+20"),
        (7, "@", "7"),
        (2.675, "0.00", "2.68"),
        (-2.5, "0", "-3"),
        (-0.001, "0.00", "0.00"),
        (0.5, "#.##", ".5"),
        (12.5, ".00", "12.50"),
        (0.1234, "0.0%", "12.3%"),
        (999999.5, "#,##0", "1,000,000"),
        (5, "0,000", "0,005"),
        (1234567, '0.0,,"M"', "1.2M"),
        (12345678, "000-00-0000", "012-34-5678"),
        (5551234, TELEPHONE, "555-1234"),
        (2125551234, TELEPHONE, "(212) 555-1234"),
        (-5, '"$"0', "-$5"),
        (-1234.5, r"#,##0.00\ [$€-40C];[Red]\-#,##0.00\ [$€-40C]", "-1,234.50 €"),
        (1234.5, ACCOUNTING, "$1,234.50"),
        (-1234.5, ACCOUNTING, "$(1,234.50)"),
        (0, ACCOUNTING, "$-"),
        (0, '"yes";"yes";"no"', "no"),
        (99960, "0.00E+00", "1.00E+05"),
        (0.00012, "0.0E+0", "1.2E-4"),
        (45293, "dd.mm.yy;@", "02.01.24"),
        (45293, r"[$-409]dddd\,\ mmm\ d\,\ yyyy", "Tuesday, Jan 2, 2024"),
        (45293.51, "m/d h:mm AM/PM", "1/2 12:14 PM"),
        (61.25 / 86400, "mm:ss.00", "01:01.25"),
        (1.5, "[mm]:ss", "2160:00"),
    ],
)
def test_numbers(value, code, text):
    assert shown(value, code) == text


@pytest.mark.parametrize(
    ("value", "code", "said"),
    [
        (4111111111111110, "General", "15 digits"),
        (0.5, "# ?/8", "cannot show"),
        (12345, "##0.0E+0", "cannot show"),
        (5, "[DBNum1]0", "cannot show"),
        (-5, TELEPHONE, "cannot show"),
        (0, "0;-0;;@", "hides"),
        (45293, "[$-F800]dddd", "regional"),
        (45293, "[$-407]d. mmmm", "other than English"),
        (45293, "[$-107041E]d/m/yyyy", "cannot show"),
        (60, "yyyy-mm-dd", "March 1900"),
        (-1, "h:mm", "cannot show"),
    ],
)
def test_what_cannot_be_shown_faithfully_is_refused(value, code, said):
    with pytest.raises(FormatError, match=said):
        shown(value, code)


def test_text():
    assert [shown_text("a", code) for code in ("General", "0.0", ACCOUNTING, '"No. "@')] == ["a", "a", "a", "No. a"]
    with pytest.raises(FormatError, match="hides"):
        shown_text("a", ";;;")


@given(st.decimals(-(10**9), 10**9, places=2))
def test_amounts_agree_with_python(amount):
    assert shown(float(amount), "#,##0.00") == f"{amount + 0:,.2f}"
    assert Decimal(shown(float(amount), "General")) == amount


@given(st.datetimes(datetime(1900, 3, 1), datetime(2200, 1, 1)).map(lambda moment: moment.replace(microsecond=0)))
def test_moments_agree_with_python(moment):
    code = "ddd dd mmmm yyyy-mm hh:mm:ss AM/PM"
    assert shown(to_excel(moment), code) == moment.strftime("%a %d %B %Y-%m %I:%M:%S %p")


@given(
    st.floats(),
    st.lists(st.sampled_from([*'0#?.,%;@"\\_*/[]ymdhs E', "E+0", "[h]", "[>1]", "General", "AM/PM"]), max_size=8),
)
def test_any_format_gives_text_or_is_refused(value, parts):
    with suppress(FormatError):
        assert shown(value, "".join(parts)).strip()

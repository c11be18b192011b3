"""A number equals itself however it is written, and never equals a part of itself."""

import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evaluators.harness import FAILED, PASSED, finding, outcome


def results(text, number, **config):
    body = {"text": f"It is {text} in all."}
    return {outcome("within-tolerance", body, number, **config), outcome("contains", body, values=[number], **config)}


def parts(text):
    return {int(digits) for digits in re.findall(r"\d+", text)}


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("12,5 kg", 12.5),
        ("19,50 €", 19.5),
        ("3,5", 3.5),
        ("0,250", 0.25),
        ("1,250", 1250),
        ("1.250", 1.25),
        ("1.250,50", 1250.5),
        ("1'250", 1250),
        ("1’250.50", 1250.5),
        ("12,34,567", 1234567),
        ("1_000", 1000),
        ("4\u00a0300 euros", 4300),
        ("4\u202f300,25", 4300.25),
        ("1\u200b250", 1250),
        (r"1,\!250", 1250),
        (r"1\,250", 1250),
        ("3{,}5", 3.5),
        ("３．５", 3.5),
        ("１，２５０", 1250),
        ("٣٫٥", 3.5),
        ("١٬٢٥٠", 1250),
        ("1/4", 0.25),
        ("1 / 4", 0.25),
        ("1⁄4", 0.25),
        ("-3/4", -0.75),
        ("½", 0.5),
        ("2½", 2.5),
        ("2 ½", 2.5),
        ("-1 1/2", -1.5),
        (r"\frac{3}{4}", 0.75),
        (r"$\dfrac{-3}{4}$", -0.75),
        (r"\boxed{-\tfrac34}", -0.75),
        (r"2\frac{1}{2}", 2.5),
        ("10^3", 1000),
        ("3×10^8", 3e8),
        ("3 × 10⁸", 3e8),
        (r"1.5 \times 10^{-3}", 0.0015),
        ("2e−3", 0.002),
        ("10⁻³", 0.001),
        ("1,000¼", 1000.25),
        ("1\u00a01/2", 1.5),
        ("− 5", -5),
        ("x = - 5", -5),
        ("-**5**", -5),
        ("-₩500", -500),
        *((text, -5) for text in (r"\boxed{-\$5}", "-US$5", "-CA$5.00", "-R$ 5,00", "-€ 5,00", "-CHF 5.00")),
        ("-\u200e8", -8),
        *((text, 42_000) for text in ("42k", "$42K", "42k€", "42 thousand", "42 тыс.", "4.2万")),
        *((text, 42e6) for text in ("42 million", "42 Millionen", "£42m", "$42 M", "**42** million", "42-million")),
        (r"42\text{ million}", 42e6),
        ("-$1.5bn", -1.5e9),
        ("2 hundred thousand", 200_000),
        ("$5k/month", 5000),
        *((text, 5000) for text in ("5千元", "5천원", "a 5-thousand-dollar fee", "$5 thousand-dollar fees")),
        ("5万米", 50_000),
        ("$401k", 401_000),
        *((f"{minus}8", -8) for minus in "−‐‑‒–—﹣－➖"),
    ],
)
def test_a_number_is_read_whole_on_either_side(text, number):
    assert results(text, number) == {PASSED}
    assert outcome("within-tolerance", {"text": str(number)}, text) == PASSED
    assert outcome("contains", {"text": text}, values=[number], mode="none") == FAILED
    for part in parts(text) - {number}:
        assert results(text, part) == {FAILED}


@pytest.mark.parametrize(
    "text",
    [
        *("4 300 euros", "12:30", "12h30", "2024-05-20", "5/20/2024", "05/20", "1.2.3", "192.168.100.200", "5'11"),
        *(
            "10-5",
            "10–15",
            "$10-$15",
            "10%-15%",
            "2²",
            "10²",
            "2^10",
            "2 ^ 3",
            "2**10",
            "2^{n+1}",
            "1/0",
            "(3,5)",
            "[3,5]",
        ),
        *("1 million 500", "1 million 500 thousand", "1 million and 500 thousand", "1 million, 500 thousand"),
        *("3万5000", "1e99999", "√2", "2π", "π/4", "x/4", r"3\sqrt{2}", r"\frac{\sqrt{3}}{2}", r"\frac{x}{4}"),
    ],
)
def test_what_has_no_single_value_equals_none_of_its_parts(text):
    for part in parts(text) | {3.5, 4300}:
        assert results(text, part) == {FAILED}
    assert "two ways" in finding("within-tolerance", {"text": text}, 1).reason


@pytest.mark.parametrize(
    ("text", "bare", "multiplied"),
    [
        *((text, 42, 42e3) for text in ("42K", "42 k", "a 42K screen", "42千牛")),
        *((text, 42, 42e6) for text in ("42M", "42 M€", "42 mn", "$42 M/year", "a 42 million-dollar deal")),
        ("300K", 300, 300e3),
        ("42B", 42, 42e9),
        ("221B Baker Street", 221, 221e9),
        ("your 401k", 401, 401e3),
        ("a $20 T shirt", 20, 20e12),
    ],
)
def test_a_numeral_that_may_be_multiplied_has_no_single_value_but_is_found_as_written(text, bare, multiplied):
    assert "two ways" in finding("within-tolerance", {"text": text}, bare).reason
    assert results(text, multiplied) == {FAILED}
    assert outcome("contains", {"text": text}, values=[bare]) == PASSED
    for number in (bare, multiplied):
        assert outcome("contains", {"text": text}, values=[number], mode="none") == FAILED


@pytest.mark.parametrize(
    "text",
    [
        *("10 – 15 days", "$10 - $15", r"\$10-\$15", "10°C-15°C", "10€-15€", "10 km - 15 km"),
        *("minus 15 degrees", "Negative 15", "minus $15"),
    ],
)
def test_what_may_be_a_range_or_negative_has_no_single_value_but_is_found_as_written(text):
    assert "two ways" in finding("within-tolerance", {"text": text}, 15).reason
    assert results(text, -15) == {FAILED}
    assert outcome("contains", {"text": text}, values=[15]) == PASSED


@pytest.mark.parametrize("link", [" ", ", ", " and ", ", and "])
def test_no_part_of_a_number_in_several_magnitudes_counts(link):
    text = f"1 million{link}500 thousand"
    for part in (1e6, 500e3):
        assert results(text, part) == {FAILED}
        assert outcome("contains", {"text": text}, values=[part], mode="none") == FAILED


def test_a_number_after_another_with_a_magnitude_may_be_its_own():
    assert results("between 1 million and 2 million", 2e6) == results("$5 million, 20% up", 20) == {PASSED}
    assert outcome("contains", "Seats 12B and 14B, 12B 15C", values=[12, 14, 15]) == PASSED
    assert outcome("within-tolerance", "2 thousand and 5", 5) == FAILED


def test_a_fraction_without_an_end_is_neither_of_its_parts():
    assert results("1/6", 6) == results("1/6", 1) == {FAILED}
    assert outcome("within-tolerance", "1/6", r"\frac{1}{6}") == PASSED
    assert outcome("within-tolerance", "1/6", 0.1667, tolerance=0.001) == PASSED


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("25 m^2", 25),
        ("25 m²", 25),
        *((text, 25) for text in ("Q3 - 25", "Order 12 - $25.00", "-ETA 25 days")),
        *((text, 25) for text in (r"\( \boxed{25} \, \text{cm}^2 \)", r"25\ \mathrm{m}^{3}", r"25 \text{m/s}^2")),
        *((text, 25) for text in ("10 - 5 + 20 = 25", "3 apples - 25 dollars", "Total - 25", "\n- 10\n- 25")),
        (r"90^\circ", 90),
        ("in 2023 300", 300),
        ("1,2,3", 3),
        ("COVID-19", 19),
        ("“cats”—5", 5),
        ("$5/hour", 5),
        *((text, 5) for text in ("5m", "5km", "5MB", "5 K", "$5 m$", "$5 more", "$5 t-shirts", "5 M&Ms", "5千克")),
        *((text, 5) for text in ("5 millionaires", "5 thousandths", "5 k-means runs", "1 million, or 5")),
        *((text, 5) for text in ("5 mN", "5 MN", "$5 m/s$", r"$5 m \cdot s$", "$5 M&Ms", "$5 b/c of tax", "5千伏")),
        *((text, 5) for text in ("$5 T&C apply", "5 hundred-dollar bills", "5 billion-dollar firms", "5만큼")),
        ("**5**", 5),
        ("\n- 5", 5),
        ("9 − 5", 5),
        (r"42 by \frac{a}{b}", 42),
    ],
)
def test_what_only_stands_beside_a_number_is_no_part_of_it(text, number):
    assert results(text, number) == {PASSED}


@pytest.mark.parametrize(
    ("text", "number", "other"), [("1,250", 1.25, 1250), ("1.250", 1250, 1.25), ("1.250.000", 1250000, 1.25)]
)
def test_the_decimal_mark_settles_what_can_be_read_in_two_ways(text, number, other):
    assert results(text, number, decimal_mark=",") == {PASSED}
    assert results(text, other, decimal_mark=",") == {FAILED}
    assert outcome("absolute-error", {"text": text}, number, max_error=1, decimal_mark=",") == PASSED


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("4 300", 4300),
        ("4 300", 300),
        ("1,250", 1.25),
        ("1.250", 1250),
        ("1,250-1,300", 1300),
        ("１２：３０", 30),
        ("42K", 42),
        ("42K", 42_000),
    ],
)
def test_any_reading_of_a_forbidden_number_fails(text, number):
    assert outcome("contains", {"text": text}, values=[number], mode="none") == FAILED


def test_a_forbidden_number_is_not_pieced_together():
    assert outcome("contains", "1.2, or 1 2", values=[12], mode="none") == PASSED


@pytest.mark.parametrize("path", ["$.actual.text", "$.actual.structured"])
def test_the_commas_of_json_are_no_decimal_marks(path):
    body = {"text": '{"ids":[3,5,250]}'}
    assert outcome("contains", body, values=[3, 5, 250], actual_path=path) == PASSED
    assert outcome("contains", body, values=[3.5, 5250], mode="any", actual_path=path) == FAILED


def test_contains_says_why_digits_that_are_there_do_not_count():
    assert "part of another" in finding("contains", "19,50 €", values=[50]).evidence["detail"]


@pytest.mark.parametrize(
    ("pattern", "text", "number", "part"),
    [
        (r"is (\d+)", "It is 12,5 kg", 12.5, 12),
        (r"is (\d+)\.", "It is 12.5.", 12.5, 12),
        (r"is (\d+).*", "It is 12.5", 12.5, 12),
        (r"is.*(\d+)", "It is 125", 125, 5),
        (r"is[a-z ]*.(\d+)", "It is -8", -8, 8),
        (r"(\d+) kg", "It’s… 1,250 kg", 1250, 250),
        (r"\d+", "1/4", 0.25, 4),
        (r"(\d+)/10", "Score: 7/10", 7, 0.7),
        (r"(\d+)\s*/\s*10", "Score: 7 / 10", 7, 0.7),
        (r"\d+:(\d+)", "At 12:30", 30, 12),
        (r"is (\d+)", "It is 42 million", 42e6, 42),
        (r"(\d+) million", "It is 42 million", 42, 42e6),
        (r"(\d+)K", "At 300K", 300, 300_000),
    ],
)
def test_a_pattern_takes_a_part_of_a_number_only_by_spelling_out_the_rest(pattern, text, number, part):
    assert outcome("within-tolerance", text, number, pattern=pattern) == PASSED
    assert outcome("within-tolerance", text, part, pattern=pattern) == FAILED


@st.composite
def written_numbers(draw):
    whole, decimals = draw(st.integers(1, 10**9)), draw(st.sampled_from(["", "5", "25", "0625"]))
    group, mark = draw(
        st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), ("'", "."), ("\u00a0", ","), ("٬", "٫")])
    )
    minus, zero = draw(st.sampled_from(["", *"-−‑－"])), ord(draw(st.sampled_from("0０٠०๐")))
    tail = decimals and mark + decimals
    if decimals == "25":
        tail = draw(st.sampled_from([tail, "¼", *([" 1/4", r"\frac{1}{4}"] if whole < 1000 else [])]))
    text = minus + f"{whole:,}".replace(",", group) + tail
    text = "".join(chr(zero + unicodedata.decimal(each)) if each.isdecimal() else each for each in text)
    return text, float(f"{'-' if minus else ''}{whole}.{decimals}"), "," if mark == "," else "."


@given(written_numbers())
def test_a_number_equals_itself_and_no_part_of_itself(written):
    text, number, mark = written
    assert results(text, number, decimal_mark=mark) == {PASSED}
    for part in (parts(text) | {-number, int(number)}) - {number}:
        assert results(text, part, decimal_mark=mark) == {FAILED}


@given(st.lists(st.sampled_from([*"0015.,/-−^{}() e²½$—\u00a0", "10", r"\frac", "×", "000"]), max_size=12).map("".join))
def test_no_jumble_of_digits_and_signs_is_an_error(text):
    assert results(text, 7) <= {PASSED, FAILED}
    assert outcome("contains", {"text": text}, values=[7], mode="none") in (PASSED, FAILED)

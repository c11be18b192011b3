import pytest
from hypothesis import given
from hypothesis import strategies as st

from vigilo.support.templates import Template, TemplateError

DATA = {"input": {"items": [1, "é"], "flag": True, "none": None, "pairs": {"a": 1}, "name": "__class__"}}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("plain } text\n", "plain } text\n"),
        ("{{ input.items }}", [1, "é"]),
        ("{{ input.none }}", None),
        ("{{ input.items | length + 1 }}", 3),
        ("{{ input.items }} {{ input.flag }} {{ input.none }}\n", '[1,"é"] true null\n'),
        ("{{ 'is ' ~ input.flag }}", "is true"),
        ("{{ input.pairs | tojson }}", '{"a":1}'),
        ("{{ [input.flag, 'a'] | join('; ') }}", "true; a"),
        ("{% for key, value in input.pairs.items() %}{{ key }}={{ value }}{% endfor %}", "a=1"),
        ("{{ input.absent | default('x') }}{{ 'y' if input.none }}", "x"),
        ("{% raw %}{{ a }}{% endraw %}", "{{ a }}"),
    ],
)
def test_values(source, value):
    assert Template(source).evaluate(DATA) == value


@given(st.text())
def test_text_passes_through_untouched(text):
    assert Template("<{{ input }}>").render({"input": text}) == f"<{text}>"


def test_the_names_in_use_are_known():
    assert Template("{% for a in tags %}{{ a }}{{ input.b }}{% endfor %}{{ range(2) }}").names == {"tags", "input"}


@pytest.mark.parametrize(
    "source",
    [
        "{{ input",
        "{{ input | no_such_filter }}",
        "{{ input.__class__ }}",
        "{% if false %}{{ ''['__class__'] }}{% endif %}",
        "{{ input | attr('x') }}",
        "{% include 'other' %}",
    ],
)
def test_what_cannot_be_compiled(source):
    with pytest.raises(TemplateError):
        Template(source)


@pytest.mark.parametrize(
    "source",
    [
        "{{ input.absent }}",
        "a {{ [input.absent] }}",
        "{{ input.keys }}",
        "{{ input[input.name] | default('x') }}",
        "{{ input.items.append(3) }}",
        "{{ 1 / 0 }}",
        "{{ range(10**9) }}",
    ],
)
def test_what_cannot_be_rendered(source):
    with pytest.raises(TemplateError):
        Template(source).render(DATA)
    assert DATA["input"]["items"] == [1, "é"]

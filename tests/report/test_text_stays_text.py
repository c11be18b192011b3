import json
import re
import shlex
from xml.etree import ElementTree

import pytest
from aiohttp import web

from tests.helpers.project import profile
from tests.report.rendering import GFM, tokens
from tests.report.scenario import FILES, FOOLED, PROSE, every_format

# As written, and as shown.
AWKWARD = {
    "<script>alert(1)</script>": "<script>alert(1)</script>",
    "]]>&amp;": "]]>&amp;",
    "a\x01b\0c": "a␁b␀c",
    "[/x][bold]": "[/x][bold]",
    "\x1b[31mred": "␛[31mred",
    "a|b\\|c": "a|b\\|c",
    "{{7*7}}": "{{7*7}}",
    "```\n#x": "```↵#x",
    "[a](b)@me'$(x)": "[a](b)@me'$(x)",
}
CONTROLS = re.compile("[\0-\x09\x0b-\x1f]")


@pytest.mark.parametrize(("text", "shown"), AWKWARD.items(), ids=range(len(AWKWARD)))
def test_a_case_and_its_reply_are_literal_in_every_format(project, serve, text, shown):
    rows = [{"id": f"n{text}", "input": f"i{text}", "expected": f"e{text}", "tags": [f"t{text}"]}]
    rows += [{"id": name, "input": name, "expected": name} for name in ("fine", "broken")]
    answers = {"fine": lambda: "fine", "broken": lambda: web.Response(status=500, text=f"b{text}")}
    server = serve(lambda received: answers.get(received.body["input"], lambda: f"r{text}")())
    project.write(profile(server.url, defaults={"max_attempts": 1}))
    project.save("reviews.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))
    assert project.vigilo("run", "test", *FILES).code == 3

    formats = every_format(project)
    assert not CONTROLS.search("".join(formats.values()))
    xml = ElementTree.fromstring(formats["junit"])
    read_back = {
        **formats,
        "junit": " ".join([*xml.itertext(), *(each.get("name") for each in xml.iter("testcase"))]),
        "markdown": " ".join(
            each.content for each in tokens(formats["markdown"]) if each.type in ("fence", "code_inline")
        ),
    }
    for name, output in read_back.items():
        for field in "nierb" + "t" * (name in ("summary", "markdown")):
            assert f"{field}{shown}" in output, (name, field)
    assert not re.search("<(script|a|h1)\\b", GFM.render(formats["markdown"]))

    command = re.search(r"vigilo run results .* --case .*", formats["summary"])[0]
    in_full = project.vigilo(*shlex.split(command)[1:]).out
    assert f"Case n{shown}" in in_full
    assert not CONTROLS.search(in_full)


def test_names_from_the_profile_and_command_line_are_literal_too(shop):
    name = "<b>|*x*"
    checks = [{"ref": "core/exact-label-match:1.0.0", "id": name, "dimension": name}]
    rule = {"id": name, "min_mean_score": 1, "dimension": name}
    shop.configure(checks, profile_id=name, gate={"rules": [rule]})
    assert shop.test(FOOLED, "--label", "<i>[/x]", "--set", "description=<u>`a`").code == 1

    formats = every_format(shop.project)
    assert "FAIL  <b>|*x*" in formats["summary"]
    assert "<b>|*x*" in [each.get("name") for each in ElementTree.fromstring(formats["junit"]).iter("testcase")]
    page = GFM.render(formats["markdown"])
    assert not re.search("<[biu]>|<em>x", page)
    assert "<td>mean &lt;b&gt;|*x* score 0.75" in page
    assert "<code>--set description=&lt;u&gt;`a`</code>" in page


def test_redacted_fields_say_so_and_show_nothing(shop):
    shop.configure(persistence={"mode": "summary", "persist_evaluator_evidence": False})
    shop.test({}, "--label", "main")
    shop.test(FOOLED | PROSE, "--baseline", "main")
    formats = every_format(shop.project)
    formats["case"] = shop.project.vigilo("run", "results", "latest", "--case", "faint-praise").out
    formats["compare"] = shop.project.vigilo("run", "compare", "main", "latest").out
    for name, text in formats.items():
        assert "(redacted by persistence.mode=summary)" in text, name
        assert not re.search('kettle|cold tea|positive|negative|sarcasm|ケトル|"redacted"', text), name
    assert "(redacted by persistence.persist_evaluator_evidence=false)" in formats["case"]


def test_evidence_follows_only_its_own_setting(shop):
    shop.configure(persistence={"mode": "summary"})
    out = shop.test(FOOLED, "--case", "faint-praise").out
    assert (
        "input     (redacted by persistence.mode=summary)\n      expected  negative\n      actual    positive\n" in out
    )

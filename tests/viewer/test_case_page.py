"""A case's page, in the viewer and in the HTML report."""

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.attempt.traces.spans import span, tool, traced
from tests.helpers.browser import IN_BROWSER, titles
from tests.helpers.checks import run_suite
from tests.helpers.project import EXACT_MATCH, python_evaluator
from tests.viewer.runs import CAPITALS, asks, run

pytestmark = IN_BROWSER

CHAT = {"request_format": "openai_compatible_chat_completions", "conversation": {"max_steps": 4}}


async def test_the_difference_the_findings_and_the_arithmetic(project, serve, address_of, page):
    answers = iter([web.Response(status=502, text="try again"), {"text": "It is Sydney"}])
    polite = {"ref": "core/contains:1.0.0", "dimension": "tone", "config": {"values": ["It is"]}}
    url = serve(lambda _: next(answers)).url
    run(project, url, CAPITALS[1:2], evaluators=[polite, EXACT_MATCH], defaults={"max_attempts": 2})
    await page.goto(address_of())
    await page.click("#cases [data-label=Input]")
    await expect(page.locator("h1:visible")).to_have_text("Failed australia")
    await page.reload()

    await expect(page.locator(".input")).to_contain_text("Capital of Australia?")
    await expect(page.locator(".against .expected mark")).to_have_text("Canberra")
    await expect(page.locator(".against .actual mark")).to_have_text("Sydney")
    await expect(page.locator(".findings li")).to_contain_text(["exact-match", "contains"])
    await expect(page.locator(".attempts li")).to_contain_text(["try again", "answered"])
    await expect(page.locator(".steps li")).to_have_text(
        [
            "tone = 1.00",
            "correctness = 0.00",
            "aggregate = (1.00 × 1 + 0.00 × 1) / 2 = 0.50",
            "Verdict: failed, since 0.50 is below the required 0.85.",
        ]
    )


def booking(received):
    last = received.body["messages"][-1]
    call = {"id": "1", "type": "function", "function": {"name": "book", "arguments": '{"city": "Oslo", "nights": 2}'}}
    if last["role"] == "tool":
        message = {"content": "Booked."}
    else:
        message = {"content": None, "tool_calls": [call]} if "nights" in last["content"] else {"content": "How long?"}
    return {"choices": [{"message": message}]}


async def test_a_conversation_shows_its_transcript_and_calls(project, serve, address_of, page):
    case = {
        "id": "hotel",
        "input": {"turns": ["A hotel in Oslo", "Three nights"]},
        "context": {"tool_results": [{"name": "book", "result": {"reference": "B-17"}}]},
        "expected": {"tool_calls": [{"name": "book", "arguments": {"city": "Oslo", "nights": 3}}]},
    }
    calls = {"ref": "core/tool-call-match:1.0.0", "dimension": "tools"}
    run(project, serve(booking).url, [case], evaluators=[calls], agent={"config": CHAT})
    await page.goto(address_of())
    await expect(page.locator("#cases .mono")).to_have_text(["nights: 3", "nights: 2"])
    await titles(page).click()

    events = page.locator(".transcript li")
    said = ["A hotel in Oslo", "How long?", "Three nights", '"nights":2', "B-17", "Booked."]
    await expect(events).to_contain_text(said)
    speakers = ["user", "assistant", "user", "tool call", "tool result", "assistant"]
    await expect(events.locator("> span")).to_have_text(speakers)
    await page.click(".calls summary")
    await expect(page.locator(".calls li")).to_contain_text("B-17")
    await expect(page.locator(".against mark")).to_have_text(["3", "2"])


async def test_a_flaky_case_leads_to_its_trials(project, serve, address_of, page):
    answers = iter(["Paris", "Nice", "Paris", "Tokyo", "Tokyo", "Tokyo"])
    url = serve(lambda _: {"text": next(answers)}).url
    run(project, url, [CAPITALS[0], CAPITALS[4]], "--trials", 3, "--concurrency", 1)
    await page.goto(address_of())

    await expect(page.locator("#flaky li")).to_have_text(["francepassed 2 of 3"])
    await page.click("#flaky a")
    await expect(page.locator("#cases tbody tr:visible")).to_contain_text(["trial 2", "trial 1", "trial 3"])
    await titles(page).first.click()
    await expect(page.locator("h1:visible")).to_have_text("Failed france trial 2")


async def test_a_users_evaluator_that_names_no_values_still_gets_a_diff(project, agent, address_of, page):
    project.save(
        "own.py",
        "from vigilo import Evaluator, Finding\n\n"
        "class Picky(Evaluator, ref='acme/picky:1.0.0'):\n"
        "    def evaluate(self, case, actual):\n"
        "        return [Finding.check(False, reason='no', evidence=[1, 'two']), Finding.info('a note')]\n\n"
        "class Broken(Evaluator, ref='acme/broken:1.0.0'):\n"
        "    def evaluate(self, case, actual):\n"
        "        raise ValueError('out of order')\n",
    )
    bindings = [{"ref": f"acme/{name}:1.0.0", "dimension": "quality"} for name in ("picky", "broken")]
    run(project, agent, CAPITALS[1:2], evaluators=bindings, evaluator_paths=["own.py"])
    await page.goto(address_of())
    await expect(page.locator(".notice:visible")).to_contain_text(["0 of 1 scored", "required: true"])
    await expect(page.locator(".notice:visible code")).to_have_text("required: true")
    await titles(page).click()

    await expect(page.locator(".against mark")).to_have_text(["Canberra", "Sydney"])
    await expect(page.locator(".findings li")).to_contain_text(["out of order", '[1,"two"]', "informational"])


async def test_retrieved_items_reasoning_and_a_trace_of_any_shape(project, serve, address_of, page):
    reply = {
        "text": "<think>Big city?</think>Sydney",
        "trace": ["looked it up", {"step": 2}, {"kind": "search", "payload": "capital", "took": 3}],
        "sources": [{"doc": 7, "body": "Canberra is the capital."}],
    }
    url = serve(lambda _: reply).url
    sources = {"retrieved": {"path": "$.sources[*]", "id": "$.doc", "text": "$.body"}}
    run(project, url, CAPITALS[1:2], agent={"response": sources})
    await page.goto(address_of())
    await titles(page).click()

    await expect(page.locator(".transcript li")).to_contain_text(["looked it up", '{"step":2}', '"took":3'])
    await expect(page.locator("section", has_text="Retrieved").locator("li")).to_contain_text("Canberra is the")
    await page.click("text=Reasoning")
    await expect(page.locator(".reply .prose:visible")).to_have_text(["Sydney", "Big city?"])


async def test_each_failed_comparison_has_a_diff_of_full_width(project, serve, address_of, page):
    case = {"id": "seat", "input": "Book", "expected": {"row": 12, "seat": "A", "meal": "none"}}
    url = serve(lambda _: {"row": 31, "seat": "F", "meal": "none"}).url
    run(project, url, [case], evaluators=[{"ref": "core/json-match:1.0.0", "dimension": "state"}])
    await page.goto(address_of())
    await titles(page).click()
    await expect(page.locator(".against mark")).to_have_text(["12", "31", "A", "F"])


async def test_the_state_the_simulated_user_and_the_spans(project, serve, address_of, page):
    hostile = "<img src=x>"
    agent = traced(serve, [span("agent"), tool(hostile, id="tool", at=50)])
    shop = serve(lambda _: {"orders": {hostile: "paid"}, "refunds": []})
    user = serve(lambda _: {"message": "Yes.", "done": True})
    block = agent.block | {
        "config": {"conversation": {"max_steps": 2}},
        "simulated_user": {"http": {"url": user.url}},
        "environment": {"inspect": {"url": shop.url}},
    }
    state = {"orders": {hostile: "refunded"}, "refunds": [40]}
    run_suite(project, [{"input": "Hi", "user": {"goal": "A refund"}, "checks": [{"state": state}]}], {"agent": block})
    await page.goto(address_of())
    await titles(page).click()

    cells = [f'orders["{hostile}"]', '"refunded"', '"paid"', "refunds[0]", "40", "nothing"]
    await expect(page.locator(".against .paths td")).to_have_text(cells)
    await expect(page.locator(".input")).to_contain_text("A refund")
    await expect(page.locator(".transcript li > span")).to_have_text(["user", "assistant"] * 2)
    await expect(page.locator(".timeline .name")).to_have_text(["agent", "tool"])
    first, second = [await bar.bounding_box() for bar in await page.locator(".timeline rect").all()]
    assert first["x"] + first["width"] < second["x"]
    await expect(page.locator(".case img")).to_have_count(0)


async def test_turns_are_numbered_and_only_the_wrong_call_is_marked(project, serve, address_of, page):
    booked = {"name": "book", "arguments": {"city": "Oslo", "nights": 2}}
    case = {
        "id": "hotel",
        "input": {"turns": ["A hotel in Oslo", "Two nights", "And the same nights again"]},
        "context": {"tool_results": [{"name": "book", "result": "done"}]},
        "expected": {"tool_calls": [booked]},
    }
    calls = {"ref": "core/tool-call-match:1.0.0", "dimension": "tools"}
    run(project, serve(booking).url, [case], evaluators=[calls], agent={"config": CHAT})
    await page.goto(address_of())
    await titles(page).click()

    await expect(page.locator(".transcript [data-kind=user] .turn")).to_have_text(["1", "2", "3"])
    for made in (page.locator(".transcript [data-kind=tool_call]"), page.locator(".calls li")):
        await expect(made).to_have_count(2)
        await expect(made.first).not_to_contain_text("Wrong call")
        await expect(made.last).to_contain_text("Wrong call")


async def test_text_in_hebrew_runs_from_the_right(project, agent, address_of, page):
    asked, expected, reply = "מה המחיר של iPhone היום?", "המחיר של iPhone גבוה", "אין לנו iPhone במלאי"
    run(project, agent, [asks("מחיר", asked, expected, reply)])
    await page.goto(address_of())
    for label in ("Input", "Expected", "Actual"):
        await expect(page.locator(f"#cases [data-label={label}] > span")).to_have_css("direction", "rtl")
    await titles(page).click()

    for part in (".input .prose", ".reply .prose", ".against .expected", ".against .actual"):
        await expect(page.locator(part)).to_have_css("direction", "rtl")
    await expect(page.locator(".steps")).to_have_css("direction", "ltr")


async def test_hebrew_strings_in_json_keep_their_order(project, agent, address_of, page):
    said = ["אחת <b>iPhone</b> ראשון", "שתיים שני"]
    run(project, agent, [asks("list", {"said": said}, "yes", "no")])
    await page.goto(address_of())
    await expect(page.locator("#cases [data-label=Input] bdi")).to_have_text(said)
    await titles(page).click()

    await expect(page.locator(".input bdi")).to_have_text(said)
    first, second = [await each.bounding_box() for each in await page.locator(".input bdi").all()]
    assert first["x"] + first["width"] < second["x"]


@pytest.mark.parametrize("source", ["agent", "evaluator"])
async def test_a_traceback_is_set_in_fixed_width(project, serve, agent, address_of, page, source):
    if source == "agent":
        body = 'Traceback (most recent call last):\n  File "app.py", line 3, in answer\n    1 / 0\nZeroDivisionError'
        run(project, serve(lambda _: web.Response(status=500, text=body)).url, CAPITALS[:1])
    else:
        run(
            project, agent, CAPITALS[:1], evaluators=[python_evaluator(project, "1 / 0")], evaluator_paths=["checks.py"]
        )
    await page.goto(address_of())
    await titles(page).click()

    traceback = page.locator(".case").get_by_text('.py", line')
    assert "monospace" in await traceback.evaluate("(element) => getComputedStyle(element).fontFamily")


async def test_an_errored_case_has_no_score(project, agent, address_of, page):
    broken = python_evaluator(project, "1 / 0", required=True)
    run(project, agent, CAPITALS[:1], evaluators=[EXACT_MATCH, broken], evaluator_paths=["checks.py"])
    await page.goto(address_of())
    await expect(page.locator("#cases tr.error td").last).not_to_contain_text("1.00")
    await expect(page.locator(".figures")).not_to_contain_text("1.00")
    await titles(page).click()

    await expect(page.locator("h1:visible")).to_have_text("Errored france")
    await expect(page.locator(".steps")).not_to_contain_text("aggregate = 1.00")


@pytest.mark.parametrize("is_quoted", [True, False])
async def test_summary_mode_says_exactly_what_it_kept(project, agent, address_of, page, is_quoted):
    run(project, agent, CAPITALS[1:2], persistence={"mode": "summary", "persist_evaluator_evidence": is_quoted})
    await page.goto(address_of())
    await expect(page.locator("#kept")).to_contain_text("what the evaluators quoted" if is_quoted else "were not kept")
    assert ("Sydney" in await page.content()) == is_quoted
    await titles(page).click()

    await expect(page.locator(".reply")).to_contain_text("Redacted by")
    await expect(page.locator(".reply", has_text="quoted of it was kept")).to_have_count(int(is_quoted))

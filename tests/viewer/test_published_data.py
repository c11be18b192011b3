"""Recorded answers to GSM8K and tau-bench, as a person would look through them."""

from playwright.async_api import expect

from tests.helpers.browser import IN_BROWSER, titles
from tests.helpers.data import data_records
from tests.viewer.runs import asks, run

pytestmark = IN_BROWSER


async def test_gsm8k(project, agent, address_of, page):
    records = data_records("gsm8k/solutions.jsonl")[:60]
    listed = [
        asks(f"q{number}", each["question"], each["answer"], each["175b_finetuning"]["solution"])
        for number, each in enumerate(records)
    ]
    run(project, agent, listed, evaluators=[{"ref": "core/within-tolerance:1.0.0", "dimension": "correctness"}])
    await page.goto(address_of())

    by_label = sorted(range(60), key=lambda number: records[number]["175b_finetuning"]["is_correct"])
    await expect(titles(page)).to_have_text([f"q{number}" for number in by_label])
    await expect(page.locator("#cases tbody tr").first.locator(".mono")).to_have_text(["18", "4"])
    await expect(page.locator("#cases tbody tr").nth(9)).to_be_in_viewport(ratio=1)


async def test_tau_bench(project, serve, address_of, page):
    records = [each for each in data_records("tau-bench/airline-gpt-4o.jsonl") if each["trial"] == 0]
    calls = {each["instruction"]: each["tool_calls"] for each in records}
    listed = [
        {
            "id": f"t{each['task_id']}",
            "input": each["instruction"],
            "expected": {"tool_calls": each["expected_tool_calls"]},
        }
        for each in records
    ]
    binding = {"ref": "core/tool-call-match:1.0.0", "dimension": "tools", "config": {"tools": ["book_reservation"]}}
    run(
        project, serve(lambda received: {"tool_calls": calls[received.body["input"]]}).url, listed, evaluators=[binding]
    )
    await page.goto(address_of())

    await expect(page.locator("#cases tbody tr").first.locator(".mono")).to_have_text(
        ["nonfree_baggages: 0", "nonfree_baggages: 1"]
    )
    await titles(page).first.click()
    await expect(page.locator(".against:visible .changed").first).to_be_in_viewport()
    await expect(page.locator(".calls:visible li")).to_have_count(len(records[0]["tool_calls"]))

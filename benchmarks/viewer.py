"""How long each page of the viewer takes on a large run, and how large the HTML report gets.

    python -m benchmarks.viewer [--cases 100000] [--database-url URL]

It makes two runs of word problems against a mock on loopback, unless the store has them from last time.
"""

import argparse
import asyncio
import html
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path

import psutil
from aiohttp import web

import vigilo

PAGE_LIMIT_MS = 300
FILE_LIMIT_MB = 10
REPEATS = 5
WORDS = ("apples", "boxes", "each", "costs", "dollars", "then", "she", "buys", "twice", "as", "many", "hours", "left")


def prose(number: int, words: int) -> str:
    return " ".join(random.Random(number).choices(WORDS, k=words))


def write_dataset(path: Path, count: int) -> None:
    with path.open("w", encoding="utf-8") as out:
        for number in range(count):
            tags = [f"topic-{number % 20}", *(["rare"] if number == count - 1 else [])]
            question = f"Problem {number}: {prose(number, 45)}?"
            out.write(json.dumps({"id": f"case-{number}", "input": question, "expected": number, "tags": tags}) + "\n")


async def answer(request: web.Request) -> web.Response:
    """Wrong one time in ten, on other cases for each model."""
    body = await request.json()
    number = int(body["messages"][-1]["content"].split()[1].rstrip(":"))
    is_wrong = random.Random(f"{body['model']}{number}").random() < 0.1
    message = {"role": "assistant", "content": f"{prose(-number, 55)}. The answer is {number + is_wrong}"}
    return web.json_response(
        {"choices": [{"message": message}], "usage": {"prompt_tokens": 60, "completion_tokens": 70}}
    )


async def make_runs(folder: Path, count: int, database_url: str) -> None:
    write_dataset(dataset := folder / "problems.jsonl", count)
    app = web.Application()
    app.router.add_post("/", answer)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    agent = {
        "provider": "local",
        "name": "mock",
        "http": {"url": f"http://127.0.0.1:{runner.addresses[0][1]}/"},
        "config": {"request_format": "openai_compatible_chat_completions"},
    }
    binding = {"ref": "core/within-tolerance:1.0.0", "dimension": "correctness"}
    group = {"id": "all", "applies_to": {"task_type": "math"}, "evaluators": [binding]}
    profile = {"profile_id": "bench", "profile_version": "1", "case_groups": [group]}
    for label, baseline in ((f"before-{count}", None), (f"after-{count}", f"before-{count}")):
        whole = {**profile, "agent": {**agent, "model": label}}
        await vigilo.run_test_async(
            whole, dataset, label=label, baseline=baseline, concurrency=64, database_url=database_url
        )
    await runner.cleanup()


class Browser:
    def __init__(self, viewer: subprocess.Popen[str]) -> None:
        assert viewer.stdout
        self.connection = HTTPConnection(viewer.stdout.readline().split("/")[2])
        self.server = psutil.Process(viewer.pid)

    def get(self, path: str) -> tuple[str, float]:
        began = time.perf_counter()
        self.connection.request("GET", path)
        response = self.connection.getresponse()
        page = response.read().decode()
        assert response.status == 200, (path, response.status)
        return page, 1000 * (time.perf_counter() - began)

    def open(self, path: str) -> list[float]:
        """The time of each request that the page's script would make before the page is whole."""
        times, rows = [], 0
        while True:
            page, elapsed = self.get(path)
            times.append(elapsed)
            rows += page.count('class="opens"')
            if rows < 100 and (searching := re.search('data-searching="([^"]+)"', page)):
                path = html.unescape(searching[1])
            elif 'role="status">Pairing' in page:
                time.sleep(0.3)
            else:
                return times

    def measure(self, name: str, path: str, repeats: int = REPEATS) -> float:
        began, cpu_before = time.perf_counter(), sum(self.server.cpu_times()[:2])
        visits = [self.open(path) for _ in range(repeats)]
        whole = 1000 * (time.perf_counter() - began) / repeats
        cpu = 1000 * (sum(self.server.cpu_times()[:2]) - cpu_before) / repeats
        slowest = statistics.median(max(times) for times in visits)
        print(f"| {name} | {slowest:.0f} | {statistics.median(map(len, visits)):.0f} | {whole:.0f} | {cpu:.0f} |")
        return slowest


def measure_pages(command: list[str], store: list[str], count: int) -> float:
    run = f"/runs/after-{count}"
    pages = {
        "Runs": "/",
        "A run": run,
        "Its last page": f"{run}?after=passed-{count - 200}",
        "A common tag": f"{run}?tag=topic-7",
        "A tag of one case": f"{run}?tag=rare",
        "A common word": f"{run}?search=apples",
        "Text in one case": f"{run}?search=problem+{count - 1}%3A",
        "A case": f"{run}/cases/{count // 2}",
        "A case, from that search": f"{run}/cases/{count - 1}?search=problem+{count - 1}%3A",
    }
    print("| Page | Slowest answer, ms | Answers | Until whole, ms | Viewer's CPU, ms |\n|---|---|---|---|---|")
    with subprocess.Popen([*command, "view", "--port", "0", *store], stdout=subprocess.PIPE, text=True) as viewer:
        try:
            browser = Browser(viewer)
            times = [browser.measure(name, path) for name, path in pages.items()]
            times.append(browser.measure("Two runs, the first time", f"/compare?run=after-{count}", repeats=1))
            times.append(browser.measure("Two runs, again", f"/compare?run=after-{count}&page=50"))
        finally:
            viewer.terminate()
    return max(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--database-url")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        database_url = options.database_url or f"sqlite:///{folder}/vigilo.db"
        command, store = [sys.executable, "-m", "vigilo"], ["--database-url", database_url]
        subprocess.run([*command, "setup", *store], check=True, capture_output=True)
        try:
            vigilo.open_run(f"after-{options.cases}", database_url=database_url)
        except vigilo.InputError:
            asyncio.run(make_runs(Path(folder), options.cases, database_url))
        slowest = measure_pages(command, store, options.cases)

        report, began = Path(folder, "report.html"), time.perf_counter()
        writing = [*command, "run", "report", f"after-{options.cases}", "--html", str(report), *store]
        subprocess.run(writing, check=True, capture_output=True)
        megabytes = report.stat().st_size / 1e6
        kept = report.read_text(encoding="utf-8").count('id="case-')
        print(f"\nThe HTML report: {megabytes:.1f} MB, {kept:,} cases, written in {time.perf_counter() - began:.1f} s")
    return int(slowest >= PAGE_LIMIT_MS or megabytes >= FILE_LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())

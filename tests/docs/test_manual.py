"""The pages that cover the whole product: examples run, tables are whole, and links lead somewhere."""

import json
import os
import re
import subprocess
import sys
import sysconfig

import pytest
from markdown_it import MarkdownIt
from sqlalchemy import text

from tests.docs import command_reference
from tests.evaluators.judging import says
from tests.helpers.data import ROOT
from tests.helpers.docs import blocks
from tests.helpers.project import cases, profile
from vigilo.api import Options
from vigilo.store.engine import tables
from vigilo.store.engine.database import Store

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("example/**/*.md")]


def named_in(page):
    return set(re.findall(r"`([^`\n]+)`", (ROOT / page).read_text(encoding="utf-8")))


def run_in(project, *command):
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "VIGILO_DATABASE_URL": project.database_url}
    done = subprocess.run(command, cwd=project.folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_readmes_project_passes_and_fails_as_shown_once_it_is_broken(project):
    install, *commands = blocks("README.md", "sh")[0].splitlines()
    assert install.startswith("pip install ")
    assert "PASSED  3 of 3" in run_in(project, "sh", "-ec", "\n".join(commands))

    for source in (*blocks("README.md", "python"), *blocks("README.md", "yaml")):
        project.save(source.splitlines()[0].removeprefix("# "), source)
    assert "PASSED  2 of 2" in run_in(project, "sh", "-ec", commands[-1])

    project.save("agent.py", blocks("README.md", "python")[0].replace("[-1]", "[-2]"))
    broken = project.vigilo("run", "test")
    assert (broken.code, blocks("README.md", "text")[0] in broken.out) == (1, True)


def test_the_tutorial(project, serve):
    page, judge = "docs/tutorial.md", serve(lambda _: says("pass"))
    start, with_baseline, in_ci = blocks(page, "sh")
    failing_case, judge_block, judged_case, gate = blocks(page, "yaml")

    def add(name, text):
        project.save(name, (project.folder / name).read_text() + text)

    assert "PASSED  3 of 3" in run_in(project, "sh", "-ec", start)
    add("dataset.yaml", failing_case)
    failed, faulty_agent = project.vigilo("run", "test"), (project.folder / "agent.py").read_text()
    assert (failed.code, blocks(page, "text")[0] in failed.out) == (1, True)
    project.save("agent.py", faulty_agent.replace('if "refund" in message.lower():\n', blocks(page, "python")[0]))

    add("profile.yaml", re.sub(r'http://[^"]+', judge.url, judge_block) + gate)
    add("dataset.yaml", judged_case)
    assert run_in(project, "sh", "-ec", with_baseline + in_ci).count("PASSED  5 of 5") == 3
    assert len(judge.received) == 3
    assert (project.folder / "reports" / "junit.xml").exists()

    project.save("agent.py", faulty_agent)
    gate_results = project.vigilo("run", "test", "--baseline", "baseline.jsonl", "--json").json["gate"]
    assert [rule["id"] for rule in gate_results if not rule["passed"]] == ["baseline"]


def test_the_python_examples_run(project):
    project.vigilo("init", "--python")
    for name, source in zip(("test_release.py", "script.py"), blocks("docs/python.md", "python")[:2], strict=True):
        project.save(name, source)

    assert "1 passed" in run_in(project, sys.executable, "-m", "pytest", "test_release.py")
    assert "The compared cases match the baseline" in run_in(project, sys.executable, "script.py")
    assert Options.__annotations__.keys() <= named_in("docs/python.md")


def test_the_json_page_names_every_field_and_shows_a_real_error(project, serve):
    project.write(profile(serve(lambda _: "wrong").url), cases(1))
    run, [execution] = project.test("--json").json, project.executions()
    del execution["type"]
    records = (
        run,
        run["summary"],
        run["gate"][0],
        execution,
        execution["attempts"][0],
        *execution["evaluator_results"],
    )
    assert {name for record in records for name in record} <= named_in("docs/json.md")

    lines = ["profile_id: a", "profile_verson: 1", *blocks("docs/profile.md", "yaml")[0].splitlines()[1:]]
    project.save("profile.yaml", "\n".join(lines))
    project.write(listed=[])
    outcome = project.vigilo(
        "run", "validate", "--profile-file", "profile.yaml", "--dataset-file", "dataset.json", "--json"
    )
    assert outcome.json == json.loads(blocks("docs/json.md", "json")[0])


def test_the_storage_pages_query_runs_and_it_names_every_table(project, serve, database_url):
    project.write(profile(serve(lambda _: "wrong").url), cases(3))
    project.test("--label", "nightly")

    with Store(database_url) as store, store.reading() as db:
        assert [row.executions for row in db.execute(text(blocks("docs/storage.md", "sql")[0]))] == [3]
    assert tables.metadata.tables.keys() <= named_in("docs/storage.md")


def test_the_command_reference_is_current():
    assert command_reference.PAGE.read_text(encoding="utf-8") == command_reference.page()


def test_the_architecture_page_names_files_that_exist():
    paths = [
        name for name in named_in("docs/architecture.md") if re.fullmatch(r"\w+/([\w/]+(/|\.py|\.txt))?|api\.py", name)
    ]

    assert len(paths) > 10
    assert [name for name in paths if not any((base / name).exists() for base in (ROOT, ROOT / "src/vigilo"))] == []


def anchors(page):
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    rendered = MarkdownIt().enable("table").render(page.read_text(encoding="utf-8"))
    broken = []
    for link in re.findall(r'<(?:a href|img src)="((?!https?:)[^"]+)"', rendered):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readmes_index_has_every_page():
    index = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Manual")[2]

    assert set(re.findall(r"\(docs/([\w-]+\.md)\)", index)) == {page.name for page in ROOT.glob("docs/*.md")}

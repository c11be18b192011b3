import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.report.scenario import CRASH, FOOLED, view_of
from vigilo.model.errors import RunError
from vigilo.report import formats
from vigilo.report.files import write_reports


@pytest.mark.parametrize(("answers", "code"), [({}, 0), (FOOLED, 1), (CRASH, 3)])
def test_reports_are_written_whatever_the_gate_into_new_folders(shop, answers, code):
    outcome = shop.test(answers, "--junit", "out/a/j.xml", "--markdown", "out/a/m.md", "--html", "out/a/h.html")
    assert outcome.code == code, outcome.err
    assert sorted(os.listdir(shop.project.folder / "out" / "a")) == ["h.html", "j.xml", "m.md"]


def test_a_report_that_cannot_be_written_is_exit_3_and_costs_no_other(shop):
    outcome = shop.test({}, "--junit", "profile.json/j.xml", "--markdown", "m.md", "--html", ".")
    assert outcome.code == 3
    assert "JUnit report was not written to profile.json/j.xml: a part of that path is a file" in outcome.err
    assert "HTML report was not written to .: is a directory" in outcome.err
    assert "PASSED" in (shop.project.folder / "m.md").read_text()


def test_a_failure_halfway_leaves_neither_half_a_report_nor_an_earlier_pass(shop, tmp_path):
    path = tmp_path / "out" / "j.xml"
    shop.test({}, "--junit", path)
    earlier = path.read_text()

    class FailingStore:
        def reviewed(self):
            return view.executions.reviewed()

        def scan(self):
            yield from view.executions.at([0, 1]).values()
            assert path.read_text() == earlier
            raise RunError("the store went away")

    with view_of(shop.project) as view, pytest.raises(RunError, match=r"j\.xml: the store went away"):
        write_reports(replace(view, executions=FailingStore()), junit=path)
    assert os.listdir(path.parent) == []


def test_a_pipe_and_a_link_are_written_through(shop, tmp_path):
    pipe, link, target = (tmp_path / name for name in ("pipe", "link.xml", "target.xml"))
    os.mkfifo(pipe)
    link.symlink_to(target)
    with ThreadPoolExecutor() as pool:
        read = pool.submit(pipe.read_text)
        shop.test({}, "--markdown", pipe, "--junit", link)
    assert "PASSED" in read.result()
    assert pipe.is_fifo()
    assert link.is_symlink()
    assert target.read_text().endswith("</testsuites>\n")


def test_an_export_gives_the_same_junit_as_its_store(shop):
    shop.test(FOOLED | CRASH, "--junit", "stored.xml")
    shop.project.export("run.jsonl")
    shop.project.vigilo("run", "report", "run.jsonl", "--junit", "exported.xml")
    assert (shop.project.folder / "exported.xml").read_text() == (shop.project.folder / "stored.xml").read_text()


def test_one_report_does_not_replace_another(shop):
    outcome = shop.test({}, "--junit", "report", "--html", "./report")
    assert outcome.code == 3
    assert "the JUnit report is there" in " ".join(outcome.err.split())
    assert (shop.project.folder / "report").read_text().startswith("<?xml")


def test_a_format_is_one_module(shop, tmp_path, monkeypatch):
    (tmp_path / "toy.py").write_text("TITLE = 'Toy'\ndef write(view, out): out.write(view.document.gate_status)")
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    shop.test({})
    with view_of(shop.project) as view:
        write_reports(view, toy=tmp_path / "toy.txt")
    assert (tmp_path / "toy.txt").read_text() == "pass"

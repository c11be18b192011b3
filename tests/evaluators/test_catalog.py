"""Where evaluators come from, and what is said when they cannot be had."""

import subprocess
import sys

import pytest

from tests.evaluators.harness import bind, config_problem
from tests.evaluators.users import REF, answers, catalog_of, source
from vigilo.evaluators.catalog import Catalog, builtin_entries
from vigilo.evaluators.python.discovery import Discovery, Inspector
from vigilo.model.errors import InputError


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def users_refs(catalog):
    return sorted(ref for ref in catalog.entries() if not ref.startswith("core/"))


@pytest.mark.parametrize(
    "ref", ["core/exact-mtach:1.0.0", "core/exact-match:2.0.0", "acme/exact-match", "x/Exact-Match@1"]
)
def test_an_unknown_ref_suggests_the_nearest(ref):
    problem = config_problem(ref, {})
    assert (problem.path, problem.remedy) == (("ref",), "Did you mean `core/exact-match:1.0.0`?")


@pytest.mark.parametrize("ref", builtin_entries())
def test_each_built_in_is_found_from_its_name(ref):
    assert Catalog().find(ref).describe().ref == ref


@pytest.mark.parametrize("ref", ["core/common:1.0.0", "core/exact_match:1.0.0", "core/common.base:1.0.0", "core/:1"])
def test_a_modules_name_is_no_ref(ref):
    assert "unknown evaluator" in config_problem(ref, {}).message


def test_finding_a_built_in_imports_no_other():
    script = (
        "import sys; from vigilo.evaluators.catalog import Catalog; Catalog().find('core/exact-match:1.0.0');"
        "print(*sorted({name.split('.')[3] for name in sys.modules if name.startswith('vigilo.evaluators.builtins.')}))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["common", "exact_match"]


def test_a_folder_is_searched_but_for_hidden_folders_and_environments(tmp_path):
    files = {"a.py": source(ref="acme/a:1"), "deep/b.py": "\ufeff" + source(ref="acme/b:1"), "notes.txt": "no Python"}
    files |= {".hidden/c.py": "1 / 0", "env/pyvenv.cfg": "", "env/d.py": "1 / 0"}
    catalog = Catalog([write(tmp_path, files), tmp_path / "a.py"])
    assert (catalog.problems, users_refs(catalog)) == ([], ["acme/a:1", "acme/b:1"])


def test_each_folders_files_import_their_own_neighbours(tmp_path):
    body = "return Finding.info(evidence=[helpers.NAME, NAME])"
    header = "import helpers\nfrom .helpers import NAME\n"
    files = {"one/check.py": header + source(ref="acme/other:1"), "one/helpers.py": "NAME = 'one'"}
    files |= {"two/check.py": header + source(body), "two/helpers.py": "NAME = 'two'"}
    [[found]] = answers(Catalog([write(tmp_path, files)]), "a")
    assert found.evidence == ["two", "two"]


@pytest.mark.parametrize(
    ("text", "words", "line"),
    [
        ("\ndef broken(:", "not valid Python", 2),
        ("\n\nimport no_such_module", "no_such_module", 3),
        ("import sys\nsys.exit(0)", "SystemExit", 2),
        ("import os\nos._exit(0)", "exited with code 0", None),
        (source(ref="max-words"), "namespace/name:version", 5),
        (source(ref="core/exact-match:1.0.0"), "kept for built-ins", None),
        (source() + source(), "defined twice", None),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_file_that_cannot_be_used_is_named(tmp_path, text, words, line):
    catalog = Catalog([write(tmp_path, {"bad.py": text, "good.py": source(ref="acme/good:1")})])
    [problem] = catalog.problems
    assert words in problem.message
    assert (problem.file, problem.line) == (str(tmp_path / "bad.py"), line)
    assert users_refs(catalog) == ["acme/good:1"]


def test_a_path_that_is_absent_or_not_python_is_a_problem(tmp_path):
    problems = Catalog([tmp_path / "absent", write(tmp_path, {"a.wasm": ""}) / "a.wasm"]).problems
    assert [problem.message.split(str(tmp_path))[1] for problem in problems] == [
        "/absent does not exist",
        "/a.wasm is not Python",
    ]


def test_config_is_checked_against_the_fields(tmp_path):
    catalog = catalog_of(tmp_path, "pass", fields="limit: int")
    with pytest.raises(InputError) as raised:
        bind(REF, {"limt": 3}, catalog=catalog)
    assert [(each.path, each.remedy) for each in raised.value.problems] == [
        (("config", "limit"), "Add `limit`."),
        (("config", "limt"), "Did you mean `limit`?"),
    ]


def test_a_class_without_evaluate_is_refused(tmp_path):
    catalog = Catalog([write(tmp_path, {"check.py": source().replace("evaluate", "evalute")})])
    assert "does not define `evaluate`" in config_problem(REF, {}, catalog=catalog).message


def test_the_fingerprint_follows_the_content_and_not_the_place(tmp_path):
    write(tmp_path, {"a.py": source(), "b.py": source(), "c.py": source("return Finding.check(False)")})
    a, b, c = (bind(REF, catalog=Catalog([tmp_path / f"{name}.py"])).fingerprint for name in "abc")
    assert a == b != c


def test_the_fingerprint_follows_the_helpers_that_are_imported(tmp_path):
    files = {"check.py": source("from . import helpers"), "helpers.py": "import check, lib.words\n"}
    files |= {"lib/__init__.py": "", "lib/words.py": "", "agent.py": "", "b.py": source(ref="acme/b:1")}
    inspector = Inspector()

    def fingerprint(edits):
        found = Discovery(inspector)
        found.add_paths([write(tmp_path, files | edits)])
        return found.entries[REF].fingerprint

    before = bind(REF, catalog=Catalog([write(tmp_path, files)])).fingerprint
    matters = {"helpers.py": True, "lib/__init__.py": True, "lib/words.py": True, "agent.py": False, "b.py": False}
    assert {name: fingerprint({name: f"{files[name]}\nLIMIT = 2"}) != before for name in matters} == matters


def test_an_edit_during_a_run_does_not_change_the_code_that_runs(tmp_path):
    catalog = catalog_of(tmp_path, "if actual.text == 'die': os._exit(1)\nreturn Finding.check(False)")
    write(tmp_path, {"check.py": source()})
    assert [found.status for [found] in answers(catalog, ["die", "go"])] == ["error", "failed"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def installed(target):
        files = {"acme_checks.py": source(), "acme-2.5.dist-info/METADATA": "Name: acme\nVersion: 2.5\n"}
        files["acme-2.5.dist-info/entry_points.txt"] = f"[vigilo.evaluators]\nchecks = {target}\n"
        monkeypatch.syspath_prepend(write(tmp_path, files))
        return Catalog()

    return installed


@pytest.mark.parametrize("target", ["acme_checks", "acme_checks:Check"])
def test_an_entry_point_names_a_module_or_a_class(install, target):
    catalog = install(target)
    assert bind(REF, catalog=catalog).fingerprint == "acme==2.5"
    assert [found.status for [found] in answers(catalog, "a")] == ["passed"]


def test_a_broken_plugin_matters_only_when_a_ref_is_not_found(install):
    catalog = install("acme_checks:Absent")
    assert bind("exact-match", catalog=catalog).fingerprint is None
    with pytest.raises(InputError, match=r"(?s)unknown evaluator.*acme_checks:Absent could not be loaded"):
        bind(REF, catalog=catalog)

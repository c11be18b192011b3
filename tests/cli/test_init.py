"""`vigilo init`, from the source tree and from an installed package."""

import os
import shlex
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.helpers.data import ROOT


def shell(command, folder, programs):
    environment = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "VIGILO_DATABASE_URL": ""}
    return subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_printed_command_passes_and_fails_once_the_agent_is_broken(project):
    command = project.vigilo("init", "my evals", "--json").json["command"]
    programs = sysconfig.get_path("scripts")
    assert shell(command, project.folder, programs).returncode == 0

    agent = project.folder / "my evals" / "agent.py"
    agent.write_text(agent.read_text().replace('"love", ', ""))
    broken = shell(command, project.folder, programs)

    assert broken.returncode == 1
    assert "I love this product." in broken.stdout


@pytest.mark.parametrize(("folder", "word_count"), [(".", 3), ("my evals", 7)])
def test_the_python_project_needs_options_only_from_another_folder(project, folder, word_count):
    words = shlex.split(project.vigilo("init", folder, "--python", "--json").json["command"])
    assert (len(words), project.vigilo(*words[1:]).code) == (word_count, 0)


def test_without_the_default_files_the_remedy_names_the_options(project):
    refused = project.vigilo("run", "test")
    assert refused.code == 2
    assert all(word in refused.err for word in ("profile.yaml", "--profile-file", "dataset.yaml", "init --python"))


BROKEN_EVALUATOR = """
from vigilo import Evaluator

class Broken(Evaluator, ref="acme/broken:1.0.0"):
    def evaluate(self, case, actual):
        raise RuntimeError
"""


def test_the_gate_lets_no_evaluators_error_pass(project):
    command = project.vigilo("init", "--json").json["command"]
    project.save("broken.py", BROKEN_EVALUATOR)
    command += " --set 'evaluator_paths=[broken.py]'"
    command += " --set 'case_groups.0.evaluators.2={ref: acme/broken:1.0.0, dimension: correctness}'"
    programs = sysconfig.get_path("scripts")

    assert shell(command, project.folder, programs).returncode == 3
    assert shell(f"{command} --set gate=null", project.folder, programs).returncode == 0


def test_nothing_is_overwritten_or_half_written(project):
    project.save("agent.py", "mine")

    assert project.vigilo("init").code == 2
    assert [(path.name, path.read_text()) for path in project.folder.iterdir()] == [("agent.py", "mine")]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_works_outside_the_checkout(tmp_path, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run(
        [*pip, "wheel", *offline, "-w", tmp_path, f"git+{ROOT.as_uri()}" if source == "git" else ROOT], check=True
    )
    venv.create(tmp_path / "venv")
    programs = tmp_path / "venv" / "bin"
    subprocess.run([*pip, "--python", programs / "python", "install", *offline, *tmp_path.glob("*.whl")], check=True)
    # The dependencies are borrowed. A folder added this way does not bring the checkout's editable install with it.
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    command = shell("vigilo init", tmp_path, programs).stdout.splitlines()[-1]
    outcome = shell(
        f"{command} --html report.html && vigilo schema wit && vigilo init --python short", tmp_path, programs
    )

    assert outcome.returncode == 0, outcome.stderr
    assert str(tmp_path) in shell("python -c 'import vigilo; print(vigilo.__file__)'", tmp_path, programs).stdout

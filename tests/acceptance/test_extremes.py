"""Numbers, text and processes at their extremes get an answer or a refusal, and never a traceback."""

import signal
import subprocess
import sys
import unicodedata

import pytest

from tests.helpers.project import cases, echo, profile
from tests.helpers.reviews import answers, recorded_run
from vigilo.evaluators.builtins.common.text import composed


def test_trials_have_a_limit(project, serve):
    project.write(profile(serve(echo).url), cases(1))
    assert len(project.test("--trials", 1000, "--json").json["summary"]["pass_all_k"]) == 1000

    by_option, by_key = project.test("--trials", 7000), project.test("--set", "defaults.trials=1001")

    assert (by_option.code, by_key.code) == (2, 2)
    assert "--trials: 7,000 trials are more than 1,000" in by_option.err


@pytest.mark.parametrize("trials", [1, 3])
@pytest.mark.parametrize(("alpha", "code"), [("5e-324", 2), ("1e-300", 3)])
def test_an_alpha_that_nothing_could_reach_is_refused_or_undecided(project, serve, trials, alpha, code):
    project.write(profile(serve(echo).url), cases(8))
    project.test("--trials", trials)

    outcome = project.test("--trials", trials, "--baseline", "latest", "--set", f"gate.baseline.alpha={alpha}")

    assert (outcome.code, "internal error" in outcome.err) == (code, False)


def test_a_long_stack_of_combining_marks_is_normalized_in_pieces(monkeypatch):
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(unicodedata, "normalize", lambda form, text: lengths.append(len(text)) or normalize(form, text))

    assert composed("e\u0301 a" + "\u0301\u0316" * 40_000).startswith("é ")
    assert max(lengths) <= 30


@pytest.mark.parametrize("closing", [">&-", "2>&-", "<&- >&- 2>&-"])
@pytest.mark.parametrize(("failing", "code"), [([], 0), ([0], 1)])
def test_a_closed_stream_changes_no_exit_code(project, closing, failing, code):
    recorded_run(project, answers(2, failing))
    command = [
        "sh",
        "-c",
        f'"$0" -m vigilo run test --database-url "$1" {closing}',
        sys.executable,
        project.database_url,
    ]

    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=False)

    assert (done.returncode, "Traceback" in done.stderr) == (code, False)


def test_ctrl_c_during_the_imports_is_quiet(project):
    project.save("typer.py", "import os, signal, time\nos.kill(os.getpid(), signal.SIGINT)\ntime.sleep(60)\n")

    done = subprocess.run(
        [sys.executable, "-m", "vigilo", "run", "list"],
        cwd=project.folder,
        capture_output=True,
        check=False,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    assert (done.returncode, done.stderr) == (130, b"")

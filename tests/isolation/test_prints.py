"""What a child process prints reaches stderr whole, but for the keys in its environment."""

import subprocess
import sys
import time

import pytest

from vigilo.isolation.process import Child

KEY = "sk-Zq7Wx4Yv9Tb2-Ur5Sp8Qn3"
STAND_IN = "${SHOP_API_KEY}"


@pytest.fixture
def child(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    started = Child()
    yield started
    started.close()


def run(child, code):
    child.call(exec, f"import os, subprocess, sys; key = os.environ['SHOP_API_KEY']\n{code}", {}, timeout=60)


def test_a_key_is_removed_however_it_is_printed(capfd, child):
    run(child, "print(key); print(key, file=sys.stderr); os.write(1, key.encode() + b'\\n')")
    run(child, "subprocess.run([sys.executable, '-c', 'import sys; print(sys.argv[1])', key])")
    for character in KEY:
        run(child, f"print({character!r}, end='')")
    child.close()

    assert capfd.readouterr() == ("", "\n".join([STAND_IN] * 5))


def test_a_line_of_any_length_loses_only_its_keys(capfd, child):
    run(child, "for _ in range(20_000): print(key, end='é')")
    child.close()

    assert capfd.readouterr().err == f"{STAND_IN}é" * 20_000


def test_bytes_that_are_no_text_are_passed_on_as_they_are(capfdbinary, child):
    run(child, "os.write(2, b'\\xff 50%\\r')")
    child.close()

    assert capfdbinary.readouterr().err == b"\xff 50%\r"


def closing(code):
    """Starts a process that has a child run the code, closes that child, and ends."""
    script = (
        "from vigilo.isolation.process import Child\n"
        f"child = Child(); child.call(exec, {code!r}, {{}}, timeout=60); print(flush=True); child.close()"
    )
    return subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_a_slow_reader_of_stderr_loses_nothing():
    code = "import atexit; atexit.register(print, 'z' * 70_000, end=''); print(('x' * 99 + '\\n') * 1000, end='')"
    with closing(code) as parent:
        parent.stdout.readline()
        time.sleep(3)
        printed = parent.communicate(timeout=30)[1]

    assert printed == (b"x" * 99 + b"\n") * 1000 + b"z" * 70_000


@pytest.mark.parametrize("step", ["time.sleep(0.1)", "os.write(2, b'x' * 99 + bytes([10]))"])
def test_a_helper_that_keeps_the_pipe_does_not_delay_the_end(step, tmp_path):
    done = tmp_path / "done"
    helper = f"import os, time\nwhile not os.path.exists({str(done)!r}): {step}"
    code = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {helper!r}], start_new_session=True)"
    with closing(code) as parent:
        try:
            parent.stdout.readline()
            deadline = time.monotonic() + 10
            while parent.stderr.read1(2**16) and time.monotonic() < deadline:
                time.sleep(0.05)
            assert time.monotonic() < deadline
        finally:
            done.touch()

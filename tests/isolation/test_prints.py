"""What a child process prints reaches stderr whole, but for the keys in its environment."""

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

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tests.evaluators.wasm.harness import Bench
from tests.helpers.cluster import cluster, temporal
from tests.helpers.data import ROOT
from tests.helpers.docs import blocks
from vigilo.store.engine.database import Store
from vigilo.store.registry import Registry

__all__ = ["cluster", "temporal"]


def pytest_itemcollected(item):
    """Whichever test comes first builds and compiles the real guest, which takes minutes on a busy machine."""
    if "real_guest" in item.fixturenames:
        item.add_marker(pytest.mark.timeout(900))


@pytest.fixture(scope="session")
def session_folder(tmp_path_factory):
    """Shared by pytest-xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(autouse=True)
def cache(session_folder, monkeypatch):
    """The real guest takes seconds to compile, so tests share a cache, which is not the user's own."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(session_folder / "cache"))


@pytest.fixture
def empty_cache(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "vigilo-wasm"


@pytest.fixture(scope="session")
def real_guest(session_folder):
    """The example and the probes around it, built once by the manual's own commands."""
    folder = session_folder / "real-guest"
    with FileLock(session_folder / "real-guest.lock"):
        if not (folder / "built").exists():
            folder.mkdir(exist_ok=True)
            shutil.copy(ROOT / "example/wasm/word_budget.py", folder / "example.py")
            shutil.copy(Path(__file__).with_name("probe.py"), folder / "word_budget.py")
            (commands,) = (block for block in blocks("docs/wasm.md", "sh") if " componentize " in block)
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            subprocess.run(["sh", "-ec", commands], cwd=folder, env={**os.environ, "PATH": path}, check=True)
            (folder / "built").touch()
    return folder / "word_budget.wasm"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Store(f"sqlite:///{tmp_path_factory.mktemp('registry')}/vigilo.db") as store:
        yield Registry(store)


@pytest.fixture(scope="module")
def bench(registry):
    with Bench(registry) as bench:
        yield bench


@pytest.fixture
def probe(bench, real_guest):
    """Has the real guest call one function of probe.py."""

    def call(name, question=None, **arguments):
        return bench.evaluate(real_guest.read_bytes(), {"probe": name, "with": arguments}, **(question or {}))

    return call

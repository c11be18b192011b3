import os
import shutil
import subprocess
import sys
from hashlib import sha256
from importlib.metadata import version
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

KEPT = ROOT / ".cache" / "wasm"
GUEST_SOURCES = {
    "example.py": ROOT / "example/wasm/word_budget.py",
    "word_budget.py": Path(__file__).with_name("probe.py"),
}


def pytest_itemcollected(item):
    """Whichever test comes first builds and compiles the real guest, which takes minutes on a busy machine."""
    if "real_guest" in item.fixturenames:
        item.add_marker(pytest.mark.timeout(900))


def build_commands():
    (commands,) = (block for block in blocks("docs/wasm.md", "sh") if " componentize " in block)
    return commands


@pytest.fixture(scope="session")
def kept_folder():
    """It outlasts the session, until anything changes that goes into building or compiling a guest."""
    own_code = (path for path in (ROOT / "src/vigilo/evaluators/wasm").rglob("*") if path.suffix in (".py", ".wit"))
    files = [path.read_bytes() for path in (*GUEST_SOURCES.values(), *sorted(own_code))]
    tools = [build_commands(), version("componentize-py"), version("wasmtime")]
    folder = KEPT / sha256(repr([files, tools]).encode()).hexdigest()[:16]
    with FileLock(KEPT.with_suffix(".lock")):
        if not folder.exists():
            shutil.rmtree(KEPT, ignore_errors=True)
            folder.mkdir(parents=True)
    return folder


@pytest.fixture(autouse=True)
def cache(kept_folder, monkeypatch):
    """The real guest takes seconds to compile, so tests share a cache, which is not the user's own."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(kept_folder / "cache"))


@pytest.fixture
def empty_cache(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "vigilo-wasm"


@pytest.fixture(scope="session")
def real_guest(kept_folder):
    """The example and the probes around it, built once by the manual's own commands."""
    folder = kept_folder / "real-guest"
    with FileLock(kept_folder / "real-guest.lock"):
        if not (folder / "built").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            for name, source in GUEST_SOURCES.items():
                shutil.copy(source, folder / name)
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            subprocess.run(["sh", "-ec", build_commands()], cwd=folder, env={**os.environ, "PATH": path}, check=True)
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

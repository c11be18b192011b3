"""Programs that the tests drive. One that is missing is installed.

`python -m tests.helpers.programs` gets those that it is given by name, or else all that `make test` needs.
"""

import os
import shutil
import subprocess
import sys
from functools import cache
from glob import glob
from pathlib import Path

from filelock import FileLock

INSTALLED = Path(__file__).parents[2] / ".cache" / "programs"

# The Debian package, and the conda-forge package, that hold each program.
PACKAGES = {
    "postgres": ("postgresql", "postgresql"),
    "pgbouncer": ("pgbouncer", None),
    "chromium-headless-shell": ("chromium-headless-shell", None),
    "firefox": ("firefox-esr", "firefox"),
    "geckodriver": (None, "geckodriver"),
    "temporal": (None, "temporalio-cli"),
    "actionlint": (None, "actionlint"),
    "llama-server": (None, "llama.cpp"),
}
# These are large, and their libraries would clash with the project's, so each gets a Python environment of its own.
PYTHON_PACKAGES = {
    "langgraph": ["langgraph-cli[inmem]==0.4.40", "langgraph-api==0.16.7"],
    "adk": ["google-adk==2.17.1"],
}
PEERS = ("llama-server", *PYTHON_PACKAGES)
# The whole browser will do where the shell cannot be had, though a page costs it three times as much.
SUBSTITUTES = {"chromium-headless-shell": "chromium"}


@cache
def program(name):
    INSTALLED.mkdir(parents=True, exist_ok=True)
    with FileLock(INSTALLED / "lock"):
        if not _find(name):
            try:
                _install(name)
            except (RuntimeError, subprocess.CalledProcessError):
                name = SUBSTITUTES.get(name, name)
                if not _find(name):
                    raise
        return Path(_find(name)).resolve()


def _find(name):
    folders = [os.environ["PATH"], "/usr/sbin", *glob("/usr/lib/postgresql/*/bin"), f"{INSTALLED}/{name}/bin"]
    return shutil.which(name, path=os.pathsep.join(folders))


def _install(name):
    debian, conda = PACKAGES.get(name, (None, None))
    if name in PYTHON_PACKAGES:
        subprocess.run([sys.executable, "-m", "venv", INSTALLED / name], check=True)
        subprocess.run([INSTALLED / name / "bin" / "pip", "install", "-q", *PYTHON_PACKAGES[name]], check=True)
    elif debian and shutil.which("apt-get") and os.geteuid() == 0:
        quietly = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], check=False)
        subprocess.run(["apt-get", "install", "-qqy", debian], check=True, env=quietly, stdout=subprocess.DEVNULL)
    elif conda and (installer := shutil.which("micromamba") or shutil.which("conda")):
        create = [installer, "create", "-qy", "-p", INSTALLED / name, "--override-channels", "-c", "conda-forge", conda]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL)
    else:
        ways = [f"Debian's `{debian}`"] * bool(debian) + [f"micromamba, to get conda-forge's `{conda}`"] * bool(conda)
        raise RuntimeError(f"The tests need `{name}`. Put it on PATH, or install {' or '.join(ways)}.")


if __name__ == "__main__":
    for needed in sys.argv[1:] or (name for name in PACKAGES if name not in PEERS):
        print(program(needed))

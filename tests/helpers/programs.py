"""Programs that the tests drive. One that is missing is installed.

`python -m tests.helpers.programs` gets those that it is given by name, or else all of them.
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
    "chromium-headless-shell": ("chromium-headless-shell", None),
    "temporal": (None, "temporalio-cli"),
    "actionlint": (None, "actionlint"),
}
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
    folders = [os.environ["PATH"], *glob("/usr/lib/postgresql/*/bin"), *glob(f"{INSTALLED}/*/bin")]
    return shutil.which(name, path=os.pathsep.join(folders))


def _install(name):
    debian, conda = PACKAGES[name]
    if debian and shutil.which("apt-get") and os.geteuid() == 0:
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
    for needed in sys.argv[1:] or PACKAGES:
        print(program(needed))

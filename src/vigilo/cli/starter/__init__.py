"""The files that `vigilo init` writes."""

import shlex
import shutil
import socket
import sys
from importlib.resources import files
from pathlib import Path
from random import sample
from uuid import uuid4

from vigilo.model.errors import InputError, Problem

NAMES = ("profile.yaml", "dataset.yaml", "agent.py")
# Systems give outgoing connections higher ports than these, so one that is free now stays free.
PORTS = range(8100, 9000)

_TEMPLATE_PORT = "8100"
_TEMPLATE_DATASET_ID = "00000000-0000-4000-8000-000000000000"


def write_starter(folder: Path, *, python: bool) -> tuple[list[Path], str]:
    """Returns the files that it wrote, and the command that runs them."""
    profile, dataset, agent = paths = [folder / name for name in NAMES]
    if taken := [path for path in paths if path.exists() or path.is_symlink()]:
        remedy = "Nothing was written. Name an empty folder, as in `vigilo init evals`."
        raise InputError(*(Problem("it exists already", remedy, file=str(path)) for path in taken))
    port, dataset_id = "" if python else str(_free_port()), str(uuid4())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            text = files(__name__).joinpath("python" if python else "files", path.name).read_text(encoding="utf-8")
            text = text.replace(_TEMPLATE_PORT, port).replace(_TEMPLATE_DATASET_ID, dataset_id)
            with path.open("x", encoding="utf-8") as out:
                out.write(text)
    except OSError as error:
        raise InputError(
            Problem(f"cannot write here: {error.strerror}", "Name another folder.", file=str(folder))
        ) from None
    words = ["run", "test"]
    if not (python and folder.samefile(".")):
        words += ["--profile-file", str(profile), "--dataset-file", str(dataset)]
    if not python:
        words += ["--start-agent", shlex.join(["python3" if shutil.which("python3") else sys.executable, str(agent)])]
    return paths, shlex.join(["vigilo" if shutil.which("vigilo") else sys.argv[0], *words])


def _free_port() -> int:
    for port in sample(PORTS, len(PORTS)):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)):
                return port
    return PORTS[0]

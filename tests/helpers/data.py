"""Public data sets that are kept beside the checkout, not in it."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"


def data_file(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"{name} is not part of the repository, and ../shared/data does not have it")
    return path


def data_records(name):
    with data_file(name).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]

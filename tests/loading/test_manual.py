"""The pages on the profile and the dataset are true."""

import re
import shlex
from typing import get_args

import openpyxl
import pytest
import yaml_rs
from pydantic import BaseModel

from tests.helpers.data import ROOT
from tests.helpers.docs import blocks
from tests.helpers.project import Project
from tests.loading.reading import read_dataset
from vigilo.loading.datasets.cases import DatasetFile, ListedCase
from vigilo.model.profile import Aggregation, Profile

PROFILE_PAGE, DATASET_PAGE = "docs/profile.md", "docs/dataset.md"


def table(page, heading):
    """Each row's cells after the first, by the code in its first."""
    section = re.split(rf"(?m)^#+ `?{re.escape(heading)}`?$", (ROOT / page).read_text(encoding="utf-8"))[1]
    rows = re.findall(r"(?m)^\| \[?`(.+?)`\S* \|(.*)\|$", section.split("\n#")[0])
    return {key: [cell.strip() for cell in rest.split("|")] for key, rest in rows}


def blocks_within(annotation, path=()):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if annotation is not Aggregation:  # It has one key, which its parent's row describes.
            yield ".".join(path) or "Top level", annotation
        for name, field in annotation.model_fields.items():
            # These have the keys of `agent`, or of `setup`.
            if name not in ("judge", "simulated_user", "inspect", "teardown"):
                yield from blocks_within(field.annotation, (*path, name))
    for argument in get_args(annotation):
        yield from blocks_within(argument, path)


@pytest.mark.parametrize(("heading", "model"), list(blocks_within(Profile)))
def test_every_profile_key_is_listed_with_its_default(heading, model):
    rows = table(PROFILE_PAGE, heading)
    assert list(rows) == list(model.model_fields)
    for key, field in model.model_fields.items():
        stated, default = rows[key][0], field.get_default(call_default_factory=True)
        assert (stated == "required") == field.is_required()
        if not (field.is_required() or default is None or isinstance(default, BaseModel)):
            assert yaml_rs.loads(stated.strip("`")) == default


@pytest.mark.parametrize(("heading", "model"), [("YAML and JSON", DatasetFile), ("A case", ListedCase)])
def test_every_dataset_key_is_listed(heading, model):
    assert list(table(DATASET_PAGE, heading)) == list(model.model_fields)


def test_the_overrides(read):
    overrides = table(PROFILE_PAGE, "Changing a key for one run")
    profile = read.profile(blocks(PROFILE_PAGE, "yaml")[0], *overrides).profile
    assert profile.agent.config == {"temperature": 0.2, "stop": "42", "system_prompt": "Be brief: one word"}
    assert (profile.agent.model, profile.case_groups[0].applies_to.tags_any) == ("small", ["smoke", "easy"])


def test_each_file_type_shows_the_same_case(tmp_path, serve):
    agent = serve(lambda received: {"label": "billing"})
    project = Project(tmp_path)
    project.save("profile.yaml", blocks(PROFILE_PAGE, "yaml")[0])
    project.save("tickets.jsonl", blocks(DATASET_PAGE, "jsonl")[1])
    _, *validate = shlex.split(blocks(DATASET_PAGE, "sh")[0].replace("\\\n", ""))
    assert project.vigilo(*validate).code == 0

    runs = [validate[2:]]
    for kind, index in ("yaml", 0), ("yaml", 1), ("jsonl", 0), ("csv", 0):
        dataset = project.save(f"dataset{index}.{kind}", blocks(DATASET_PAGE, kind)[index])
        runs.append(["--profile-file", "profile.yaml", "--dataset-file", dataset])
    hashes = set()
    for options in runs:
        assert project.vigilo("run", "test", *options, "--set", f"agent.http.url={agent.url}").code == 0
        hashes.update(execution["case_hash"] for execution in project.executions())
    assert len(hashes) == 1


def test_what_a_workbooks_cells_give(tmp_path):
    rows = table(DATASET_PAGE, "Workbooks")
    rows = {value: [cell.strip("`") for cell in cells] for value, cells in rows.items()}
    workbook = openpyxl.Workbook()
    workbook.active.append(["input"])
    for line, (value, (number_format, _)) in enumerate(rows.items(), 2):
        workbook.active.cell(line, 1, yaml_rs.loads(value)).number_format = number_format
    workbook.save(path := tmp_path / "d.xlsx")
    assert [case.input for case in read_dataset(path).cases] == [text for _, text in rows.values()] != []


def test_values_from_other_files(read):
    read.write("tickets/double-charge.txt", "I was charged twice.")
    read.write("tickets/double-charge.json", '{"label": "billing"}')
    case = read.dataset("d.yaml", blocks(DATASET_PAGE, "yaml")[2]).case
    assert (case.input, case.expected) == ("I was charged twice.", {"label": "billing"})

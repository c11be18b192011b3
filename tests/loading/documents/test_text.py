"""Encodings, and files that cannot be read."""

import json
import subprocess
import sys

import pytest
import yaml_rs

from tests.loading.reading import PROFILE, listed, read_dataset, read_profile

FILES = {
    "d.yaml": listed("input: Café €"),
    "d.json": json.dumps(yaml_rs.loads(listed("input: Café €")), ensure_ascii=False, indent=1),
    "d.jsonl": '{"input": "Café €"}\n',
    "d.csv": "id,input\na,Café €\n",
    "d.tsv": "id\tinput\na\tCafé €\n",
}
every_type = pytest.mark.parametrize("name", FILES)


@every_type
@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_outranks_the_flag(read, name, codec):
    content = f"\ufeff{FILES[name]}".replace("\n", "\r\n").encode(codec)
    assert read.dataset(name, content).case.input == "Café €"
    assert read.dataset(name, content, encoding="latin1").case.input == "Café €"


@every_type
@pytest.mark.parametrize("codec", ["cp1252", "utf-16le"])
def test_another_encoding_is_never_guessed(read, name, codec):
    content = FILES[name].encode(codec)
    assert "--encoding" in read.dataset(name, content).problem.remedy
    assert read.dataset(name, content, encoding=codec).case.input == "Café €"


@pytest.mark.parametrize(
    ("typed", "codec"),
    [
        *((name, "cp1252") for name in ("latin-1", "Latin_1", "ISO-8859-1", "cp1252", "windows_1252")),
        *(
            (name, name)
            for name in ("utf-8-sig", "utf_8", "UTF8", "utf-16", "utf16", "utf-16-be", "mac-roman", "cp858")
        ),
    ],
)
def test_encodings_go_by_the_names_that_people_type(read, typed, codec):
    assert read.dataset("d.csv", FILES["d.csv"].encode(codec), encoding=typed).case.input == "Café €"


@pytest.mark.parametrize("codec", ["cp1252", "utf-16"])
def test_the_datasets_encoding_does_not_garble_the_profile(tmp_path, codec):
    profile, dataset = tmp_path / "p.yaml", tmp_path / "d.csv"
    profile.write_text(PROFILE.replace("task_type: qa", "task_type: café"), encoding="utf-8")
    dataset.write_text("task_type,input,expected\ncafé,a,b\n", encoding=codec)
    command = [sys.executable, "-m", "vigilo", "run", "validate", "--profile-file", profile, "--dataset-file", dataset]
    done = subprocess.run([*command, "--encoding", codec], cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr


def test_a_profile_in_another_encoding_is_to_be_saved_again(read):
    problem = read.profile(f"{PROFILE}description: Café".encode("cp1252")).problem
    assert problem.line == 15
    assert problem.remedy.startswith("Save it as UTF-8.")


def test_a_bad_byte_far_into_a_file_has_its_line(read):
    content = f'{{"input": "{"é" * 500}"}}\r\n'.encode() * 700 + b'{"input": "\xe9"}'
    assert read.dataset("d.jsonl", content).problem.line == 701


def test_a_lone_surrogate_is_replaced(read):
    assert read.dataset("d.csv", "input\na\ud835b".encode("utf-16", "surrogatepass")).case.input == "a\ufffdb"


@every_type
@pytest.mark.parametrize("encoding", ["utf-9", "hex"])
def test_an_unknown_encoding(read, name, encoding):
    assert read.dataset(name, FILES[name], encoding=encoding).problem.file == "--encoding"


@every_type
def test_a_missing_file_and_a_folder(tmp_path, name):
    assert "no such file" in read_dataset(tmp_path / name).problem.message
    (tmp_path / name).mkdir()
    assert "folder" in read_dataset(tmp_path / name).problem.message
    assert "folder" in read_profile(tmp_path).problem.message


def test_another_kind_of_spreadsheet_is_to_be_saved_as_xlsx(read):
    assert "spreadsheet as .xlsx" in read.dataset("d.ods", b"PK\3\4").problem.remedy

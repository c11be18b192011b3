"""Encodings, and files that cannot be read."""

import json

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


def test_a_profile_takes_the_flag_too(read):
    content = f"{PROFILE}description: Café".encode("cp1252")
    assert read.profile(content).problem.line == 15
    assert read.profile(content, encoding="windows-1252").profile.description == "Café"


def test_a_bad_byte_far_into_a_file_has_its_line(read):
    content = f'{{"input": "{"é" * 500}"}}\r\n'.encode() * 700 + b'{"input": "\xe9"}'
    assert read.dataset("d.jsonl", content).problem.line == 701


def test_a_lone_surrogate_is_replaced(read):
    assert read.dataset("d.csv", "input\na\ud835b".encode("utf-16", "surrogatepass")).case.input == "a\ufffdb"


@every_type
def test_an_unknown_encoding(read, name):
    assert read.dataset(name, FILES[name], encoding="utf-9").problem.file == "--encoding"


@every_type
def test_a_missing_file_and_a_folder(tmp_path, name):
    assert "no such file" in read_dataset(tmp_path / name).problem.message
    (tmp_path / name).mkdir()
    assert "folder" in read_dataset(tmp_path / name).problem.message
    assert "folder" in read_profile(tmp_path).problem.message


def test_a_workbook_is_to_be_saved_as_csv(read):
    assert "Save a spreadsheet as CSV" in read.dataset("d.xlsx", b"PK\3\4").problem.remedy

"""A guest reaches none of the files, variables and servers that these tests set up, and cannot outlast its limits."""

import pytest

from tests.evaluators.wasm.guests import guest
from tests.evaluators.wasm.harness import Bench, the_error


def grow(pages):
    return f"(if (i32.eq (memory.grow (i32.const {pages})) (i32.const -1)) (then unreachable))"


def test_a_file_cannot_be_read_written_or_listed(probe, tmp_path):
    planted = tmp_path / "planted.txt"
    planted.write_text("planted words")
    for evaluation in (
        probe("read_file", path=str(planted)),
        probe("write_file", path=str(planted)),
        probe("write_file", path=str(tmp_path / "new.txt")),
        probe("list_folder", path=str(tmp_path)),
    ):
        assert the_error(evaluation).evidence["detail"].startswith("FileNotFoundError")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"planted.txt": "planted words"}


def test_the_working_folder_and_the_environment_are_out_of_sight(registry, real_guest, tmp_path, monkeypatch):
    (tmp_path / "planted.txt").write_text("planted words")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLANTED", "planted words")
    content = real_guest.read_bytes()
    # A child of its own, which starts after the planting.
    with Bench(registry) as bench:
        seen = bench.evaluate(content, {"probe": "environment"})
        reading = bench.evaluate(content, {"probe": "read_file", "with": {"path": "planted.txt"}})
    assert seen.findings[0].evidence == {"variables": {}, "stdin": ""}
    assert the_error(reading).evidence["detail"].startswith("FileNotFoundError")


def test_a_server_cannot_be_reached_by_socket_or_through_the_host(probe, serve):
    server = serve(lambda _: "reached")
    assert the_error(probe("connect", port=server.port)).evidence["detail"].startswith("PermissionError")
    assert probe("request", url=server.url).findings[0].evidence == "evaluators have no network access"
    assert server.received == []


@pytest.mark.parametrize("misbehaviour", ["spin", "sleep"])
def test_a_guest_that_does_not_return_times_out_and_the_next_case_is_judged(registry, real_guest, misbehaviour):
    with Bench(registry, evaluator_timeout_secs=2) as bench:
        bound = bench.bind(real_guest.read_bytes(), {"probe": "misbehave"})
        assert the_error(bench.ask(bound, misbehaviour)).reason == "the evaluator timed out after 2 s"
        assert bench.ask(bound, "behave").findings[0].status == "passed"


def test_memory_grows_to_256_mib_and_no_further(bench):
    assert bench.evaluate(guest(pages=64, body=grow(4096 - 64))).findings[0].status == "passed"
    assert the_error(bench.evaluate(guest(pages=64, body=grow(4096 - 63)))).reason == "the evaluator crashed"


def test_a_guest_that_hoards_is_told_its_limit(probe):
    assert probe("hoard", mib=100).findings[0].evidence == 100
    finding = the_error(probe("hoard", mib=300))
    assert finding.reason == "the evaluator ran out of memory"
    assert finding.evidence["detail"] == "A component has 256 MiB."


def test_a_table_is_no_way_round_the_memory_limit(bench):
    body = "(if (i32.eq (table.grow (ref.null func) (i32.const 1000000)) (i32.const -1)) (then unreachable))"
    assert the_error(bench.evaluate(guest(fields="(table 0 funcref)", body=body))).reason == "the evaluator crashed"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("unreachable", "wasm trap: wasm `unreachable` instruction executed"),
        ("(drop (i32.load (i32.const -8)))", "out of bounds memory access"),
        ("(drop (call $evaluate (i32.const 0)))", "call stack exhausted"),
        ("(return (i32.const -8))", "out of bounds"),
    ],
)
def test_a_trap_is_one_error_that_names_its_cause(bench, body, cause):
    finding = the_error(bench.evaluate(guest(body=body)))
    assert finding.reason == "the evaluator crashed"
    assert cause in finding.evidence["detail"]
    assert "backtrace" not in finding.evidence["detail"]

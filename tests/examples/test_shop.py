"""The example that `make demo` runs."""

import shlex
import shutil
import sys

from tests.helpers.data import ROOT
from tests.helpers.docs import blocks
from tests.helpers.server import free_port


def test_the_readmes_command_passes_with_its_one_failure_and_a_stricter_gate_refuses(project):
    example, port = shutil.copytree(ROOT / "example", project.folder / "example"), free_port()
    for path in (example / "profile.yaml", example / "agent.py"):
        path.write_text(path.read_text().replace("8765", str(port)))
    command = blocks("example/README.md", "sh")[0].replace("\\\n", "").replace('"python ', f'"{sys.executable} ')
    words = shlex.split(command)[1:]

    assert project.vigilo(*words).code == 0
    assert [each["tags"] for each in project.executions() if each["verdict"] != "passed"] == [["sarcasm"]]
    assert project.vigilo(*words, "--set", "gate.min_pass_rate=1").code == 1


def test_the_llama_profile_runs_against_a_chat_server(project, serve):
    server = serve(lambda _: {"choices": [{"message": {"content": '{"label": "positive"}'}, "finish_reason": "stop"}]})
    files = ["--profile-file", ROOT / "example/profile.llama-cpp.yaml", "--dataset-file", ROOT / "example/reviews.csv"]

    outcome = project.vigilo("run", "test", *files, "--set", f"agent.http.url={server.url}", "--json")

    assert (outcome.json["passed_execution_count"], outcome.json["failed_execution_count"]) == (2, 4)
    assert server.received[0].body["response_format"]["type"] == "json_schema"

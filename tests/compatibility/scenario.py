"""The files and the agent behind the frozen runs. Changing them would unpair those runs, so they never change."""

from tests.evaluators.wasm.guests import guest
from tests.helpers.agents import number_of, status
from tests.helpers.project import case, profile

GUEST_REF = "frozen/guest:1.0.0"


def agent(received):
    number = number_of(received)
    if number == 7:
        return status(500, error="broken")
    return {
        "text": "wrong \x00 ü" if number == 3 else received.body["input"],
        "tool_calls": [{"name": "look_up", "arguments": {"number": number}}],
        "metadata": {"usage": {"input_tokens": 10, "output_tokens": number}},
    }


def write_files(project):
    checks = [
        {"ref": "core/exact-match:1.0.0", "dimension": "correctness", "weight": 2},
        {"ref": "core/regex:1.0.0", "dimension": "format", "blocking": True, "config": {"pattern": "^text"}},
    ]
    gate = {
        "min_pass_rate": 0.7,
        "max_error_rate": 0.2,
        "max_blocking_failures": 2,
        "rules": [{"id": "even", "tags_any": ["even"], "min_pass_rate": 1}],
    }
    priced = {"pricing": {"input_per_million": 1, "output_per_million": 2}}
    listed = [case(number, tags=["odd" if number % 2 else "even"], context={"n": number}) for number in range(12)]
    written = profile("${AGENT_URL}", checks, agent=priced, gate=gate, defaults={"max_attempts": 1})
    project.write(written, listed, dataset_version="1.0")
    if not project.vigilo("evaluators", "show", GUEST_REF).out:
        (project.folder / "guest.wasm").write_bytes(guest())
        assert project.vigilo("evaluators", "publish", "guest.wasm", "--ref", GUEST_REF).code == 0

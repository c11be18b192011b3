"""llama-server's three routes, with a real model. `LLAMA_MODEL` has the options that choose it."""

import os
import shlex
import subprocess
from urllib.error import URLError
from urllib.request import urlopen

import pytest

from tests.helpers.programs import program
from tests.helpers.server import free_port
from tests.helpers.waiting import until
from tests.targets.calling import attempt, make_case

ROUTES = {
    "openai_compatible_chat_completions": ("chat/completions", "max_tokens"),
    "anthropic_messages": ("messages", "max_tokens"),
    "openai_responses": ("responses", "max_output_tokens"),
}


@pytest.fixture(scope="module")
def base_url():
    port = free_port()
    options = [*shlex.split(os.environ["LLAMA_MODEL"]), "--host", "127.0.0.1", "--port", str(port), "-c", "2048"]

    def is_ready():
        assert server.poll() is None, "llama-server has exited"
        try:
            return urlopen(f"http://127.0.0.1:{port}/health").close() is None
        except URLError:
            return False

    with subprocess.Popen([program("llama-server"), *options, "--threads", "1"]) as server:
        try:
            until(is_ready, patience_secs=280)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


async def ask(base_url, name, case, limit=24, **config):
    route, limit_key = ROUTES[name]
    config = {"request_format": name, "temperature": 0, limit_key: limit, **config}
    record, output = await attempt(f"{base_url}/{route}", case, config=config, http={"timeout_secs": 120})
    assert record.error is None
    return record, output


@pytest.mark.parametrize("name", ROUTES)
async def test_a_stream_gives_what_the_whole_reply_gives(base_url, name):
    case = make_case("What is the capital of Norway?")
    (plain, whole), (timed, streamed) = [await ask(base_url, name, case, stream=each) for each in (False, True)]
    assert "Oslo" in streamed.text
    assert (streamed.text, timed.usage) == (whole.text, plain.usage)
    assert plain.first_token_ms is None
    assert 0 < timed.first_token_ms < timed.latency_ms


@pytest.mark.parametrize("name", ROUTES)
async def test_a_streamed_conversation_sends_its_history(base_url, name):
    case = make_case({"turns": ["My name is Ingrid.", "What is my name?"]})
    _, output = await ask(base_url, name, case, stream=True, conversation={"max_steps": 2})
    assert len(output.turns) == 2
    assert "Ingrid" in output.text


@pytest.mark.parametrize("name", ["openai_compatible_chat_completions", "anthropic_messages"])
async def test_a_stream_that_meets_the_token_limit_is_marked(base_url, name):
    record, output = await ask(base_url, name, make_case("Tell a long story."), limit=3, stream=True)
    assert (output.metadata["truncated"], record.usage.output_tokens) == (True, 3)

import base64
import html
import json
from itertools import pairwise
from urllib.parse import quote, quote_plus

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from tests.targets.calling import attempt, make_agent, raw, read
from vigilo.model.errors import InputError
from vigilo.support.secrets import Secrets
from vigilo.targets.http.credentials import command_credentials, mask_command, mask_credentials, mask_override
from vigilo.targets.http.endpoint import origin_hash

KEY = 'sk-Alpha/Bravo+9 "é"&=='
BEARER = {"http": {"headers": {"Authorization": "Bearer ${KEY}"}}, "environ": {"KEY": KEY}}
ESCAPES = [
    str,
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(json.dumps(text)[1:-1].replace("/", "\\/"))[1:-1],
    lambda text: quote(text, safe=""),
    lambda text: quote(quote(text)),
    quote_plus,
    html.escape,
]


def knowing(value):
    secrets = Secrets({"KEY": value})
    secrets.resolve("${KEY}")
    return secrets


async def test_variables_fill_the_url_and_headers(serve):
    server = serve(lambda received: "ok")
    environ = {"PORT": str(server.port), "KEY": "sk-12345678\n"}
    await attempt("http://127.0.0.1:${PORT}/?key=${KEY}", http=BEARER["http"], environ=environ)
    [received] = server.received
    assert (received.headers["Authorization"], received.request.query["key"]) == ("Bearer sk-12345678", "sk-12345678")


@pytest.mark.parametrize("escape", ESCAPES)
@pytest.mark.parametrize("status", [200, 401])
async def test_an_echoed_secret_is_in_nothing_that_is_returned(serve, escape, status):
    echo = f"Bad key {escape(KEY)}."
    for reply in (web.Response(text=echo, status=status), web.json_response({"text": echo, echo: [1]}, status=status)):
        returned = repr(await read(serve, reply, **BEARER))
        assert "Bad key ${KEY}." in returned
        assert "Bravo" not in returned


@given(st.text(st.characters(codec="utf-8", categories=["L", "N", "P", "S"]), min_size=6), st.sampled_from(ESCAPES))
def test_any_secret_is_found_under_any_escape(middle, escape):
    secret = f"k{middle}z"
    assert knowing(secret).scrub(f"({escape(secret)})") == "(${KEY})"


async def test_a_secret_in_broken_json_or_at_the_cut_of_a_long_error_is_removed(serve):
    replies = [raw(f'{{"key": {KEY}'), raw("x" * 2650 + KEY + "x" * 9000, "text/plain", status=500)]
    for reply in replies:
        record, _ = await read(serve, reply, **BEARER)
        assert "${KEY}" in record.error_body
        assert "Alpha" not in record.error_body


async def test_a_placeholder_key_is_kept_in_answers_and_removed_from_errors(serve):
    options = BEARER | {"environ": {"KEY": "none"}}
    _, output = await read(serve, "none of them, says Bearer none", **options)
    assert output.text == "none of them, says Bearer ${KEY}"
    record, _ = await read(serve, web.Response(status=401, text="key none is nonexistent"), **options)
    assert record.error_body == "key ${KEY} is nonexistent"


@pytest.mark.parametrize(
    ("query", "headers", "name"),
    [
        ("", {"Authorization": "Bearer ${A}"}, "A"),
        ("", {"X-Api-Key": "${A}"}, "A"),
        ("?token=${A}", {}, "A"),
        ("", {"X-Door": "${DOOR_PASSWORD}"}, "DOOR_PASSWORD"),
    ],
)
async def test_a_short_key_is_removed_from_answers_where_it_stands_as_a_word(serve, query, headers, name):
    server = serve(lambda received: "Say mellon, not watermellon.")
    _, output = await attempt(server.url + query, http={"headers": headers}, environ={name: "mellon"})
    assert output.text == output.raw == f"Say ${{{name}}}, not watermellon."


async def test_a_short_value_that_is_no_key_does_not_change_an_answer(serve):
    options = {"http": {"headers": {"X-City": "${CITY}"}}, "environ": {"CITY": "Oslo"}}
    assert (await read(serve, "Oslo", **options))[1].text == "Oslo"


def test_short_keys_and_numbers():
    assert knowing("s3cr3t").scrub(["as3cr3tb"]) == ["a${KEY}b"]
    assert knowing("123456789").scrub([123456789, 5, True]) == ["${KEY}", 5, True]


async def test_literal_credentials_work_and_are_masked_when_echoed(serve):
    server = serve(lambda received: {"seen": dict(received.headers), "path": received.request.raw_path})
    url = f"http://me:url-password@127.0.0.1:{server.port}/?api_key=query-secret"
    returned = repr(await attempt(url, http={"headers": {"X-Api-Key": "header-secret"}}))
    basic = base64.b64encode(b"me:url-password").decode()
    sent = server.received[0].headers
    assert (sent["X-Api-Key"], sent["Authorization"]) == ("header-secret", f"Basic {basic}")
    assert not any(secret in returned for secret in (basic, "query-secret", "header-secret"))


async def test_a_connection_error_shows_the_url_as_written(serve):
    port = serve(lambda received: "ok").port
    record, _ = await attempt("${BASE}/chat?key=query-secret", environ={"BASE": f"https://127.0.0.1:{port}"})
    assert record.error.startswith("cannot reach ${BASE}/chat?key=***: ")
    assert "127.0.0.1" not in repr(record)


def test_a_worker_reads_only_the_names_it_is_allowed():
    secrets = Secrets({"A": "1", "B": "2"}, allowed=["A"])
    assert secrets.resolve("${A}") == "1"
    with pytest.raises(InputError, match="--allow-env B"):
        secrets.resolve("${A}${B}")


def test_the_origin_is_the_scheme_host_and_port():
    def origin(url):
        return origin_hash(make_agent("${URL}").http, Secrets({"URL": url}))

    assert origin("https://a.test/x?key=1") == origin("https://me:pw@A.test:443/y")
    assert (
        len({origin(url) for url in ("https://a.test", "http://a.test:443", "https://a.test:1", "https://b.test")}) == 4
    )
    for unusable in ("", "http://a.test:port"):
        with pytest.raises(InputError):
            origin(unusable)


def test_a_profile_is_masked_at_any_depth_and_not_changed():
    kept = {
        "Authorization": "Bearer ${KEY}",
        "Accept": "text/plain",
        "Idempotency-Key": "k",
        "X-Token": "{{ input.t }}",
    }
    hidden = {"x-api-key": "abc", "Cookie": "a=b", "X-Other": "Bearer abc", "X-Auth": "0123456789abcdef-{{ id }}"}
    judge = {"http": {"url": "https://me:p@ss@a.test/?v=1&sig=abc&key=${KEY}", "headers": kept | hidden}}
    profile = {"groups": [{"config": {"judge": judge}}]}
    assert mask_credentials(profile)["groups"][0]["config"]["judge"]["http"] == {
        "url": "https://me:***@a.test/?v=1&sig=***&key=${KEY}",
        "headers": kept | dict.fromkeys(hidden, "***"),
    }
    assert judge["http"]["headers"]["x-api-key"] == "abc"


@pytest.mark.parametrize(
    ("override", "shown"),
    [
        ("agent.model=a=b", "agent.model=a=b"),
        ("agent.config.max_tokens=9", "agent.config.max_tokens=9"),
        ("agent.http.headers.Authorization=Bearer abc", "agent.http.headers.Authorization=***"),
        ("agent.http.headers.Authorization=Bearer ${KEY}", "agent.http.headers.Authorization=Bearer ${KEY}"),
        ("agent.http.headers={api-key: abc}", "agent.http.headers=***"),
        ("agent.http={url: u, headers: {api-key: abc}}", "agent.http=***"),
        ("agent.http.url=https://abc@a.test/?token=abc", "agent.http.url=https://***@a.test/?token=***"),
    ],
)
def test_overrides_are_masked(override, shown):
    assert mask_override(override) == shown


@given(st.lists(st.integers(0, 40), max_size=8))
def test_a_secret_is_found_however_it_is_split_over_a_replys_parts(cuts):
    text = "My key is sk-Alpha9Bravo, sk-Alpha9Bravo."
    edges = [0, *sorted(cuts), len(text)]
    parts = [{"type": "text", "text": text[start:end]} for start, end in pairwise(edges)]
    scrubbed = knowing("sk-Alpha9Bravo").scrub({"content": parts})["content"]
    assert "".join(part["text"] for part in scrubbed) == "My key is ${KEY}, ${KEY}."
    assert [part["type"] for part in scrubbed] == ["text"] * len(parts)


@pytest.mark.parametrize(
    ("command", "shown", "credentials"),
    [
        ("python agent.py --port 8080 --max-tokens 50", "python agent.py --port 8080 --max-tokens 50", []),
        ("PORT=8100 API_KEY=$API_KEY ./serve", "PORT=8100 API_KEY=$API_KEY ./serve", []),
        ("API_KEY='a b' DB_PASS=x ./serve", "API_KEY=*** DB_PASS=*** ./serve", ["a b"]),
        ('sh -c "serve --api-key abc --token=def"', 'sh -c "serve --api-key *** --token=***"', ["abc", "def"]),
        ("serve -H 'Authorization: Bearer abc'", "serve -H 'Authorization: Bearer ***'", ["abc"]),
        ("AUTH_ROLE=super_admin2 TOKEN_LIMIT=4096 ./serve", "AUTH_ROLE=*** TOKEN_LIMIT=4096 ./serve", []),
        ("REQUIRE_AUTH=false ./serve --sort-key created_at", "REQUIRE_AUTH=*** ./serve --sort-key ***", []),
        ("serve --api-key=abc", "serve --api-key=***", ["abc"]),
        ("ACCESS_KEY=wJa1r/K7MD+bPxRfiCY= ./serve", "ACCESS_KEY=*** ./serve", ["wJa1r/K7MD+bPxRfiCY="]),
        ("DB_PASSWORD=swordfish ./serve", "DB_PASSWORD=*** ./serve", ["swordfish"]),
        ("API_KEY_2=sk-Zq7Wx4Yv9Tb2Ur5Sp8Qn3 ./serve", "API_KEY_2=*** ./serve", ["sk-Zq7Wx4Yv9Tb2Ur5Sp8Qn3"]),
        ("serve --db postgres://me:abc@host/db", "serve --db postgres://me:***@host/db", ["abc"]),
        ("serve sk-Zq7Wx4Yv9Tb2Ur5Sp8Qn3", "serve ***", []),
        ("llama-server -hf Qwen/Qwen2.5-0.5B-Instruct-GGUF", "llama-server -hf Qwen/Qwen2.5-0.5B-Instruct-GGUF", []),
    ],
)
def test_commands_are_masked(command, shown, credentials):
    assert (mask_command(command), list(command_credentials(command))) == (shown, credentials)

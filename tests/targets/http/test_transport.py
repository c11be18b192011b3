import asyncio
import gzip
import socket
import ssl

import pytest
import trustme
from aiohttp import web

from tests.targets.calling import IDS, attempt, client_for, make_case, raw, read
from vigilo.model.limits import MAX_REPLY_BYTES
from vigilo.policy.stopping import is_outage


@pytest.fixture
def closed_url():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/"


@pytest.fixture
async def serve_bytes():
    """A server that answers any request with these bytes, and hangs up."""
    servers = []

    async def start(content, tls=None):
        async def answer(reader, writer):
            await reader.readuntil(b"}}")
            writer.write(content)
            writer.close()

        servers.append(await asyncio.start_server(answer, "127.0.0.1", 0, ssl=tls))
        return f"{'https' if tls else 'http'}://127.0.0.1:{servers[-1].sockets[0].getsockname()[1]}/"

    yield start
    for server in servers:
        server.close()


async def test_an_error_status_is_never_an_answer(serve):
    record, output = await read(serve, web.Response(status=500, text="internal error"))
    assert (record.status, record.error_kind, record.http_status, output) == ("failed", "http_status", 500, None)
    assert (record.error, record.error_body) == ("HTTP 500 Internal Server Error", "internal error")


async def test_a_long_error_body_is_shortened(serve):
    record, _ = await read(serve, web.json_response({"trace": "x" * 100_000}, status=502))
    assert len(record.error_body) == 4000


async def test_a_redirect_is_not_followed(serve):
    elsewhere = serve(lambda received: "ok")
    record, _ = await read(serve, web.Response(status=307, headers={"Location": elsewhere.url}))
    assert (record.http_status, elsewhere.received) == (307, [])
    assert "redirects are not followed" in record.error


@pytest.mark.parametrize(
    "options",
    [
        {"defaults": {"request_timeout_secs": 0.3}},
        {"defaults": {"request_timeout_secs": 999}, "http": {"timeout_secs": 0.3}},
    ],
)
async def test_the_timeout_covers_a_reply_that_drips_for_ever(serve, options):
    async def drip(received):
        response = web.StreamResponse()
        await response.prepare(received.request)
        while True:
            await response.write(b"x")
            await asyncio.sleep(0.02)

    record, output = await attempt(serve(drip).url, **options)
    assert (record.error_kind, record.error, output) == ("timeout", "no complete reply within 0.3 s", None)


async def test_the_size_limit_applies_after_decompression(serve):
    def zipped(size):
        return raw(gzip.compress(b"a" * size, 1), "text/plain", **{"Content-Encoding": "gzip"})

    assert len((await read(serve, zipped(MAX_REPLY_BYTES)))[1].text) == MAX_REPLY_BYTES
    record, _ = await read(serve, zipped(MAX_REPLY_BYTES + 1))
    assert (record.error_kind, record.error) == ("bad_reply", "the reply is larger than 16 MiB")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "closed before"),
        (b"SSH-2.0-server\r\n\r\n", "not valid HTTP"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf", "cut short"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n", "cut short"),
        (b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 4\r\n\r\nnope", "wrongly encoded"),
    ],
)
async def test_a_broken_reply_is_a_failed_attempt(serve_bytes, content, words):
    record, output = await attempt(await serve_bytes(content))
    assert (record.error_kind, output) == ("connection", None)
    assert words in record.error


async def test_a_refused_connection(closed_url):
    record, _ = await attempt(closed_url)
    assert record.error == f"cannot reach {closed_url}: connection refused"
    assert is_outage(record)


async def test_a_name_that_is_not_found(monkeypatch):
    def not_found(*args, **kwargs):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", not_found)
    record, _ = await attempt("http://localhost/")
    assert (record.error_kind, record.error) == (
        "unreachable",
        "cannot reach http://localhost/: the host name was not found",
    )


async def test_a_private_authority_is_trusted_through_ssl_cert_file(serve_bytes, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    url = await serve_bytes(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", tls)
    record, _ = await attempt(url)
    assert record.error_kind == "unreachable"
    assert "SSL_CERT_FILE" in record.error
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert (await attempt(url))[1].text == "ok"


async def test_a_certificate_for_another_host_is_not_blamed_on_its_authority(serve_bytes, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("other.example").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    record, _ = await attempt(await serve_bytes(b"", tls))
    assert "not valid for '127.0.0.1'" in record.error
    assert "SSL_CERT_FILE" not in record.error


async def test_https_to_a_plain_port(serve):
    record, _ = await attempt(serve(lambda received: "ok").url.replace("http", "https"))
    assert record.error_kind == "unreachable"


async def test_proxy_variables_are_honoured(serve, monkeypatch):
    agent, proxy = serve(lambda received: "direct"), serve(lambda received: "proxied")
    monkeypatch.setenv("http_proxy", f"me:pw@127.0.0.1:{proxy.port}")
    monkeypatch.setenv("no_proxy", "")
    assert (await attempt(agent.url))[1].text == "proxied"
    assert proxy.received[0].headers["Proxy-Authorization"] == "Basic bWU6cHc="
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    assert (await attempt(agent.url))[1].text == "direct"


@pytest.mark.parametrize(("ranges", "route"), [("::1/128, 127.0.0.0/8", "direct"), ("10.0.0.0/8,junk/", "proxied")])
async def test_no_proxy_takes_ranges(serve, monkeypatch, ranges, route):
    monkeypatch.setenv("http_proxy", serve(lambda received: "proxied").url)
    monkeypatch.setenv("no_proxy", ranges)
    assert (await attempt(serve(lambda received: "direct").url))[1].text == route


async def test_a_socks_proxy_is_named_and_sent_nothing(serve, monkeypatch):
    proxy = serve(lambda received: "proxied")
    monkeypatch.setenv("all_proxy", f"socks5://me:proxy-password@127.0.0.1:{proxy.port}")
    monkeypatch.setenv("http_proxy", "")
    monkeypatch.setenv("no_proxy", "")
    record, _ = await attempt(serve(lambda received: "direct").url)
    assert f"the proxy socks5://127.0.0.1:{proxy.port}: Vigilo uses only HTTP proxies" in record.error
    assert proxy.received == []


async def test_a_dead_proxy_is_named_without_its_password(serve, closed_url, monkeypatch):
    monkeypatch.setenv("http_proxy", closed_url.replace("//", "//me:proxy-password@"))
    monkeypatch.setenv("no_proxy", "")
    record, _ = await attempt(serve(lambda received: "direct").url)
    assert "through the proxy" in record.error
    assert "proxy-password" not in repr(record)


async def test_cancelling_an_attempt_frees_its_place(serve):
    async def hang_once(received):
        if len(server.received) == 1:
            await asyncio.Event().wait()
        return "ok"

    server = serve(hang_once)
    async with client_for(server.url, concurrency=1) as client:
        stuck = asyncio.create_task(client.attempt(make_case(), IDS))
        while not server.received:  # noqa: ASYNC110 (the server runs in another thread)
            await asyncio.sleep(0.01)
        stuck.cancel()
        with pytest.raises(asyncio.CancelledError):
            await stuck
        assert (await client.attempt(make_case(), IDS))[1].text == "ok"

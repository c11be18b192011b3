"""One HTTP exchange, bounded in time and in size."""

import math
import os
import ssl
import urllib.request
import zlib
from collections.abc import Mapping
from urllib.parse import urlsplit

import aiohttp
import webencodings

from vigilo.model.limits import MAX_REPLY_BYTES, MIB
from vigilo.support.secrets import Secrets
from vigilo.targets.base import CallError
from vigilo.targets.http.endpoint import Endpoint
from vigilo.targets.http.statuses import status_name
from vigilo.targets.http.wire import HttpResponse

# Under the five seconds after which uvicorn and Node close an idle connection, so that we do not race them.
_KEEP_ALIVE_SECS = 4
_MAX_HEADER_BYTES = 64 * 1024

_GZIP_START = b"\x1f\x8b"
_BLOCK_BYTES = 16 * 1024


class Transport:
    """It must be made, used and closed on one event loop."""

    def __init__(self, endpoint: Endpoint, timeout_secs: float, secrets: Secrets) -> None:
        self._endpoint = endpoint
        self._secrets = secrets
        self._timeout_secs = timeout_secs
        # aiohttp's `trust_env` would look this up in a thread for every call, and add credentials from ~/.netrc.
        self._proxy = _proxy_for(endpoint.url)
        uses_tls = any(urlsplit(url).scheme == "https" for url in (endpoint.url, self._proxy or ""))
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=_KEEP_ALIVE_SECS, ssl=ssl.create_default_context() if uses_tls else True
            ),
            headers=endpoint.fixed_headers,
            auto_decompress=False,
            proxy=self._proxy,
            timeout=aiohttp.ClientTimeout(total=timeout_secs, ceil_threshold=math.inf),
            # A session cookie would join the conversations of separate cases.
            cookie_jar=aiohttp.DummyCookieJar(),
            max_field_size=_MAX_HEADER_BYTES,
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(self, body: bytes, headers: Mapping[str, str] | None) -> HttpResponse:
        """Raises CallError."""
        endpoint = self._endpoint
        try:
            async with self._session.request(
                endpoint.method, endpoint.url, data=body, headers=headers, allow_redirects=False
            ) as response:
                content = bytearray()
                while chunk := await response.content.readany():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        response.close()
                        raise _too_large()
        except TimeoutError:
            raise CallError("timeout", f"no complete reply within {self._timeout_secs:g} s") from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise self._explain(error) from None
        plain = decompressed(bytes(content), ",".join(response.headers.getall("Content-Encoding", ())))
        encoding = webencodings.lookup(response.charset or "utf-8") or webencodings.UTF8
        text = webencodings.decode(plain, encoding)[0]
        return HttpResponse(response.status, response.headers, text, self._secrets.scrub)

    def _explain(self, error: Exception) -> CallError:
        """aiohttp's own messages quote the resolved URL, so none is passed on."""
        if cause := _why_unreachable(error):
            route = " through the proxy that the environment names" if self._proxy else ""
            return CallError("unreachable", f"cannot reach {self._endpoint.shown_url}{route}: {cause}")
        if isinstance(error, aiohttp.ClientResponseError):
            return CallError("connection", "the reply is not valid HTTP: check the scheme and port in `http.url`")
        if isinstance(error, aiohttp.ClientPayloadError | aiohttp.http.HttpProcessingError):
            return _cut_short()
        return CallError("connection", "the connection was closed before the reply was complete")


def _why_unreachable(error: Exception) -> str | None:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return "its TLS certificate is untrusted, expired or for another host (for a private CA, set SSL_CERT_FILE)"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed (does it serve https?)"
        case aiohttp.ClientConnectorDNSError():
            return "the host name was not found"
        case aiohttp.ClientConnectorError():
            return os.strerror(error.errno).lower() if error.errno else "no connection could be made"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {status_name(error.status)}"
        case aiohttp.InvalidURL() | aiohttp.NonHttpUrlClientError():
            return "the address is not a valid http or https URL"
    return None


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _too_large() -> CallError:
    return CallError("bad_reply", f"the reply is larger than {MAX_REPLY_BYTES // MIB} MiB")


def _cut_short() -> CallError:
    message = "the reply's body was cut short or wrongly encoded: check the agent, and any proxy before it"
    return CallError("connection", message)


def decompressed(content: bytes, content_encoding: str) -> bytes:
    """Raises CallError. aiohttp's own decoder would take half a gzip stream for a whole one."""
    for name in reversed(content_encoding.lower().replace(",", " ").split()):
        if name in ("gzip", "x-gzip"):
            content = _inflated(content, zlib.MAX_WBITS | 16)
        elif name == "deflate":
            # Some servers leave out the zlib header, whose first byte names method 8.
            content = _inflated(content, zlib.MAX_WBITS if content and content[0] & 15 == 8 else -zlib.MAX_WBITS)
        # Some servers put the charset in this header.
        elif content and name not in ("identity", "none") and not webencodings.lookup(name):
            message = "the reply's Content-Encoding cannot be decoded: have the server send gzip, deflate or none"
            raise CallError("bad_reply", message, {"Content-Encoding": content_encoding})
    if content.startswith(_GZIP_START):
        raise CallError("bad_reply", "the reply is compressed, but not labelled so: send `Content-Encoding: gzip`")
    return content


def _inflated(content: bytes, window_bits: int) -> bytes:
    plain, stream = bytearray(), None
    for start in range(0, len(content), _BLOCK_BYTES):
        block = content[start : start + _BLOCK_BYTES]
        while block:
            if stream is None or stream.eof:  # one gzip member may follow another
                stream = zlib.decompressobj(window_bits)
            try:
                plain += stream.decompress(block, MAX_REPLY_BYTES + 1 - len(plain))
            except zlib.error:
                raise _cut_short() from None
            if len(plain) > MAX_REPLY_BYTES:
                raise _too_large()
            block = stream.unused_data
    if stream and not stream.eof:
        raise _cut_short()
    return bytes(plain)

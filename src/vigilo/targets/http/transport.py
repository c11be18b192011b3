"""One HTTP exchange, bounded in time and in size."""

import asyncio
import math
import os
import ssl
import sys
from collections.abc import Mapping
from typing import cast
from urllib.parse import quote, urlsplit

import aiohttp
import truststore
import webencodings
from yarl import URL

from vigilo.model.limits import MAX_REPLY_BYTES
from vigilo.support.secrets import Secrets
from vigilo.support.timings import TIMINGS
from vigilo.targets.base import CallError
from vigilo.targets.http.compression import cut_short, decompressed, too_large
from vigilo.targets.http.endpoint import Endpoint, split_origin
from vigilo.targets.http.proxies import proxy_for, proxy_name
from vigilo.targets.http.statuses import status_name
from vigilo.targets.http.streams import StreamReader
from vigilo.targets.http.wire import HttpResponse

# Under the five seconds after which uvicorn and Node close an idle connection, so that we do not race them.
_KEEP_ALIVE_SECS = 4
_MAX_HEADER_BYTES = 64 * 1024

_BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
# These are OpenSSL's codes for a chain that leads to no trusted root.
_UNKNOWN_AUTHORITY = (2, 18, 19, 20, 21)
_URL_SYNTAX = "%/?#&=:@!$'()*+,;"


class Transport:
    """Sends one target's requests. It must be made, used and closed on one event loop."""

    def __init__(self, endpoint: Endpoint, timeout_secs: float, secrets: Secrets) -> None:
        self._endpoint = endpoint
        self._secrets = secrets
        self.timeout_secs = timeout_secs
        self._proxy = proxy_for(endpoint.url)
        uses_tls = any(urlsplit(url).scheme == "https" for url in (endpoint.url, self._proxy or ""))
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=_KEEP_ALIVE_SECS, ssl=_tls_context() if uses_tls else True
            ),
            headers=endpoint.fixed_headers,
            auto_decompress=False,
            proxy=self._proxy,
            # A session cookie would join the conversations of separate cases.
            cookie_jar=aiohttp.DummyCookieJar(),
            max_field_size=_MAX_HEADER_BYTES,
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(
        self,
        url: str,
        body: bytes | None,
        headers: Mapping[str, str] | None,
        secs_left: float,
        stream: StreamReader | None,
    ) -> HttpResponse:
        """Raises CallError. A response with a status of success is fed to `stream` as it comes."""
        if self._proxy and not self._proxy.lower().startswith(("http://", "https://")):
            raise self._unreachable(
                "Vigilo uses only HTTP proxies, so name one in HTTPS_PROXY, or the host in NO_PROXY"
            )
        try:
            async with self._session.request(
                self._endpoint.method,
                _as_encoded(url) if self._endpoint.is_templated else url,
                data=body,
                headers=headers,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=secs_left, ceil_threshold=math.inf),
            ) as response:
                if stream and 200 <= response.status < 300:
                    text = await _streamed_text(response, stream)
                    reducer = None if stream.came_whole else stream.reducer
                else:
                    text, reducer = await _whole_text(response), None
        except TimeoutError:
            raise self.too_late() from None
        except _BROKEN as error:
            raise self._explain(error) from None
        return HttpResponse(response.status, response.headers, text, self._secrets.scrub, reducer)

    def too_late(self) -> CallError:
        return CallError("timeout", f"no complete reply within {self.timeout_secs:g} s")

    def _unreachable(self, cause: str) -> CallError:
        route = f" through the proxy {proxy_name(self._proxy)}" if self._proxy else ""
        return CallError("unreachable", f"cannot reach {self._endpoint.shown_url}{route}: {cause}")

    def _explain(self, error: Exception) -> CallError:
        """aiohttp's own messages quote the resolved URL, so none is passed on."""
        if cause := _why_unreachable(error):
            return self._unreachable(cause)
        if isinstance(error, aiohttp.ClientResponseError):
            return CallError("connection", "the reply is not valid HTTP: check the scheme and port in `http.url`")
        if isinstance(error, aiohttp.ClientPayloadError | aiohttp.http.HttpProcessingError):
            return cut_short()
        return CallError("connection", "the connection was closed before the reply was complete")


def _tls_context() -> ssl.SSLContext:
    """Trusts the system's own roots, and SSL_CERT_FILE. Python 3.13's default would refuse many a private CA."""
    # On Linux those are OpenSSL's, and truststore would read them all again for each connection.
    context = (ssl if sys.platform == "linux" else truststore).SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    return cast("ssl.SSLContext", context)


def _as_encoded(url: str) -> URL:
    """yarl would decode some of what was encoded to keep a value apart from the URL around it, such as `;`."""
    origin, rest = split_origin(url)
    return URL(f"{URL(origin)}{quote(rest, safe=_URL_SYNTAX)}", encoded=True)


async def _read_more(response: aiohttp.ClientResponse, size: int) -> bytes:
    chunk = await response.content.readany()
    if size + len(chunk) > MAX_REPLY_BYTES:
        raise too_large()
    return chunk


def _charset(response: aiohttp.ClientResponse) -> webencodings.Encoding:
    return ((name := response.charset) and webencodings.lookup(name)) or webencodings.UTF8


async def _whole_text(response: aiohttp.ClientResponse) -> str:
    content = bytearray()
    while chunk := await _read_more(response, len(content)):
        content += chunk
    plain = decompressed(bytes(content), ",".join(response.headers.getall("Content-Encoding", ())))
    return webencodings.decode(plain, _charset(response))[0]


async def _streamed_text(response: aiohttp.ClientResponse, stream: StreamReader) -> str:
    """Gives the text only if it turns out to be one whole body."""
    stream.status = response.status
    if response.headers.get("Content-Encoding", "identity").lower() != "identity":
        # It was asked for uncompressed, so this is rare enough to be read in one piece.
        pieces = [await _whole_text(response)]
        stream.feed(pieces[0])
    else:
        pieces, size, decoder = [], 0, webencodings.IncrementalDecoder(_charset(response))
        try:
            async with asyncio.timeout(None) as closing:
                while chunk := await _read_more(response, size):
                    size += len(chunk)
                    pieces.append(decoder.decode(chunk))
                    stream.feed(pieces[-1])
                    if stream.reducer.is_done != (closing.when() is not None):
                        now = asyncio.get_running_loop().time()
                        closing.reschedule(now + TIMINGS.stream_close if stream.reducer.is_done else None)
        except (TimeoutError, *_BROKEN):
            if not stream.is_complete:
                raise
        pieces.append(decoder.decode(b"", final=True))
        stream.feed(pieces[-1])
    stream.feed("", is_last=True)
    return "".join(pieces) if stream.came_whole else ""


def _why_unreachable(error: Exception) -> str | None:
    match error:
        case aiohttp.ClientConnectorCertificateError(certificate_error=fault):
            cause = getattr(fault, "verify_message", None) or "it is not trusted"
            is_unknown = getattr(fault, "verify_code", None) in _UNKNOWN_AUTHORITY
            remedy = " (for a private CA, SSL_CERT_FILE must name a file that holds it)" if is_unknown else ""
            return f"its TLS certificate was refused: {cause.rstrip('.')}{remedy}"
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

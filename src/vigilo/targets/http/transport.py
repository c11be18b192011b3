"""One HTTP exchange, bounded in time and in size."""

import math
import os
import ssl
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

import aiohttp
import webencodings

from vigilo.model.limits import MAX_REPLY_BYTES
from vigilo.targets.failures import CallError, status_name
from vigilo.targets.http import compression
from vigilo.targets.http.endpoint import Endpoint

# Under the five seconds after which uvicorn and Node close an idle connection, so that we do not race them.
_KEEP_ALIVE_SECS = 4
_MAX_HEADER_BYTES = 64 * 1024


@dataclass(slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    text: str

    @property
    def content_type(self) -> str:
        # No content is what a 204 promises, whatever it is labelled as.
        return "" if self.status == 204 else self.headers.get("Content-Type", "")


class Transport:
    """Must be made, used and closed on one event loop."""

    def __init__(self, endpoint: Endpoint, timeout_secs: float) -> None:
        self._endpoint = endpoint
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

    async def send(self, body: bytes, headers: Mapping[str, str] | None) -> Response:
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
                        raise compression.too_large()
        except TimeoutError:
            raise CallError("timeout", f"no complete reply within {self._timeout_secs:g} s") from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise self._explain(error) from None
        plain = compression.decompressed(bytes(content), ",".join(response.headers.getall("Content-Encoding", ())))
        encoding = webencodings.lookup(response.charset or "utf-8") or webencodings.UTF8
        return Response(response.status, response.headers, webencodings.decode(plain, encoding)[0])

    def _explain(self, error: Exception) -> CallError:
        """aiohttp's own messages quote the resolved URL, so none is passed on."""
        if cause := _why_unreachable(error):
            route = " through the proxy that the environment names" if self._proxy else ""
            return CallError("unreachable", f"cannot reach {self._endpoint.shown_url}{route}: {cause}")
        if isinstance(error, aiohttp.ClientResponseError):
            return CallError("connection", "the reply is not valid HTTP: check the scheme and port in `http.url`")
        if isinstance(error, aiohttp.ClientPayloadError | aiohttp.http.HttpProcessingError):
            return compression.cut_short()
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

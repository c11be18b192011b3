"""The proxy that the environment names for a URL."""

import urllib.request
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit


def proxy_for(url: str) -> str | None:
    """aiohttp's `trust_env` would look this up in a thread for every call, and add credentials from ~/.netrc."""
    parts = urlsplit(url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    if any(_is_in_range(parts.hostname or "", entry.strip()) for entry in proxies.get("no", "").split(",")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def proxy_name(proxy: str) -> str:
    """Gives its address without the user and password."""
    scheme, _, rest = proxy.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2].rstrip('/')}"


def _is_in_range(host: str, entry: str) -> bool:
    """curl and Go take ranges such as `10.0.0.0/8` in NO_PROXY, and urllib does not."""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    return False

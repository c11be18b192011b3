"""Decompresses a body, only if it is whole and within the limit on size."""

import zlib

import webencodings

from vigilo.model.limits import MAX_REPLY_BYTES, MIB
from vigilo.targets.base import CallError

_GZIP_START = b"\x1f\x8b"
_BLOCK_BYTES = 16 * 1024


def too_large() -> CallError:
    return CallError("bad_reply", f"the reply is larger than {MAX_REPLY_BYTES // MIB} MiB")


def cut_short() -> CallError:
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
                raise cut_short() from None
            if len(plain) > MAX_REPLY_BYTES:
                raise too_large()
            block = stream.unused_data
    if stream and not stream.eof:
        raise cut_short()
    return bytes(plain)

"""A file as text, whole or line by line. Every kind of line end becomes a line feed."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from pathlib import Path
from typing import cast

import webencodings

from vigilo.model.errors import InputError, Problem
from vigilo.model.jsonvalue import well_formed
from vigilo.model.limits import DEFAULT_DATASET, DEFAULT_PROFILE, MAX_CASE_BYTES, MAX_DOCUMENT_BYTES, MIB

_CHUNK_BYTES = 256 * 1024
_DEFAULT_OF = {DEFAULT_PROFILE: "--profile-file", DEFAULT_DATASET: "--dataset-file"}
NAME_THE_ENCODING = (
    "Save it as UTF-8. Cases or labels may instead have their encoding named: `--encoding windows-1252`."
)

CASE_TOO_LARGE = Problem(
    f"the case is larger than {MAX_CASE_BYTES // MIB} MiB", "Shorten it, or give the agent a reference to the content."
)
_LFS_POINTER, _LFS_POINTER_BYTES = b"version https://git-lfs.github.com/spec/", 1024


class TextFile:
    """Reading raises InputError for whatever keeps the file from being text. A `.gz` is decompressed as it is read."""

    def __init__(self, name: str, encoding: str | None = None) -> None:
        self.name = name
        self.path = Path(name)
        self.is_compressed = self.path.suffix.lower() == ".gz"
        unpacked = Path(self.path.stem) if self.is_compressed else self.path
        self.stem, self.suffix = unpacked.stem, unpacked.suffix.lower()
        self._encoding = well_formed(encoding or "utf-8")

    def error(self, message: str, remedy: str, line: int | None = None) -> InputError:
        return InputError(Problem(message, remedy, file=self.name, line=line))

    def size(self) -> int:
        try:
            return self.path.stat().st_size
        except (OSError, ValueError) as error:
            raise self.unreadable(error) from None

    def check_present(self) -> None:
        """Raises InputError if the file is missing, or only stands in for its content."""
        is_small = self.size() < _LFS_POINTER_BYTES and self.path.is_file()
        try:
            if is_small and self.path.read_bytes().startswith(_LFS_POINTER):
                raise self.error("this is a Git LFS pointer, not the file itself", "Fetch it with `git lfs pull`.")
        except OSError as error:
            raise self.unreadable(error) from None

    def read(self) -> str:
        message = f"the file is larger than {MAX_DOCUMENT_BYTES // MIB} MiB"
        too_large = self.error(message, "Keep a dataset of this size as JSON Lines (.jsonl), which is streamed.")
        if self.size() > MAX_DOCUMENT_BYTES:
            raise too_large
        chunks: list[str] = []
        size = 0
        for chunk in self._chunks(lambda: 1 + sum(each.count("\n") for each in chunks)):
            chunks.append(chunk)
            size += len(chunk.encode())
            if size > MAX_DOCUMENT_BYTES:  # A pipe or a compressed file does not tell its size beforehand.
                raise too_large
        return "".join(chunks)

    def lines(self, longest: float = MAX_CASE_BYTES) -> Iterator[str]:
        """Lines without their ends. Unlike `str.splitlines`, this leaves U+2028 and its like inside a line."""
        unfinished: list[str] = []
        length, number = 0, 1
        for chunk in self._chunks(lambda: number):  # noqa: B023 (it is meant to see the latest)
            start = 0
            # On long lines, `find` is many times as fast as `split`.
            while (end := chunk.find("\n", start)) >= 0 and length + end - start <= longest:
                line, start = chunk[start:end], end + 1
                if length:
                    line, unfinished, length = "".join([*unfinished, line]), [], 0
                number += 1
                yield line
            unfinished.append(chunk[start:])
            length += len(chunk) - start
            if length > longest:
                raise self.error(CASE_TOO_LARGE.message, CASE_TOO_LARGE.remedy, number)
        if length:
            yield "".join(unfinished)

    def is_misread(self) -> bool:
        """Whether the file is sound UTF-8, which the encoding that was named reads as other text."""
        if self._encoding == "utf-8" or not self.path.is_file():  # A pipe can be read only once.
            return False
        try:
            pairs = zip(self.lines(inf), TextFile(self.name).lines(inf), strict=False)
            return sum(line != as_utf8 and not as_utf8.isascii() for line, as_utf8 in pairs) > 0
        except InputError:
            return False

    def _chunks(self, line_reached: Callable[[], int]) -> Iterator[str]:
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        try:
            with gzip.open(self.path) if self.is_compressed else self.path.open("rb") as file:
                blocks = iter(partial(file.read, _CHUNK_BYTES), b"")
                # `surrogatepass` is as strict as `strict`, but for the lone surrogates that are to become U+FFFD.
                chunks, _ = webencodings.iter_decode(blocks, _encoding_named(self._encoding), "surrogatepass")
                for chunk in cast(Iterator[str], chunks):
                    yield well_formed(line_ends.decode(chunk))
        except UnicodeDecodeError as error:
            message = f"byte 0x{error.object[error.start]:02X} is not {self._encoding} text"
            line = line_reached() + error.object.count(b"\n", 0, error.start)
            raise self.error(message, NAME_THE_ENCODING, line) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            remedy = "Download or compress it again. If it is not compressed, drop `.gz` from its name."
            raise self.error(f"the file is not whole gzip data: {error}", remedy) from None
        except LookupError:
            remedy = "Name one such as utf-8, utf-16, latin-1, shift_jis or windows-1252, which Windows calls ANSI."
            raise InputError(Problem(f"unknown encoding `{self._encoding}`", remedy, file="--encoding")) from None
        except (OSError, ValueError) as error:
            raise self.unreadable(error) from None
        yield line_ends.decode("", final=True)

    def unreadable(self, error: OSError | ValueError) -> InputError:
        if isinstance(error, FileNotFoundError):
            remedy = "Check the path. A relative one starts at the current folder."
            if option := _DEFAULT_OF.get(self.name):
                remedy = f"Go to its folder, or name another with {option}. `vigilo init --python` writes an example."
            return self.error("there is no such file", remedy)
        if isinstance(error, IsADirectoryError):
            return self.error("this is a folder", "Name a file.")
        reason = error.strerror if isinstance(error, OSError) else error
        return self.error(f"the file cannot be read: {reason}", "Check its path and its permissions.")


def _encoding_named(name: str) -> webencodings.Encoding:
    """By a browser's name or Python's. As in browsers, Latin-1 is Windows-1252, which is what Excel saves as that."""
    if known := webencodings.lookup(name):
        return known
    "a".encode(name)  # Raises LookupError for a codec that is not for text, such as `hex`.
    codec = codecs.lookup(name)
    return webencodings.lookup(codec.name) or webencodings.Encoding(codec.name, codec)


def check_case_size(text: str) -> None:
    if len(text) > MAX_CASE_BYTES // 4 and len(text.encode()) > MAX_CASE_BYTES:
        raise InputError(CASE_TOO_LARGE)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1

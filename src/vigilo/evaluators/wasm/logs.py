"""What a component logs and prints during one call."""

from vigilo.evaluators.wasm.limits import MAX_LOG_BYTES


class Tail:
    """The end of a stream, which is where a crash explains itself."""

    def __init__(self) -> None:
        self._kept = b""
        self._was_cut = False

    def write(self, chunk: bytes) -> None:
        written = self._kept + chunk
        self._was_cut |= len(written) > MAX_LOG_BYTES
        self._kept = written[-MAX_LOG_BYTES:]

    def take(self) -> str:
        """What was written since it was last taken."""
        text = "…" * self._was_cut + self._kept.decode(errors="replace").rstrip()
        self._kept, self._was_cut = b"", False
        return text


class Logs:
    def __init__(self) -> None:
        self.log = Tail()
        self.stdout = Tail()
        self.stderr = Tail()

    def take(self) -> dict[str, str]:
        return {name: text for name, tail in vars(self).items() if (text := tail.take())}

"""Components in the text format, which compile in milliseconds. Each returns an answer laid out in its memory."""

import struct
from pathlib import Path

TYPES = Path(__file__).with_name("types.wat").read_text(encoding="utf-8")

DIMENSIONS = ["correctness", "format", "safety", "quality", "latency", "tool-use", "calibration"]
STATUSES = ["passed", "failed", "error", "skipped"]
SEVERITIES = ["none", "low", "medium", "high", "critical"]
PREFERENCES = ["preferred", "tie", "not-preferred"]
SCALES = ["binary", "range", "normalized", "severity-mapped", "preference", "informational"]

ANSWER = 64
"""The address of what `evaluate` returns. The bytes below it are free for a guest's own use."""


class Memory:
    """Values as the component model's canonical ABI lays them out."""

    def __init__(self):
        self.data = bytearray(ANSWER + 72)
        self._addresses = {}

    def span(self, content, length):
        if content not in self._addresses:
            self.data += bytes(-len(self.data) % 8)
            self._addresses[content] = len(self.data)
            self.data += content
        return struct.pack("<II", self._addresses[content], length)

    def text(self, text):
        content = text if isinstance(text, bytes) else text.encode()
        return self.span(content, len(content))

    def items(self, items):
        return self.span(b"".join(items), len(items))

    def option(self, text):
        return bytes(12) if text is None else struct.pack("<I", 1) + self.text(text)

    def finding(
        self,
        score=("binary", True),
        status="passed",
        dimension="quality",
        blocking=False,
        severity="none",
        category=None,
        reason=None,
        evidence="{}",
        tags=(),
    ):
        case = DIMENSIONS.index(dimension) if dimension in DIMENSIONS else len(DIMENSIONS)
        return b"".join(
            [
                struct.pack("<I8sI", case, self.text(dimension), STATUSES.index(status)),
                struct.pack("<Q24s", SCALES.index(score[0]), _score_payload(*score)),
                struct.pack("<?Bxx", blocking, SEVERITIES.index(severity)),
                self.option(category),
                self.option(reason),
                self.text(evidence),
                self.items([self.text(tag) for tag in tags]),
                bytes(4),
            ]
        )

    def answer(self, findings, metadata, error):
        if error is None:
            identity = (
                self.text("acme") + self.text("fixed") + self.text("9") + self.option(None) + self.option("0.1.0")
            )
            results = self.items([self.finding(**finding) for finding in findings])
            answer = bytes(4) + identity + results + self.text(metadata)
        else:
            answer = self.option(error)
        self.data[ANSWER : ANSWER + len(answer)] = answer
        return "".join(f"\\{byte:02x}" for byte in self.data)


def _score_payload(scale, *values):
    if scale == "severity-mapped":
        return bytes([SEVERITIES.index(*values)])
    if scale == "preference":
        return bytes([PREFERENCES.index(*values)])
    return bytes(values) if scale == "binary" else struct.pack(f"<{len(values)}d", *values)


def guest(findings=({},), *, metadata="{}", error=None, body="", fields="", imports="", lowered="", pages=64):
    """`body` runs in `evaluate`, and `fields` go in its core module, which can import the `lowered` exports."""
    return f"""(component {TYPES}
      (core module $heap
        (memory (export "memory") {pages})
        (global $next (mut i32) (i32.const 0x300000))
        (func (export "realloc") (param i32 i32 i32) (param $size i32) (result i32)
          (global.get $next)
          (global.set $next (i32.and (i32.add (global.get $next) (i32.add (local.get $size) (i32.const 7)))
                                     (i32.const -8)))))
      (core instance $heap (instantiate $heap))
      (alias core export $heap "memory" (core memory $memory))
      (alias core export $heap "realloc" (core func $realloc))
      {imports}
      (core module $main
        (import "host" "memory" (memory 1))
        {fields}
        (data (i32.const 0) "{Memory().answer(findings, metadata, error)}")
        (func $evaluate (export "evaluate") (param i32) (result i32) {body} (i32.const {ANSWER})))
      (core instance $main (instantiate $main (with "host" (instance (export "memory" (memory $memory)) {lowered}))))
      (func $evaluate (param "input" $input) (result (result $output (error string)))
        (canon lift (core func $main "evaluate") (memory $memory) (realloc $realloc)))
      (instance $evaluator (export "evaluate" (func $evaluate)))
      (export "vigilo:evaluator/evaluator@0.1.0" (instance $evaluator)))""".encode()

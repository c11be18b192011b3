"""Default and greatest sizes. Nothing is imported here, since `--help` reads them."""

MIB = 1024 * 1024

MAX_NESTING = 100
MAX_CASE_BYTES = 16 * MIB
MAX_REPLY_BYTES = 16 * MIB
MAX_TRACE_BYTES = 16 * MIB
MAX_TRACE_SPANS = 10_000
MAX_DOCUMENT_BYTES = 256 * MIB
MAX_ERROR_BODY_CHARS = 4000
MAX_TRIALS = 1000
MIN_ALPHA = 1e-300
"""Half of it must still be a number above zero."""

DEFAULT_CONCURRENCY = 8
DEFAULT_DRAW_SIZE = 30
DEFAULT_PROFILE = "profile.yaml"
DEFAULT_DATASET = "dataset.yaml"

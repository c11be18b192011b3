"""The interface between Vigilo and a component, and what a component may use. Neither needs the `wasm` extra.

The time that one call may take is the profile's `evaluator_timeout_secs`.
"""

from importlib.resources import files

from vigilo.model.limits import MIB

EVALUATOR = "vigilo:evaluator/evaluator@0.1.0"
EXECUTOR = "vigilo:evaluator/executor@0.1.0"
LOG_LEVELS = ("trace", "debug", "warn", "error")

MAX_COMPONENT_BYTES = 128 * MIB
MAX_MEMORY_BYTES = 256 * MIB
MAX_OUTPUT_BYTES = 4 * MIB
MAX_FINDINGS = 1000
MAX_LOG_BYTES = 8192

COMPILE_TIMEOUT_SECS = 600.0
START_TIMEOUT_SECS = 30.0

# The memory limit is for each memory, hence only one. A Python guest is made of some dozens of core instances.
STORE_LIMITS = {
    "memory_size": MAX_MEMORY_BYTES,
    "memories": 1,
    "instances": 256,
    "tables": 16,
    "table_elements": 250_000,
}


def wit_text() -> str:
    return files("vigilo.evaluators.wasm").joinpath("evaluator.wit").read_text(encoding="utf-8")

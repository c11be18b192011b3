"""What a component may use. The time that one call may take is the profile's `evaluator_timeout_secs`."""

from vigilo.model.limits import MIB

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

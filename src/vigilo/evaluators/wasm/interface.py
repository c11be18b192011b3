"""The interface between Vigilo and a component. Reading it does not need the `wasm` extra."""

from importlib.resources import files

EVALUATOR = "vigilo:evaluator/evaluator@0.1.0"
EXECUTOR = "vigilo:evaluator/executor@0.1.0"
LOG_LEVELS = ("trace", "debug", "warn", "error")


def wit_text() -> str:
    return files("vigilo.evaluators.wasm").joinpath("evaluator.wit").read_text(encoding="utf-8")

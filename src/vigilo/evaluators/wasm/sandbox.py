"""Calls a component with no files, network or environment, in a child that is killed if it takes too long."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from wasmtime import Engine, Store, WasiConfig, WasmtimeError
from wasmtime import component as types
from wasmtime.component import Component, Func, FuncType, Linker

from vigilo.evaluators.isolated import Evaluate
from vigilo.evaluators.wasm.inputs import guest_input
from vigilo.evaluators.wasm.limits import EVALUATOR, EXECUTOR, LOG_LEVELS, MAX_LOG_BYTES, STORE_LIMITS
from vigilo.evaluators.wasm.outputs import evaluation_of, trapped
from vigilo.model.case import AttemptIds, Case
from vigilo.model.finding import Evaluation
from vigilo.model.jsonvalue import JsonObject, dump
from vigilo.model.output import AgentOutput


@cache
def engine() -> Engine:
    return Engine()


class Sandbox:
    def __init__(self, compiled: Path) -> None:
        _remember_members()
        self._signature: FuncType | None = None
        self._component = Component.deserialize_file(engine(), str(compiled))
        self._export = self._component.get_export_index("evaluate", self._component.get_export_index(EVALUATOR))
        self._logs = _Logs()
        self._linker = Linker(engine())
        self._linker.add_wasip2()
        with self._linker.root() as root, root.add_instance(EXECUTOR) as executor:
            for level in LOG_LEVELS:
                executor.add_func(level, partial(self._log, level))
            executor.add_func("send-http-request", _refuse_request)

    def evaluate(self, config_json: str, case: Case, actual: AgentOutput, ids: AttemptIds) -> Evaluation:
        try:
            with self.instance() as (store, function):
                evaluation = evaluation_of(function(store, guest_input(case, actual, ids, config_json)))
        except WasmtimeError as trap:
            evaluation = trapped(trap, self._logs.stderr.take())
        evaluation.extra = {**(evaluation.extra or {}), **self._logs.take()}
        return evaluation

    @contextmanager
    def instance(self) -> Iterator[tuple[Store, Func]]:
        """Each call gets a fresh instance, so that no case can affect another and all its memory is given back."""
        self._logs = _Logs()
        # WASI grants only what is configured.
        wasi = WasiConfig()
        wasi.stdout_custom = self._logs.stdout.write
        wasi.stderr_custom = self._logs.stderr.write
        with Store(engine()) as store:
            store.set_wasi(wasi)
            store.set_limits(**STORE_LIMITS)
            assert self._export is not None
            function = self._linker.instantiate(store, self._component).get_func(store, self._export)
            assert function is not None
            signature = self._signature = self._signature or function.type(store)
            vars(function)["type"] = lambda _store: signature
            yield store, function

    def _log(self, level: str, _store: object, message: str) -> None:
        self._logs.log.write(f"{level}: {message}\n".encode())


def build(compiled: Path, config: JsonObject) -> Evaluate:
    return partial(Sandbox(compiled).evaluate, dump(config))


def _refuse_request(_store: object, _request: Any) -> str:
    return "evaluators have no network access"


class _Tail:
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


class _Logs:
    """What a component logs and prints during one call."""

    def __init__(self) -> None:
        self.log = _Tail()
        self.stdout = _Tail()
        self.stderr = _Tail()

    def take(self) -> dict[str, str]:
        return {name: text for name, tail in vars(self).items() if (text := tail.take())}


_MEMBERS = {
    types.FuncType: ("params", "result"),
    types.RecordType: ("fields",),
    types.VariantType: ("cases",),
    types.TupleType: ("elements",),
    types.ListType: ("element",),
    types.OptionType: ("payload",),
    types.ResultType: ("ok", "err"),
}


def _remember_members() -> None:
    """Makes each type read its members once, which saves a fifth of a call. Only children do this.

    wasmtime's binding otherwise reads a function's types anew, over FFI, for every value of every call.
    """
    for kind, names in _MEMBERS.items():
        for name in names:
            if isinstance(reader := vars(kind).get(name), property) and reader.fget:
                remembered = cached_property(reader.fget)
                remembered.__set_name__(kind, name)
                setattr(kind, name, remembered)

"""Calls a component with no files, network or environment, in a child that is killed if it takes too long."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from wasmtime import Store, WasiConfig, WasmtimeError
from wasmtime.component import Component, Func, FuncType, Linker

from vigilo.evaluators.isolated import Evaluate
from vigilo.evaluators.wasm.cache import engine
from vigilo.evaluators.wasm.inputs import guest_input
from vigilo.evaluators.wasm.interface import EVALUATOR, EXECUTOR, LOG_LEVELS
from vigilo.evaluators.wasm.limits import STORE_LIMITS
from vigilo.evaluators.wasm.logs import Logs
from vigilo.evaluators.wasm.outputs import evaluation_of
from vigilo.evaluators.wasm.reflection import remember_members
from vigilo.evaluators.wasm.traps import trapped
from vigilo.model.case import AttemptIds, Case
from vigilo.model.finding import Evaluation
from vigilo.model.jsonvalue import JsonObject, dump
from vigilo.model.output import AgentOutput


class Sandbox:
    def __init__(self, compiled: Path) -> None:
        remember_members()
        self._signature: FuncType | None = None
        self._component = Component.deserialize_file(engine(), str(compiled))
        self._export = self._component.get_export_index("evaluate", self._component.get_export_index(EVALUATOR))
        self._logs = Logs()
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
        """A fresh one for each call, so that no case can affect another and all its memory is given back."""
        self._logs = Logs()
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

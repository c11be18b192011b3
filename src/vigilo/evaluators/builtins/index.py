"""Where each built-in lives."""

from dataclasses import dataclass
from importlib import import_module

from vigilo.evaluators.base import DECLARED
from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.builtins.builtin import Builtin
from vigilo.evaluators.classes import Description, configure, describe
from vigilo.model.agent import Agent
from vigilo.model.profile import Binding
from vigilo.support.secrets import Secrets

_MODULES = {
    "json-schema": "json_schema",
    "exact-match": "exact",
    "exact-label-match": "exact",
    "contains": "contains",
    "regex": "matches",
    "within-tolerance": "numeric",
    "absolute-error": "numeric",
    "json-match": "json_match",
    "similarity": "similarity",
    "retrieval": "retrieval",
    "tool-call-schema": "tool_schema",
    "tool-call-match": "tool_match",
    "refusal-policy": "refusal",
    "budget": "budget",
}


@dataclass(frozen=True, slots=True)
class BuiltinEntry:
    ref: str
    module: str

    def load(self) -> type[Builtin]:
        import_module(f"{__package__}.{self.module}")
        return next(found for found, ref in list(DECLARED.items()) if ref == self.ref and issubclass(found, Builtin))

    def describe(self) -> Description:
        builtin = self.load()
        return describe(builtin, self.ref, "built-in", builtin.example)

    def bind(self, binding: Binding, agent: Agent, secrets: Secrets | None) -> BoundEvaluator:
        builtin = configure(self.load(), binding.config)
        builtin.configure_for_agent(agent)
        return BoundEvaluator(binding, builtin)


class JudgeEntry:
    def describe(self) -> Description:
        from vigilo.evaluators.judge.entry import describe_judge

        return describe_judge()

    def bind(self, binding: Binding, agent: Agent, secrets: Secrets | None) -> BoundEvaluator:
        from vigilo.evaluators.judge.entry import bind_judge

        return bind_judge(binding, secrets)


BUILTINS: dict[str, BuiltinEntry | JudgeEntry] = {
    **{(ref := f"core/{name}:1.0.0"): BuiltinEntry(ref, module) for name, module in _MODULES.items()},
    "core/llm-judge:1.0.0": JudgeEntry(),
}

"""The kinds of target, each under the key that it has in an `agent` block, and all the targets that one block names."""

from vigilo.model.profile import Agent, Step
from vigilo.model.run import IN_CALLER
from vigilo.support.secrets import Secrets
from vigilo.targets.base import Functions, Program, TargetSpec
from vigilo.targets.exporter import exporter_variables
from vigilo.targets.http.step import HttpStepSpec
from vigilo.targets.http.target import HttpSpec
from vigilo.targets.recorded import RecordedSpec

KINDS: dict[str, type[TargetSpec]] = {"http": HttpSpec, "recorded": RecordedSpec}


def target_spec(agent: Agent, functions: Functions | None = None) -> TargetSpec:
    """`functions` are the run's. Only a spec's `problems`, `fingerprint` and `open` need them."""
    if agent.python:
        # Other runs are spared the import of all that starts and watches processes.
        from vigilo.targets.python.target import PythonSpec

        program = _child_program(agent) if runs_in_child(agent) else Program(agent.python)
        return PythonSpec(agent, agent.python, program, functions or Functions())
    return next(kind(agent) for key, kind in KINDS.items() if getattr(agent, key))


def step_specs(agent: Agent, functions: Functions | None = None) -> dict[str, TargetSpec]:
    """Gives the steps of the agent's environment, by name. What a step returns is its reply's `raw`."""
    return {name: _step_spec(name, step, agent, functions) for name, step in agent.environment.steps.items()}


def all_specs(agent: Agent, functions: Functions | None = None) -> list[TargetSpec]:
    """Gives every target that an attempt calls."""
    speakers = (target_spec(each, functions) for each in (agent, agent.simulated_user) if each)
    return [*speakers, *step_specs(agent, functions).values()]


def learn_secrets(agent: Agent, secrets: Secrets) -> None:
    for spec in all_specs(agent):
        spec.learn_secrets(secrets)


def runs_in_child(agent: Agent) -> bool:
    return bool(agent.python and not agent.python.startswith(IN_CALLER))


def _step_spec(name: str, step: Step, agent: Agent, functions: Functions | None) -> TargetSpec:
    if not step.python:
        return HttpStepSpec(name, step)
    from vigilo.targets.python.step import PythonStepSpec

    return PythonStepSpec(name, agent, step.python, _child_program(agent), functions or Functions())


def _child_program(agent: Agent) -> Program:
    steps = tuple(dict.fromkeys(step.python for step in agent.environment.steps.values() if step.python))
    if not runs_in_child(agent):
        return Program(None, steps)
    return Program(agent.python, steps, tuple(exporter_variables(agent.traces).items()))

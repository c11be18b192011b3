"""A step of an environment that is a Python function. What it returns is data, and is not searched for an answer."""

from collections.abc import Iterator

from vigilo.isolation.leases import Lease
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import parse
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent
from vigilo.targets.base import Functions, Program, Reply, Turn
from vigilo.targets.python.replies import AnswerReader
from vigilo.targets.python.target import PythonSpec, answer_from, values_of


class PythonStepSpec(PythonSpec):
    def __init__(self, name: str, agent: Agent, reference: str, program: Program, functions: Functions) -> None:
        super().__init__(agent, reference, program, functions)
        self._is_teardown = name == "teardown"

    def warnings(self) -> Iterator[Problem]:
        return iter(())

    async def _call(self, reader: AnswerReader, timeout_secs: float, lease: Lease, turn: Turn) -> Reply:
        request = ((self._reference, True), values_of(turn, self.agent.config))
        run = lease.run_regardless if self._is_teardown else lease.run
        answer = await answer_from(lease, run, request, turn.meter, timeout_secs)
        return Reply(AgentOutput(raw=parse(answer.json.decode())))

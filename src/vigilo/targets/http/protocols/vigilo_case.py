"""`vigilo_case`: the case itself, less its expected answer."""

from vigilo.model.profile import Agent
from vigilo.targets.base import Turn
from vigilo.targets.http.json_protocol import JsonProtocol
from vigilo.targets.http.wire import HttpRequest


class CaseProtocol(JsonProtocol):
    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._identity = {key: getattr(agent, key) for key in ("provider", "name", "version", "model", "config")}

    def encode(self, turn: Turn) -> HttpRequest:
        case, ids = turn.case, turn.ids
        body = {
            "run_id": ids.run_id,
            "execution_id": ids.execution_id,
            "attempt_id": ids.attempt_id,
            "agent": self._identity,
            "input": case.input,
            "case": {
                "id": case.id,
                "task_type": case.task_type,
                "case_group": case.case_group,
                "input": case.input,
                "context": case.context,
                "tags": case.tags,
                "metadata": case.metadata,
            },
        }
        return HttpRequest(body if turn.messages is None else body | {"turn": turn.text, "messages": turn.messages})


PROTOCOL = CaseProtocol

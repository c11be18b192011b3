"""`vigilo_case`: the case itself, less its expected answer."""

from vigilo.model.agent import Agent
from vigilo.model.jsonvalue import Json
from vigilo.targets.http.protocols.base import RequestFormat
from vigilo.targets.variables import Scope


class CaseFormat(RequestFormat):
    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._identity = {key: getattr(agent, key) for key in ("provider", "name", "version", "model", "config")}

    def body(self, scope: Scope) -> Json:
        case, ids = scope.case, scope.ids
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
        return body | {"turn": scope.turn.text, "messages": scope.turn.messages} if scope.turn else body

"""An evaluator to be built into a component: the reply stays within `limit` words."""

import json

from wit_world import exports
from wit_world.imports import executor, types


class Evaluator(exports.Evaluator):
    def evaluate(self, input: types.Input) -> types.Output:
        limit = json.loads(input.evaluator_config_json)["limit"]
        words = len((input.actual.text or "").split())
        executor.debug(f"counted {words} words")
        ok = 0 < words <= limit
        finding = types.EvaluatorFinding(
            dimension=types.EvaluationDimension_Quality(),
            status=types.EvaluationStatus.PASSED if ok else types.EvaluationStatus.FAILED,
            score=types.Score_Binary(ok),
            blocking=False,
            severity=types.Severity.NONE if ok else types.Severity.LOW,
            failure_category=None if ok else "length",
            reason="within the word budget" if ok else "outside the word budget",
            evidence_json=json.dumps({"expected": f"1 to {limit} words", "actual": f"{words} words"}),
            tags=[],
        )
        identity = types.EvaluatorIdentity("acme", "word-budget", "1.0.0", None, None)
        return types.Output(identity, [finding], metadata_json="{}")

"""The same work in pydantic-evals, which stores nothing."""

import asyncio
import json
import sys
from dataclasses import dataclass
from typing import Any

import aiohttp
import jsonschema_rs
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected, Evaluator, EvaluatorContext

VALIDATOR = jsonschema_rs.validator_for(json.loads(sys.argv[4]))


@dataclass
class FitsSchema(Evaluator):
    def evaluate(self, ctx: EvaluatorContext) -> bool:
        return VALIDATOR.is_valid(ctx.output)


async def main(url: str, cases: list[Case], concurrency: int) -> None:
    dataset = Dataset(name="bench", cases=cases, evaluators=[FitsSchema(), EqualsExpected()])
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def call(inputs: Any) -> Any:
            async with session.post(url, json={"input": inputs}) as response:
                return await response.json()

        report = await dataset.evaluate(call, max_concurrency=concurrency, progress=False)
    print(sum([each.value for each in case.assertions.values()] == [True, True] for case in report.cases), "passed")


with open(sys.argv[2], encoding="utf-8") as lines:
    read = [
        Case(name=row["id"], inputs=row["input"], expected_output=row["expected"]) for row in map(json.loads, lines)
    ]
asyncio.run(main(sys.argv[1], read, int(sys.argv[3])))

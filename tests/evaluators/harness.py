"""Takes an evaluator along the route that a run does: bind, check the case, evaluate."""

import asyncio

import pytest

from vigilo.evaluators.catalog import Catalog
from vigilo.evaluators.host import EvaluatorHost
from vigilo.model.case import AttemptIds, Case
from vigilo.model.errors import InputError
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent, Binding, Defaults, ResponseMapping
from vigilo.support.secrets import Secrets
from vigilo.targets.http.json_protocol import body_reader

IDS = AttemptIds("run-1", "execution-1", "attempt-1", 1)


def agent(**config):
    http = {"url": "http://127.0.0.1:1/"}
    return Agent(provider="local", name="mock", http=http, config=config, environment={"inspect": http})


def case(expected=None, **fields):
    return Case(**{"id": "case-1", "task_type": "qa", "input": "A question", "expected": expected, **fields})


def reply(body):
    """What Vigilo makes of an agent's body."""
    if isinstance(body, AgentOutput):
        return body
    output = body_reader(ResponseMapping()).read(body, body if isinstance(body, str) else None).output
    # This stands in for an environment, as in `evaluators try`.
    output.state = body.get("state") if isinstance(body, dict) else None
    return output


def bind(name, config=None, *, catalog=None, under_test=None, secrets=None, **binding):
    ref = name if "/" in name else f"core/{name}:1.0.0"
    binding = Binding(ref=ref, dimension="quality", config=config or {}, **binding)
    return (catalog or Catalog()).bind(binding, under_test or agent(), secrets)


def host(catalog=None, *, secrets=None, concurrency=4, **defaults):
    return EvaluatorHost(catalog or Catalog(), Defaults(**defaults), secrets or Secrets({}), concurrency=concurrency)


def evaluate_all(bound, pairs, **options):
    """An evaluation for each case and body, one after the other."""

    async def run():
        async with host(**options) as opened:
            plan = opened.for_plan([bound])
            return [(await plan.evaluate(each, reply(body), IDS))[0] for each, body in pairs]

    assert [problem for each, _ in pairs for problem in bound.check_case(each)] == []
    return asyncio.run(run())


def findings(name, body, expected=None, **config):
    return evaluate_all(bind(name, config), [(case(expected), body)])[0].findings


def finding(name, body, expected=None, **config):
    [only] = findings(name, body, expected, **config)
    return only


def outcome(name, body, expected=None, **config):
    found = finding(name, body, expected, **config)
    return found.status, found.score


def config_problem(name, config, **options):
    with pytest.raises(InputError) as raised:
        bind(name, config, **options)
    [problem] = raised.value.problems
    assert problem.remedy
    return problem


def case_problem(name, expected, **config):
    [problem] = bind(name, config).check_case(case(expected))
    assert problem.remedy
    return problem


def config_warnings(name, under_test=None, **config):
    return list(bind(name, config).warnings(under_test or agent()))


def case_warnings(name, expected, **config):
    bound, each = bind(name, config), case(expected)
    assert list(bound.check_case(each)) == []
    return list(bound.case_warnings(each))


def calls(*made):
    return {"tool_calls": [call(*each) if isinstance(each, tuple) else call(each) for each in made]}


def call(name, arguments=None):
    return {"name": name, "arguments": {} if arguments is None else arguments}


PASSED, FAILED = ("passed", 1.0), ("failed", 0.0)

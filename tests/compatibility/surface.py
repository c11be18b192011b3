"""What programs can depend on. As a script, it adds whatever is new to surface.txt, and removes nothing."""

import dataclasses
import inspect
import re
import typing
from pathlib import Path

from pydantic import TypeAdapter

import vigilo
from tests.helpers.commands import commands, spelling
from vigilo.api import Options
from vigilo.evaluators.catalog import builtin_entries
from vigilo.loading.schemas import dataset_schema, profile_schema
from vigilo.model.execution import Execution
from vigilo.model.run import Coverage, RunDocument
from vigilo.store.engine.database import Store
from vigilo.viewer.server import application

RECORD = Path(__file__).with_name("surface.txt")


def recorded():
    return set(RECORD.read_text(encoding="utf-8").splitlines())


def current():
    return {*_python(), *_commands(), *_files(), *_output(), *_routes()}


def _python():
    for name in vigilo.__all__:
        thing = getattr(vigilo, name)
        yield f"python vigilo.{name}"
        if not inspect.isclass(thing):
            yield from _parameters(name, thing)
            continue
        for member in dir(thing) if dataclasses.is_dataclass(thing) else ():
            if not member.startswith("_"):
                yield f"python {name}.{member}"
                if inspect.isroutine(method := getattr(thing, member, None)):
                    yield from _parameters(f"{name}.{member}", method)
    yield from _parameters("Evaluator.evaluate", vigilo.Evaluator.evaluate)
    yield from (f"python run_test({option}=)" for option in typing.get_type_hints(Options))


def _parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind == each.POSITIONAL_OR_KEYWORD:
            yield f"python {name}({each.name}) at {place}"
        if each.default is not each.empty:
            yield f"python {name}({each.name}=)"


def _commands():
    for name, command in commands().items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each.param_type_name == "option"]
        # What must be given is part of the line, so that a new required option shows as a break.
        needed = [each.metavar for each in arguments] + sorted(spelling(each) for each in options if each.required)
        yield " ".join(["command", name, *needed])
        yield from (f"option {name} {spelling(each)}" for each in options if not each.required)


def _files():
    yield from _fields("key profile", profile_schema())
    yield from _fields("key dataset", dataset_schema())
    for ref, entry in builtin_entries().items():
        yield f"evaluator {ref}"
        yield from (f"evaluator {ref} {key}" for key in entry.describe().config_schema["properties"])


def _output():
    for name, record in (("run", RunDocument), ("execution", Execution), ("coverage", Coverage)):
        yield from _fields(f"json {name}", TypeAdapter(record).json_schema())


def _fields(path, schema, root=None):
    root = root or schema
    # `$file` may stand for any value, so it would double every line.
    if not isinstance(schema, dict) or "$file" in schema.get("properties", {}):
        return
    if "$ref" in schema:
        yield from _fields(path, root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        # It has the keys of an agent, itself among them.
        if name != "simulated_user":
            yield from _fields(f"{path}.{name}", inner, root)
    for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        yield from _fields(path, inner, root)
    yield from (f"{path} = {value}" for value in schema.get("enum", ()))


def _routes():
    for resource in application(Store("sqlite:///unused.db"), comparisons=None).router.resources():
        yield f"route {re.sub(r'{.*?}', '*', resource.canonical)}"


if __name__ == "__main__":
    lines = sorted(current() | (recorded() if RECORD.exists() else set()))
    RECORD.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

"""The source of the real guest: the example evaluator, unless the config names a `probe` to run instead."""

import dataclasses
import json
import os
import socket
import sys
import time

from componentize_py_types import Err
from wit_world.imports import executor, types

import example

calls = []


class Evaluator(example.Evaluator):
    def evaluate(self, input):
        config = json.loads(input.evaluator_config_json)
        if "probe" not in config:
            return super().evaluate(input)
        seen = globals()[config["probe"]](input, **config.get("with", {}))
        finding = types.EvaluatorFinding(
            types.EvaluationDimension_Other("probe"),
            types.EvaluationStatus.PASSED,
            types.Score_Binary(True),
            False,
            types.Severity.NONE,
            None,
            None,
            json.dumps(seen),
            [],
        )
        return types.Output(types.EvaluatorIdentity("test", "probe", "1", None, None), [finding], "{}")


def echo(input):
    return dataclasses.asdict(input)


def count_calls(input):
    calls.append(input)
    return len(calls)


def log(_, lines=1):
    for number in range(lines):
        for level in ("trace", "debug", "warn", "error"):
            getattr(executor, level)(f"{level} {number}")
    print("printed é")
    print("complained", file=sys.stderr)


def flood(_):
    for _ in range(200):
        print("x" * 100_000, flush=True)
    print("the end", flush=True)


def crash(input):
    executor.warn("about to crash")
    raise KeyError(input.actual.text)


def refuse(input):
    raise Err(f"cannot judge {input.actual.text}")


def leave(_):
    os._exit(0)


def misbehave(input):
    """Does as the reply says, so that one run can hold good cases and bad ones."""
    if input.actual.text == "sleep":
        time.sleep(3600)
    while input.actual.text == "spin":
        pass
    if input.actual.text == "crash":
        raise ValueError


def hoard(_, mib):
    return len([bytearray(1024 * 1024) for _ in range(mib)])


def environment(_):
    return {"variables": dict(os.environ), "stdin": sys.stdin.read()}


def read_file(_, path):
    with open(path) as file:
        return file.read()


def write_file(_, path):
    with open(path, "w") as file:
        file.write("from the guest")


def list_folder(_, path):
    return os.listdir(path)


def connect(_, port):
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", port))
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return connection.recv(100).decode()


def request(_, url):
    try:
        executor.send_http_request(executor.HttpRequest("POST", url, [executor.HttpHeader("a", "b")], b"body", 1000))
    except Err as refusal:
        return refusal.value

"""What a function is given, in what shapes it may be written, and where it is found."""

import json

import pytest

from tests.helpers.functions import function_profile, logged, write_function
from tests.helpers.project import case, case_id, cases

ASYNC_WRAPPER = "import functools\n@functools.wraps(inner)\ndef answer(*args, **kwargs): return "
SHAPES = {
    "def": "def answer(question): return question",
    "async def": "async def answer(question): return question",
    "generator": "def answer(question): yield ''; yield from question",
    "async generator": "async def answer(question):\n  for letter in question: yield letter",
    "object": "class A:\n  def __call__(self, question, trial): return question * trial\nanswer = A()",
    "async object": "class A:\n  async def __call__(self, question): return question\nanswer = A()",
    "method": "class A:\n  def reply(self, question): return question\nanswer = A().reply",
    "partial": "import functools\nanswer = functools.partial(lambda a, q, config: a + q + config, '', config='')",
    "passing decorator": f"async def inner(q, trial): return q * trial\n{ASYNC_WRAPPER}inner(*args, **kwargs)",
    "running decorator": f"async def inner(question): return question\n{ASYNC_WRAPPER}asyncio.run(inner(*args))",
    "supplying decorator": "import functools\ndef inner(q, db): return q\n"
    "answer = functools.wraps(inner)(lambda q: inner(q, 1))",
    "by name": "def answer(trial, *, input, other=1): return input",
    "by position": "def answer(question, trial, /): return question * trial",
    "messages": "def answer(messages, temperature=0): return messages[-1]['content'] + 'x' * temperature",
    "kwargs": "def answer(*args, **kwargs): return ''.join([*args, *kwargs])",
    "native": "answer = str",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_function_answers(project, shape):
    write_function(project, SHAPES[shape], ["one", "two"])

    assert project.test().code == 0
    assert len(logged(project, "imports")) == 1
    for execution in project.executions():
        assert ("first_token_ms" in execution["actual"]["metadata"]) == ("generator" in shape)


def test_it_gets_what_it_names_and_its_own_copy(project):
    source = """
    def answer(question, context, metadata, tags, id, trial, attempt_id, config, messages, setup, traceparent,
               expected="unseen"):
        config["calls"].append(1)
        return {"structured": locals()}
    """
    listed = [case(0, input={"prompt": "Hi"}, context={"a": 1}, metadata={"b": 2}, tags=["c"])]
    write_function(project, source, listed, agent={"config": {"calls": []}}, trials=2)
    project.test()

    for trial, execution in enumerate(project.executions(), 1):
        assert execution["actual"]["structured"] == {
            "question": {"prompt": "Hi"},
            "context": {"a": 1},
            "metadata": {"b": 2},
            "tags": ["c"],
            "id": case_id(0),
            "trial": trial,
            "attempt_id": execution["attempts"][0]["attempt_id"],
            "config": {"calls": [1]},
            "messages": [{"role": "user", "content": "Hi"}],
            "setup": None,
            "traceparent": None,
            "expected": "unseen",
        }


@pytest.mark.parametrize(
    "source",
    [
        "met = threading.Barrier(40)\ndef answer(q): met.wait(); return q",
        "met = asyncio.Barrier(40)\nasync def answer(q): await met.wait(); return q",
        "met = threading.Barrier(40)\nasync def answer(q): await asyncio.to_thread(met.wait); return q",
    ],
)
def test_one_process_has_as_many_calls_under_way_as_the_concurrency(project, source):
    write_function(project, source, cases(80))

    assert project.test("--concurrency", 40).code == 0
    assert len(logged(project, "imports")) == 1


def test_calls_that_come_one_at_a_time_run_in_the_thread_that_imported(project):
    source = "import sqlite3\ndb = sqlite3.connect(':memory:')\n"
    source += "def answer(q): return db.execute('select ?', [q]).fetchone()[0]"
    write_function(project, source, cases(20))

    assert project.test("--concurrency", 1).code == 0


def test_a_conversation_gives_the_latest_text_and_the_history(project):
    source = "def answer(text, messages): return text + str(len(messages))"
    listed = [case(0, input={"turns": ["a", "b"]}, expected="b3")]
    write_function(project, source, listed, agent={"config": {"conversation": {"max_steps": 2}}})

    assert project.test().code == 0
    assert project.executions()[0]["actual"]["turns"] == ["a1", "b3"]


@pytest.mark.parametrize("reference", ["support/app.py:bot.answer", "support.app:bot.answer"])
@pytest.mark.parametrize("init", [None, "", "from . import app"])
def test_it_imports_its_package_and_is_imported_once(project, reference, init):
    (project.folder / "support").mkdir()
    if init is not None:
        project.save("support/__init__.py", init)
    for name in ("relative", "absolute", "beside"):
        project.save(f"support/{name}.py", "")
    source = "\ufefffrom . import relative\nimport support.absolute, beside\nopen('imports', 'a').write('once\\n')\n"
    project.save("support/app.py", source + "class bot:\n  def answer(q): import support.app; return q")
    project.write(function_profile(reference), cases(2))

    assert project.test().code == 0
    assert logged(project, "imports") == ["once"]


@pytest.mark.parametrize("name", ["json.py", "my-agent.v2.py"])
def test_a_file_may_have_any_name(project, name):
    project.save(name, "import json\ndef answer(q): return json.loads(json.dumps(q))")
    project.write(function_profile(f"{name}:answer"), cases(1))

    assert project.test().code == 0


@pytest.mark.parametrize(
    ("reference", "source", "place", "message", "remedy"),
    [
        ("app.py", "", ("profile.json", 1), "does not name a function", "app.py:answer"),
        ("gone.py:answer", "", ("profile.json", 1), "cannot be read", "Give a path"),
        ("gone.app:answer", "", ("profile.json", 1), "no module `gone.app`", "looked for in"),
        ("app.py:answer", "\nimport nowhere", ("app.py", 2), "No module named 'nowhere'", "Install it"),
        ("app.py:answer", "import helper", ("helper.py", 3), "KeyError: 'NO_SUCH_KEY'", "Correct the code"),
        ("app.py:answer", "\n\ndef answer(:", ("app.py", 3), "not valid Python", "Correct it"),
        ("app.py:answer", "raise SystemExit", ("app.py", 1), "SystemExit", "__main__"),
        ("app.py:answer", "import os; os._exit(4)", ("app.py", None), "exited with code 4", "__main__"),
        ("app.py:answer", "def answr(q): pass", ("app.py", None), "there is no `answer`", "Did you mean `answr`?"),
        ("app.py:answer", "answer = 3", ("app.py", None), "cannot be called", "Name a function"),
        ("app.py:answer", "\ndef answer(q, expected): pass", ("app.py", 2), "requires `expected`", "never sees"),
        ("app.py:answer", "def answer(expected): pass", ("app.py", 1), "requires `expected`", "never sees"),
        ("app.py:answer", "def answer(q, contxt): pass", ("app.py", 1), "requires `contxt`", "mean `context`"),
        ("app.py:answer", "def answer(**kwargs): pass", ("app.py", 1), "no parameter for", "Add one"),
        ("app.py:Bot.ask", "class Bot:\n  def ask(self, input): pass", ("app.py", 2), "no instance", "bot.answer"),
    ],
)
def test_a_function_that_cannot_be_called_is_bad_input(project, reference, source, place, message, remedy):
    project.save("app.py", source)
    project.save("helper.py", "import os\n\nos.environ['NO_SUCH_KEY']")
    project.write(function_profile(reference), cases(1))

    outcome = project.vigilo(
        "run", "validate", "--profile-file", "profile.json", "--dataset-file", "dataset.json", "--json"
    )

    [problem] = outcome.json["error"]["problems"]
    assert (outcome.code, problem["file"], problem["line"]) == (2, *place)
    assert message in problem["message"]
    assert remedy in problem["remedy"]


def test_prints_stay_off_stdout(project):
    source = "print('importing')\ndef answer(q): print(q); os.system('echo shell'); return q + sys.stdin.read()"
    write_function(project, source, ["printed"])

    process = project.start("run", "test", "--profile-file", "profile.json", "--dataset-file", "dataset.json", "--json")
    out, err = process.communicate(timeout=120)

    assert json.loads(out)["gate_status"] == "pass"
    assert {"importing", "printed", "shell"} <= set(err.splitlines())

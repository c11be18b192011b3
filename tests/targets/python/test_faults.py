"""A function that goes wrong costs only its own case, however many calls share its process."""

import signal
import socket

import psutil
import pytest

from tests.helpers.functions import logged, only_attempt, write_function
from tests.helpers.project import FILES, case, case_id, ended
from tests.helpers.waiting import until

# The fault comes while three other calls are under way. They stay so until it is over, or their process is gone.
SYNC = """
def answer(question):
    if question == "bad":
        meet("waiting", 3)
        log("faults", 1)
        {fault}  # the fault
    elif question not in lines("waiting") and len(lines("waiting")) < 3:
        log("waiting", question)
        meet("faults", 1)
        time.sleep(0.3)
    return question
"""
ASYNC = (
    SYNC.replace("def ", "async def ")
    .replace("meet(", "await asyncio.to_thread(meet, ")
    .replace("time.sleep", "await asyncio.sleep")
)
INPUTS = ["a", "b", "c", "bad", "d", "e", "f", "g"]
HOLD_GIL = "ctypes.PyDLL(None).sleep(600)"
TIMED_OUT = ("timeout", "the function did not answer within 2 s")


def failure_in(project, source, fault):
    write_function(project, source.format(fault=fault), INPUTS, request_timeout_secs=2)
    run = project.test("--concurrency", 4, "--json").json
    executions = dict(zip(INPUTS, project.executions(), strict=True))
    failed = only_attempt(executions.pop("bad"))
    assert [(each["verdict"], len(each["attempts"])) for each in executions.values()] == [("passed", 1)] * 7
    assert run["exit_code"] == 3
    assert not any(map(psutil.pid_exists, map(int, logged(project, "imports"))))
    return failed, run


@pytest.mark.parametrize(
    ("source", "fault", "error", "import_count"),
    [
        *(
            (source, *rest)
            for source in (SYNC, ASYNC)
            for rest in [
                ("raise KeyError(question)", ("exception", "the function raised KeyError"), 1),
                ("raise asyncio.CancelledError", ("exception", "the function raised CancelledError"), 1),
                ("sys.exit(0)", ("exception", "the function called sys.exit"), 1),
                ("input()", ("exception", "the function raised EOFError"), 1),
                ("os._exit(0)", ("exception", "the function's process exited with code 0"), 2),
                ("ctypes.string_at(0)", ("exception", "the function's process ended by signal 11"), 2),
            ]
        ),
        (SYNC, "time.sleep(600)", TIMED_OUT, None),
        (SYNC, "while True: pass", TIMED_OUT, None),
        (ASYNC, "await asyncio.Event().wait()", TIMED_OUT, 1),
    ],
    ids=lambda value: {SYNC: "sync", ASYNC: "async"}.get(value),
)
def test_the_culprit_is_known_at_once(project, source, fault, error, import_count):
    failed, run = failure_in(project, source, fault)

    assert (failed["error_kind"], failed["error"]) == error
    assert failed["error_body"].startswith(f'Traceback (most recent call last):\n  File "{project.folder}/app.py"')
    assert "# the fault" in failed["error_body"]
    assert "src/vigilo" not in failed["error_body"]
    assert (logged(project, "faults"), failed["restart_count"]) == (["1"], 0)
    assert bool(run["warnings"]) == ("process" in failed["error"])
    assert import_count in (None, len(logged(project, "imports")))


@pytest.mark.parametrize(
    ("source", "fault", "error"),
    [
        (SYNC, "os.kill(os.getpid(), 9)", ("exception", "the function's process ended by signal 9")),
        (SYNC, "os.kill(os.getpid(), 11); time.sleep(9)", ("exception", "the function's process ended by signal 11")),
        (ASYNC, "await asyncio.to_thread(os._exit, 1)", ("exception", "the function's process exited with code 1")),
        (ASYNC, "time.sleep(600)", TIMED_OUT),
        (SYNC, HOLD_GIL, TIMED_OUT),
        (ASYNC, HOLD_GIL, TIMED_OUT),
        (ASYNC + "async def block(): time.sleep(600)", "await asyncio.gather(block())", TIMED_OUT),
    ],
    ids=["kill", "signal", "helper thread", "blocked loop", "sync GIL", "async GIL", "helper task"],
)
def test_the_suspects_are_run_apart(project, source, fault, error):
    failed, run = failure_in(project, source, fault)

    assert (failed["error_kind"], failed["error"]) == error
    assert (len(logged(project, "faults")), failed["restart_count"]) == (2, 1)
    assert "began again" in run["warnings"][0]
    assert error != TIMED_OUT or "block" in fault or "# the fault" in failed["error_body"]


def test_an_exit_in_a_task_of_its_own_leaves_the_loop_running(project):
    failed, _ = failure_in(project, ASYNC + "async def leave(): sys.exit()", "await asyncio.gather(leave())")

    assert failed["error"] == "the function called sys.exit"
    assert len(logged(project, "imports")) == 1


KILLED_ONCE = """
def answer(question):
    if not lines("faults"):
        log("waiting", question)
        meet("waiting", {count})
        log("faults", 1)
        os.kill(os.getpid(), 9)
    return question
"""


def test_a_crash_is_laid_to_a_call_that_was_alone(project):
    write_function(project, KILLED_ONCE.format(count=1), ["a", "b"], max_attempts=2)
    project.test("--concurrency", 1)

    kinds = [[attempt["error_kind"] for attempt in each["attempts"]] for each in project.executions()]
    assert kinds == [["exception", None], [None]]


def test_a_crash_that_nobody_can_be_blamed_for_is_in_every_report(project):
    write_function(project, KILLED_ONCE.format(count=3), ["a", "b", "c"])

    out = project.test("--junit", "report.xml", "--markdown", "report.md", "--html", "report.html").out

    assert [only_attempt(each)["restart_count"] for each in project.executions()] == [1] * 3
    for report in (out, *(path.read_text() for path in project.folder.glob("report.*"))):
        assert "3 attempts began again" in " ".join(report.split())
    assert "restarted 1 time" in project.vigilo("run", "results", "latest", "--case", case_id(0)).out


def test_a_limit_on_failed_attempts_counts_a_crash_that_nobody_can_be_blamed_for(project, database_url):
    write_function(project, KILLED_ONCE.format(count=3), ["a", "b", "c"])
    outcome = project.test("--set", "gate.rules=[{id: steady, max_attempt_failure_rate: 0.1}]")
    assert (outcome.code, project.verdicts()) == (1, ["passed"] * 3)
    assert "3 of 6" in outcome.out


def test_the_summary_does_not_offer_a_retry_as_the_way_to_try_a_correction(project):
    write_function(project, "def answer(text): raise KeyError(text)")
    out = project.test().out
    assert out.index("If the function needs correcting") < out.index("Try the errors again")


def test_a_key_from_the_environment_is_kept_out_of_a_traceback(project):
    write_function(project, "def answer(text): raise RuntimeError(os.environ['ACME_API_KEY'])", ["a"])
    outcome = ended(project.start("run", "test", *FILES, env={"ACME_API_KEY": "sk-0123456789abcdef"}))
    assert "RuntimeError: ${ACME_API_KEY}" in project.executions()[0]["attempts"][0]["error_body"]
    assert b"0123456789" not in project.stored_bytes() + (outcome.out + outcome.err).encode()


def test_a_bystanders_conversation_starts_again_and_its_tokens_count(project):
    source = """
    heard = {}
    def answer(text, attempt_id):
        if text == "bad":
            meet("waiting", 1)
            os._exit(1)
        heard.setdefault(attempt_id, []).append(text)
        if text == "b" and not lines("waiting"):
            log("waiting", attempt_id)
            time.sleep(600)
        return {"text": "".join(heard[attempt_id]), "usage": {"input_tokens": 1, "output_tokens": 0}}
    """
    listed = [case(0, input={"turns": ["a", "b", "c"]}, expected="abc"), case(1, input={"turns": ["bad"]})]
    write_function(project, source, listed, agent={"config": {"conversation": {"max_steps": 3}}})
    project.test()

    bystander, culprit = project.executions()
    assert (bystander["verdict"], culprit["verdict"], bystander["usage"]["input_tokens"]) == ("passed", "error", 4)
    assert only_attempt(bystander)["attempt_id"] not in logged(project, "waiting")


def test_calls_share_one_process_again_after_the_suspects_were_run_apart(project):
    source = """
    met = threading.Barrier(4)
    def answer(question):
        if question == "bad":
            meet("waiting", 3)
            os.kill(os.getpid(), 9)
        elif question.startswith("late"):
            met.wait()
        elif question not in lines("waiting"):
            log("waiting", question)
            time.sleep(600)
        return question
    """
    write_function(project, source, ["a", "b", "c", "bad", *(f"late {n}" for n in range(8))])
    project.test("--concurrency", 4)

    assert project.verdicts() == ["passed"] * 3 + ["error"] + ["passed"] * 8


def test_calls_that_only_waited_behind_a_blocked_loop_lose_nothing(project):
    write_function(project, "async def answer(q): time.sleep(0.5); return q", list("abcdefgh"), request_timeout_secs=2)

    assert project.test().code == 0


def test_code_that_only_one_process_can_import_still_gets_every_call(project):
    locking = "import fcntl\nlock = open('lock', 'w')\nfcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)\n"

    failed, _ = failure_in(project, locking + SYNC, "os.kill(os.getpid(), 9)")

    assert failed["error"] == "the function's process ended by signal 9"


def test_a_new_process_runs_the_code_that_the_run_began_with(project):
    source = """
    def answer(question):
        if question == "bad":
            open(__file__, "w").write("def answer(question): return 'edited'")
            os._exit(1)
        return question
    """
    write_function(project, source, ["bad", "a"])
    project.test("--concurrency", 1)

    assert project.verdicts() == ["error", "passed"]


def test_a_function_that_cannot_be_imported_again_stops_the_run(project):
    write_function(
        project, "assert len(lines('imports')) == 1\ndef answer(q): os._exit(1)", [str(n) for n in range(40)]
    )

    run = project.test("--concurrency", 1, "--json").json

    assert run["status"] == "failed"
    assert "could not be imported again" in run["stop_reason"]


@pytest.mark.parametrize("prefix", ["", "async "])
@pytest.mark.parametrize("in_copy", ["return 'copy'", "raise ValueError", "os._exit(1)", "ctypes.string_at(0)"])
def test_a_forked_copy_answers_nothing(project, prefix, in_copy):
    source = f"{prefix}def answer(q):\n  if not (pid := os.fork()): {in_copy}\n  os.waitpid(pid, 0)\n  return q"
    write_function(project, source, ["a", "b", "c"])

    run = project.test("--json").json

    assert (run["exit_code"], run["warnings"], len(logged(project, "imports"))) == (0, [], 1)


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
@pytest.mark.parametrize("source", ["def answer(q): log('calls', q); {}", "log('calls', 'import'); {}"])
def test_the_child_ends_with_vigilo(project, source, stop, code):
    write_function(project, source.format(HOLD_GIL), request_timeout_secs=600)
    process = project.start("run", "test", *FILES)
    until(lambda: logged(project, "calls"))

    process.send_signal(stop)

    # The child holds Vigilo's stderr, so this also waits for the child.
    assert ended(process).code == code


def test_an_idle_child_gets_to_exit_by_itself(project):
    write_function(project, "import atexit\natexit.register(log, 'exits', 1)\nasync def answer(q): return q")

    assert [project.test("--concurrency", concurrency).code for concurrency in (1, 2)] == [0, 0]
    assert logged(project, "exits") == ["1", "1"]


def test_the_summary_shows_the_exception_and_its_place(project):
    write_function(project, "import json\ndef answer(question):\n  return json.loads(question)")

    out = " ".join(project.test().out.split())

    assert "the function raised JSONDecodeError" in out
    assert "raised json.decoder.JSONDecodeError: Expecting value" in out
    assert "at app.py, line 16, in answer" in out


CLIENT = """
import openai
client = openai.OpenAI(base_url="{url}", api_key="unused", max_retries=0)
def answer(question):
    return client.chat.completions.create(model="m", messages=[])  # the call
"""


def test_a_long_traceback_keeps_the_users_own_line(project):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        write_function(project, CLIENT.format(url=f"http://127.0.0.1:{deaf.getsockname()[1]}"))
        project.test()

    traceback = only_attempt(project.executions()[0])["error_body"]
    assert "# the call" in traceback
    assert "[frames in libraries]" in traceback
    assert traceback.endswith("APIConnectionError: Connection error.")


GROUP = """
async def look_up():
    raise KeyError("order")
async def answer(question):
    async with asyncio.TaskGroup() as group:
        group.create_task(look_up())
"""


def test_the_summary_shows_what_a_task_of_a_group_raised(project):
    write_function(project, GROUP)

    shown = " ".join(project.test().out.split())

    assert "raised KeyError: 'order' at app.py" in shown
    assert "in look_up" in shown

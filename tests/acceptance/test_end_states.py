"""tau-bench's published airline runs, replayed through a conversation and judged by the state that each left."""

from tests.helpers.checks import run_suite
from tests.helpers.data import data_records
from tests.helpers.project import python_evaluator

# As tau-bench has it, an output may stand in any turn, in any letter case, and with commas in it.
SAYS_OUTPUTS = (
    "return Finding.check(all(any(output.lower() in turn.lower().replace(',', '') for turn in actual.turns)"
    " for output in case.expected['outputs']))"
)


def test_the_verdicts_agree_with_all_200_rewards(project, serve):
    runs = data_records("tau-bench/airline-end-states.jsonl")

    def replay(received):
        role, number = received.request.path.strip("/").split("/")
        run = runs[int(number)]
        if role == "state":
            return run["changed_rows"]
        done = sum(message["role"] == "assistant" for message in received.body)
        if role == "agent":
            return {"text": run["said"][min(done, len(run["said"]) - 1)]}
        is_over = run["finished"] and done >= len(run["said"])
        return {"message": "" if is_over else run["user_turns"][min(done, len(run["user_turns"]) - 1)], "done": is_over}

    url = serve(replay).url
    sending = {"request_format": "template", "body": "{{ messages }}", "conversation": {"max_steps": 30}}
    user = {"request_format": "template", "body": "{{ context.conversation }}"}
    agent = {
        "http": {"url": url + "agent/{{ context.run }}"},
        "config": sending,
        "simulated_user": {"http": {"url": url + "user/{{ context.goal }}"}, "config": user},
        "environment": {"inspect": {"url": url + "state/{{ context.run }}", "method": "GET"}},
    }
    cases = [
        {
            "input": run["user_turns"][0],
            "context": {"run": number},
            "user": {"goal": str(number)},
            "expected": {"state": run["expected_changed_rows"], "outputs": run["outputs"]},
        }
        for number, run in enumerate(runs)
    ]
    checks = [{"ref": "core/state-match:1.0.0"}, {"ref": python_evaluator(project, SAYS_OUTPUTS)["ref"]}]
    run_suite(project, cases, {"agent": agent, "checks": checks, "evaluator_paths": ["checks.py"]})

    executions, rewards = project.executions(), ["passed" if run["reward"] else "failed" for run in runs]
    assert [each["verdict"] for each in executions] == rewards
    by_state = [each["evaluator_results"][0]["status"] == "passed" for each in executions]
    assert by_state == [run["finished"] and run["changed_rows"] == run["expected_changed_rows"] for run in runs]

from inline_snapshot import snapshot

from tests.helpers.project import case, case_id, profile
from tests.report.scenario import CRASH, FILES, FOOLED, PROSE, steady


def results(project, *options):
    out = steady(project.vigilo("run", "results", "latest", *options).out)
    return out[out.index("\n\n") + 2 :]


def test_results_list_every_failure(shop):
    shop.test(FOOLED | PROSE | CRASH)
    assert results(shop.project) == snapshot("""\
FAILED  irony  (score 0.50, needs 0.85)
  exact-label-match: the label is not the expected one
  input     Oh, wonderful. It only took three weeks to arrive, and it only leaks
            when there is water in it. Just what I always wanted from a kettle.
            Five stars.
  expected  negative
  actual    positive

FAILED  faint-praise  (score 0.50, needs 0.85)
  exact-label-match: the label is not the expected one
  input     Great, if you like cold tea.
  expected  negative
  actual    positive
  reply     {"label":"positive","confidence":0.51}

FAILED  japanese  (a blocking check failed)
  json-schema: the reply is not JSON
  input     とても良いケトルです。
  expected  {"label":"positive"}
  actual    Sure!↵This review sounds positive.

ERROR  question
  HTTP 500 Internal Server Error
  input     Does it come in red?
  actual    (no usable reply in 1 attempt)
  response  upstream timed out

Warning: 1 of 8 attempts failed: 1 http_status.

NOT FULLY CHECKED  4 of 8 cases passed, 3 failed, 1 errored. The gate fails on
                   max_error_rate, min_pass_rate.

Try the errors again:  vigilo run retry 1a2b3c4d
See one case in full:  vigilo run results 1a2b3c4d --case irony
""")


def test_a_case_without_a_reply_shows_each_attempt(shop):
    shop.configure(defaults={"max_attempts": 2})
    shop.test(CRASH, "--case", "question")
    assert results(shop.project, "--case", "question") == snapshot("""\
Case question
  id        36875c6f-8338-8e46-811d-853b69dd564b
  task      qa
  groups    all
  tags      plain
  input     {"user_message":"Does it come in red?"}
  expected  {"label":"neutral"}

Attempts
  1. HTTP 500 Internal Server Error, 1 ms
     response  upstream timed out
  2. HTTP 500 Internal Server Error, 1 ms
     response  upstream timed out

Scoring
  Verdict: error, with nothing to score (HTTP 500 Internal Server Error).
""")


def test_a_conversation_shows_its_transcript_findings_and_arithmetic(project, serve):
    def assistant(received):
        last = received.body["messages"][-1]
        message = {"content": "Booked.\nAnything else?" if last["role"] == "tool" else "Where to?"}
        if last["content"] == "Oslo":
            function = {"name": "book", "arguments": '{"city": "Olso"}'}
            message = {"content": None, "tool_calls": [{"id": "1", "type": "function", "function": function}]}
        usage = {"prompt_tokens": 20, "completion_tokens": 5}
        return {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}

    config = {"request_format": "openai_compatible_chat_completions", "conversation": {"max_steps": 5}}
    checks = [
        {"ref": "core/tool-call-match:1.0.0", "dimension": "tools", "weight": 2},
        {"ref": "core/contains:1.0.0", "dimension": "wording", "config": {"values": ["Booked"]}},
    ]
    booking = case(
        0,
        input={"turns": ["Book a flight", "Oslo"]},
        expected={"tool_calls": [{"name": "book", "arguments": {"city": "Oslo"}}]},
        context={"tool_results": [{"name": "book", "result": {"ok": True}}]},
    )
    project.write(profile(serve(assistant).url, checks, agent={"config": config}), [booking])
    project.test()
    assert results(project, "--case", case_id(0)) == snapshot("""\
Case 00000000-0000-0000-0000-0000000003e8
  task      qa
  groups    all
  input     {"turns":["Book a flight","Oslo"]}
  expected  {"tool_calls":[{"name":"book","arguments":{"city":"Oslo"}}]}
  context   {"tool_results":[{"name":"book","result":{"ok":true}}]}

Transcript
  user         Book a flight
  assistant    Where to?
  user         Oslo
  tool call    book({"city":"Olso"})
  tool result  book: {"ok":true}
  assistant    Booked.
               Anything else?

Reply
  text           Booked.
                 Anything else?
  tool call      book({"city":"Olso"})
    result       {"ok":true}
  finish_reason  stop
  usage          input_tokens 60, output_tokens 15
  latency_ms     1

Attempts
  1. replied, 1 ms

Findings
  FAILED   tool-call-match (tools, score 0.00)
           reason    a tool call has the wrong arguments
           expected  [{"name":"book","arguments":{"city":"Oslo"}}]
           actual    [{"name":"book","arguments":{"city":"Olso"}}]
           detail    book: city is "Olso", not "Oslo".
  passed   contains (wording, score 1.00)

Scoring
  tools = 0.00
  wording = 1.00
  aggregate = (0.00 × 1 + 1.00 × 1) / 2 = 0.50
  Verdict: failed, since 0.50 is below the required 0.85.
""")


def test_trials_share_one_copy_of_the_case(shop):
    shop.test(FOOLED, "--trials", 2, "--case", "faint-praise")
    out = results(shop.project, "--case", "faint-praise")
    assert out.count("cold tea") == 1
    assert [line for line in out.splitlines() if "Trial" in line] == ["--- Trial 1: FAILED", "--- Trial 2: FAILED"]


def test_a_case_in_full_cuts_nothing_and_takes_a_trace_of_any_shape(project, serve):
    words = [f"w{number}" for number in range(3000)]
    reply = {"text": " ".join(words), "trace": ["thinking", {"step": 2}, {"kind": "lookup", "payload": [1]}]}
    project.write(profile(serve(lambda _: reply).url), [case(0)])
    project.test()
    out = results(project, "--case", case_id(0))
    assert set(words) <= set(out.split())
    assert 'Transcript\n  event   thinking\n  event   {"step":2}\n  lookup  [1]\n' in out


def test_the_list_of_runs(shop):
    assert shop.project.vigilo("run", "list").out == "No runs yet. `vigilo run test` makes one.\n"
    shop.test({}, "--label", "main")
    shop.test(FOOLED, "--tag", "sarcasm")
    shop.test(CRASH)
    shop.project.vigilo("run", "retry", "latest")
    assert steady(shop.project.vigilo("run", "list").out) == snapshot("""\
RUN       STARTED           RESULT             PASSED  NAME
1a2b3c4d  2030-01-31 12:00  not fully checked     7/8  reviews (retry)
1a2b3c4d  2030-01-31 12:00  not fully checked     7/8  reviews
1a2b3c4d  2030-01-31 12:00  failed                0/2  reviews (filtered)
1a2b3c4d  2030-01-31 12:00  passed                8/8  main
""")


def test_validation_shows_what_covers_how_many_cases(shop):
    rules = [{"id": tag, "tags_any": [tag], "min_pass_rate": 1} for tag in ("sarcasm", "foreign")]
    shop.configure(gate={"rules": rules})
    assert shop.project.vigilo("run", "validate", *FILES, "--tag", "sarcasm", "--trials", 3).out == snapshot("""\
Group all  2 cases
  json-schema        format, blocking
  exact-label-match  correctness

Gate rules
  sarcasm  2 cases
  foreign  matches no case, so it will fail

Warning: Filtered to 2 of the dataset's 8 cases by --tag sarcasm

VALID  Profile reviews 1 covers 2 cases, 3 trials each (6 executions). The agent
       was not called.
""")

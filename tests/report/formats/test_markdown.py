import re

from inline_snapshot import snapshot

from tests.helpers.project import case, profile
from tests.report.rendering import tokens
from tests.report.scenario import CRASH, FOOLED, PROSE, every_format, steady

WORDY = """
from vigilo import Evaluator, Finding

class Wordy(Evaluator, ref="acme/wordy:1.0.0"):
    def evaluate(self, case, actual):
        evidence = {"expected": "🎯" * 900, "actual": "💥" * 900, "detail": "`" * 900}
        return Finding.check(actual.text == "ok", reason=f"{case.metadata['kind']} {'🔥' * 400}", evidence=evidence)
"""


def test_verdict_rules_change_and_failures_in_that_order(shop):
    shop.test({"faint-praise": FOOLED["faint-praise"]}, "--label", "main")
    shop.test({"faint-praise": FOOLED["faint-praise"]} | PROSE | CRASH, "--baseline", "main")
    assert steady(every_format(shop.project)["markdown"]) == snapshot("""\
## ⚠️ Vigilo: NOT FULLY CHECKED

**5 of 8 cases passed, 2 failed, 1 errored. The pass rate is 25 points below the baseline's. The gate fails on max_error_rate, min_pass_rate.**

Run `1a2b3c4d` · Agent `classifier` · Profile `reviews 1` · Dataset `8 cases`

> ⚠️ 1 of 8 attempts failed: 1 http_status.

### Gate

| Result | Rule | Observed and required |
| --- | --- | --- |
| ❌ **fail** | `min_pass_rate` | pass rate 62.5% (5 of 8), needs at least 100% |
| ❌ **fail** | `max_error_rate` | error rate 12.5% (1 of 8), needs at most 0% |
| ✅ ok | `completeness` | verdicts for 8 of 8 executions, needs all |
| ✅ ok | `baseline` | pass rate -25 points (p = 0.500), needs no drop with p \\< 0.05 |

### Against baseline `1a2b3c4d`: INCONCLUSIVE

⚠️ **The pass rate is lower than the baseline's, but that could be chance: of 8 cases compared, 2 newly failing and 0 newly passing. 1 case had an error, which counts as not passed.**

- Pass rate: from 87.5% to 62.5%
- Change: -25 points (interval -57.6 to +15)
- Test: p = 0.500 (exact McNemar test, 95% Newcombe interval)

#### Newly failing

`japanese`

```text
input     とても良いケトルです。
expected  {"label":"positive"}
before    {"label":"positive"}
now       Sure!↵This review sounds positive.
cause     json-schema: the reply is not JSON
```

`question`

```text
input     Does it come in red?
before    {"label":"neutral"}
now       (no reply)
cause     HTTP 500 Internal Server Error
```

#### By tag

| Tag | Baseline | This run | Change |
| --- | --- | --- | --- |
| `foreign` | 100% | 0% | -100 points |
| `plain` | 100% | 80% | -20 points |

#### By dimension

| Dimension | Baseline | This run | Change |
| --- | --- | --- | --- |
| `format` | 1.00 | 0.75 | -0.25 |
| `correctness` | 0.88 | 0.62 | -0.25 |

### Failures by cause

**1 failed** `exact-label-match: the label is not the expected one`

```text
faint-praise  (score 0.50, needs 0.85)
  input     Great, if you like cold tea.
  expected  negative
  actual    positive
  reply     {"label":"positive","confidence":0.51}
```

**1 failed** `json-schema: the reply is not JSON`

**1 errored** `HTTP 500 Internal Server Error`

### Figures

| Figure | Value |
| --- | --- |
| Pass rate | 62.5% (95% interval 30.6% to 86.3%) |
| Mean score | 0.69 |
| Latency | median 1 ms, p95 1 ms, slowest 1 ms |
| Dimension `format` | 0.75 |
| Dimension `correctness` | 0.62 |

### Tags with the lowest pass rate

| Tag | Pass rate |
| --- | --- |
| `foreign` | 0% (0 of 1) |
| `sarcasm` | 50% (1 of 2) |

With this run's store:

```text
# Try the errors again
vigilo run retry 1a2b3c4d
# List every failure
vigilo run results 1a2b3c4d
```
""")  # noqa: E501


def test_it_fits_one_comment_and_says_what_it_left_out(project, serve):
    project.save("wordy.py", WORDY)
    server = serve(lambda _: "ok")
    rules = [{"id": f"{'📏' * 100}{number}", "min_pass_rate": 0} for number in range(400)]
    rules.append({"id": "the-one-that-fails", "min_pass_rate": 1})
    checks = [{"ref": "acme/wordy:1.0.0", "dimension": "📐" * 100}]
    listed = [case(n, input="📝" * 2000, tags=[f"{n} {'🔖' * 100}"], metadata={"kind": n % 20}) for n in range(100)]
    project.write(profile(server.url, checks, evaluator_paths=["wordy.py"], gate={"rules": rules}), listed)
    project.test("--label", "main")
    server.handler = lambda _: "🤖" * 2000
    assert project.test("--baseline", "main", "--set", f"description={'💬' * 70_000}").code == 1

    markdown = every_format(project)["markdown"]
    assert 40_000 < len(markdown.encode()) < 65_536
    assert "`the-one-that-fails`" in markdown
    [note] = re.findall(r"^_Left out: .*_$", markdown, re.MULTILINE)
    left_out = {noun: int(count) for count, noun in re.findall(r"(\d+) ([a-z ]+)", note)}
    fences = [token.content for token in tokens(markdown) if token.type == "fence"]
    assert left_out["gate rules"] + len(re.findall(r"^\| [✅❌]", markdown, re.MULTILINE)) == 406
    assert left_out["newly failing cases"] + sum("\nbefore " in fence for fence in fences) == 100
    assert left_out["failed or errored cases"] + sum(fence.count("input  ") for fence in fences) == 100

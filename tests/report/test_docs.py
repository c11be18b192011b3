import shlex

from tests.helpers.docs import blocks
from tests.report.scenario import CRASH, FOOLED, PROSE, steady

PAGE = "docs/reports.md"


def test_the_summary_on_the_page_is_what_a_run_prints(shop):
    [shown] = blocks(PAGE, "text")
    assert steady(shop.test({"faint-praise": FOOLED["faint-praise"]} | PROSE).out) == steady(shown)


def test_the_commands_on_the_page_work(shop):
    shop.test(FOOLED | CRASH)
    for command in "".join(blocks(PAGE, "sh")).splitlines():
        outcome = shop.project.vigilo(*shlex.split(command)[1:])
        assert outcome.code == 0, outcome.err
    assert len(list((shop.project.folder / "reports").iterdir())) == 3

"""What a rescore says of a 202 that the first release stored as a reply."""

from vigilo.targets.replies.stored import overlooked_failure


def test_the_advice_is_a_new_run_since_a_rescore_ignores_ok_when():
    message = str(overlooked_failure({"raw": {"status": "done"}}, 202))
    assert "`vigilo run test`" in message
    assert "ok_when" not in message

"""Templates in `http.url`, and `previous`."""

import pytest

from tests.helpers import project as files
from tests.targets.calling import AWKWARD_TEXT, attempt, converse, in_order, make_case, problems_of

TEMPLATE = {"request_format": "template"}


@pytest.mark.parametrize("value", ["a/b?c=d&e#f", "100% +1", "%2F", "${KEY}", "@evil.example", AWKWARD_TEXT])
async def test_a_value_stays_one_segment_or_one_parameter(serve, value):
    server = serve(lambda received: "ok")
    url = f"{server.url}ask/{{{{ input }}}}/now?q={{{{ input }}}}&again={{{{ input | urlencode }}}}&key=${{KEY}}"
    await attempt(url, make_case(value), config=TEMPLATE, http={"method": "GET"}, environ={"KEY": "k-12345678"})
    [received] = server.received
    assert received.request.rel_url.parts == ("/", "ask", value, "now")
    assert dict(received.request.query) == {"q": value, "again": value, "key": "k-12345678"}
    assert received.body == b""


@pytest.mark.parametrize("url", ["http://{{ input }}/ask", "http://127.0.0.1{{ input }}", "{{ input }}"])
def test_a_case_cannot_choose_the_server(url):
    assert "only the path and the query may be a template" in problems_of(url=url)


def test_a_case_cannot_leave_the_path():
    assert "would lead elsewhere" in problems_of(make_case(".."), url="http://127.0.0.1:8080/users/{{ input }}/ask")


def test_a_value_that_a_case_lacks_is_exit_2_before_any_call(serve, project):
    server = serve(files.echo)
    project.write(files.profile(server.url + "{{ context.shop }}"), [files.case(0, context={"shop": 1}), files.case(1)])
    outcome = project.test()
    assert (outcome.code, server.received) == (2, [])
    assert "http.url" in outcome.err


async def test_previous_carries_the_servers_own_session(serve):
    server = serve(in_order({"output": "Hi", "session": "s/1"}, {"output": "Bye", "session": "s/2"}, {"output": "."}))
    config = TEMPLATE | {"body": {"text": "{{ turn }}", "last": "{{ previous }}"}, "conversation": {"max_steps": 3}}
    url, case = (
        server.url + "chats/{{ previous.session if previous else 'new' }}",
        make_case({"turns": ["a", "b", "c"]}),
    )
    assert problems_of(case, url=url, config=config) == ""
    await attempt(url, case, config=config)
    assert [each.request.raw_path for each in server.received] == ["/chats/new", "/chats/s%2F1", "/chats/s%2F2"]
    assert [each.body["last"] for each in server.received[:2]] == [None, {"output": "Hi", "session": "s/1"}]


async def test_a_key_that_the_last_reply_lacks_fails_the_attempt(serve):
    config = TEMPLATE | {"body": {"text": "{{ turn }}", "session": "{{ previous.session if previous else none }}"}}
    record, _, received = await converse(serve, lambda _: {"output": "Hi"}, ["a", "b"], config)
    assert (record.error_kind, len(received)) == ("bad_request", 1)


def test_a_template_that_forgets_the_first_call_is_told_what_to_write():
    config = TEMPLATE | {"body": {"session": "{{ previous.chat.id | default('') }}"}}
    assert "if previous else none" in problems_of(config=config)

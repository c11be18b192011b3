"""Each part of a case's messages is sent in a form that the format knows, or else the case is refused."""

import pytest

from tests.targets.calling import ANTHROPIC, OPENAI, assistant, attempt, make_case, problems_of, user
from tests.targets.http.streaming import A2A, ADK, AG_UI, LANGGRAPH, RESPONSES, VERCEL

INLINE, LINKED = "data:image/png;base64,AAAA", "https://example.com/a.png"
TEXT = {"type": "text", "text": "What is this?"}
IMAGES = [{"type": "image_url", "image_url": image} for image in ({"url": INLINE}, {"url": LINKED, "detail": "low"})]
FILE = {"type": "file", "file": {"file_id": "f1"}}
AUDIO = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}


async def sent(serve, config, *messages):
    server, case = serve(lambda received: "ok"), make_case({"messages": list(messages)})
    assert problems_of(case, config=config) == ""
    await attempt(server.url, case, config=config)
    return server.received[0].body


async def test_images_are_converted_for_anthropic(serve):
    sources = [{"type": "base64", "media_type": "image/png", "data": "AAAA"}, {"type": "url", "url": LINKED}]
    blocks = [TEXT, *({"type": "image", "source": source} for source in sources)]
    for content in ([TEXT, *IMAGES], blocks):
        assert (await sent(serve, ANTHROPIC, user(content)))["messages"] == [user(blocks)]


async def test_parts_are_converted_for_responses(serve):
    parts = [
        TEXT | {"type": "input_text"},
        {"type": "input_image", "image_url": INLINE, "detail": "auto"},
        {"type": "input_image", "image_url": LINKED, "detail": "low"},
        {"type": "input_file", "file_id": "f1"},
    ]
    for content in ([TEXT, *IMAGES, FILE], parts):
        result = {"role": "tool", "tool_call_id": "c1", "content": content}
        assert (await sent(serve, RESPONSES, user(content), assistant([TEXT]), result))["input"] == [
            user(parts),
            assistant([TEXT | {"type": "output_text"}]),
            {"type": "function_call_output", "call_id": "c1", "output": parts},
        ]


@pytest.mark.parametrize("config", [OPENAI, LANGGRAPH])
async def test_a_format_that_knows_openais_parts_is_sent_them_as_written(serve, config):
    body = await sent(serve, config, message := user([TEXT, *IMAGES, FILE, AUDIO]))
    assert body.get("input", body)["messages"] == [message]


async def test_vercel_is_sent_texts_and_its_own_parts(serve):
    parts = [TEXT, {"type": "file", "mediaType": "image/png", "url": INLINE}]
    body = await sent(serve, VERCEL, user([TEXT]), {"role": "user", "parts": parts})
    assert [message["parts"] for message in body["messages"]] == [[TEXT], parts]


@pytest.mark.parametrize(
    ("config", "message", "remedy"),
    [
        (ANTHROPIC, user([TEXT, FILE]), "`document`"),
        (ANTHROPIC, user([AUDIO]), "no `input_audio` part"),
        (RESPONSES, user([AUDIO]), "no `input_audio` part"),
        (AG_UI, user([TEXT, *IMAGES]), "type: image"),
        (VERCEL, user([TEXT, *IMAGES]), "type: file"),
        (VERCEL, user({"order": 7}), "`parts`"),
        (VERCEL, user("Hello") | {"parts": [TEXT]}, "`parts`"),
        (A2A, user([TEXT, *IMAGES]), "as plain text"),
        (ADK, user([TEXT, *IMAGES]), "as plain text"),
    ],
)
def test_what_a_format_cannot_carry_is_refused(config, message, remedy):
    assert remedy in problems_of(make_case({"messages": [message]}), config=config)

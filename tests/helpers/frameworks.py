"""Agents made with real frameworks and served by uvicorn. Each has a script in place of a model."""

import json
import socket
import threading
from contextlib import contextmanager

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, Part
from pydantic_ai import Agent
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

from tests.helpers.waiting import until


def get_weather(city: str) -> dict:
    if city == "crash":
        raise RuntimeError("the database is down")
    return {"sky": "rain"}


async def script(messages, _):
    """Its answer names every city that it has a forecast for, so it shows that the history came back whole."""
    parts = [part for message in messages for part in message.parts]
    if parts[-1].part_kind == "tool-return":
        answered = {part.tool_call_id for part in parts if part.part_kind == "tool-return"}
        calls = [part for part in parts if part.part_kind == "tool-call" and part.tool_call_id in answered]
        yield "Rain in "
        yield ", ".join(call.args_as_dict()["city"] for call in calls) + "."
    else:
        yield "Looking."
        arguments = json.dumps({"city": parts[-1].content})
        yield {1: DeltaToolCall("get_weather", arguments[:5], tool_call_id=f"call-{len(parts)}")}
        yield {1: DeltaToolCall(json_args=arguments[5:])}


def ui_route(path, adapter):
    agent = Agent(FunctionModel(stream_function=script), tools=[get_weather])

    async def endpoint(request):
        return await adapter.dispatch_request(request, agent=agent)

    return Route(path, endpoint, methods=["POST"])


class Forecaster(AgentExecutor):
    """Asks for the city if it is not given one, and then names what it has been told in this context."""

    def __init__(self):
        self.heard = {}

    async def execute(self, context, event_queue):
        text, task = context.get_user_input(), context.current_task
        if task is None:
            await event_queue.enqueue_event(task := new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        if text == "Weather?":
            return await updater.requires_input(updater.new_agent_message([Part(text="Which city?")]))
        await updater.start_work(updater.new_agent_message([Part(text="Looking.")]))
        (heard := self.heard.setdefault(task.context_id, [])).append(text)
        await updater.add_artifact([Part(text="Rain in ")], artifact_id="forecast")
        await updater.add_artifact([Part(text=f"{', '.join(heard)}.")], artifact_id="forecast", append=True)
        if text == "crash":
            raise RuntimeError("the database is down")
        return await (updater.failed() if text == "give up" else updater.complete())

    async def cancel(self, context, event_queue):
        raise NotImplementedError


@contextmanager
def framework_server():
    """Gives the URL under which `/ag_ui`, `/vercel_ui` and `/a2a` are served."""
    card = AgentCard(name="forecaster", version="1", capabilities=AgentCapabilities(streaming=True))
    handler = DefaultRequestHandler(Forecaster(), InMemoryTaskStore(), card)
    routes = [ui_route("/ag_ui", AGUIAdapter), ui_route("/vercel_ui", VercelAIAdapter)]
    app = Starlette(routes=[*routes, *create_jsonrpc_routes(handler, "/a2a", enable_v0_3_compat=True)])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        until(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()

"""Agents that export through the real OpenTelemetry SDK, set up only by the environment. They report no call.

Run with a port, this serves them behind real HTTP instrumentation.
"""

import json
import os
import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)


def refund(order: str) -> str:
    return "refunded"


def script(messages, _):
    last = messages[-1].parts[-1]
    is_over = last.part_kind == "tool-return"
    return ModelResponse([TextPart("Done.") if is_over else ToolCallPart("refund", {"order": last.content})])


Agent.instrument_all()
agent = Agent(FunctionModel(script), tools=[refund])


async def with_pydantic_ai(order):
    return (await agent.run(order)).output


def with_pydantic_ai_in_a_thread(order):
    return agent.run_sync(order).output


def serve(port):
    import uvicorn
    from openai import AsyncOpenAI
    from openinference.instrumentation.openai import OpenAIInstrumentor
    from opentelemetry.instrumentation.asgi import OpenTelemetryMiddleware
    from starlette.applications import Starlette
    from starlette.responses import PlainTextResponse
    from starlette.routing import Route

    OpenAIInstrumentor().instrument()
    client = AsyncOpenAI(base_url=os.environ["MODEL_URL"], api_key="none")

    async def with_openinference(order):
        await client.chat.completions.create(model="m", messages=[{"role": "user", "content": order}])
        return "Done."

    async def answer(request):
        chosen = with_pydantic_ai if request.path_params["name"] == "pydantic-ai" else with_openinference
        return PlainTextResponse(await chosen(json.loads(await request.body())["input"]))

    app = OpenTelemetryMiddleware(Starlette(routes=[Route("/{name}", answer, methods=["POST"])]))
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")


if __name__ == "__main__":
    serve(int(sys.argv[1]))

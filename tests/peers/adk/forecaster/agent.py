"""An agent with a real tool, and a script in place of a model."""

from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.genai import types

USAGE = types.GenerateContentResponseUsageMetadata(prompt_token_count=20, candidates_token_count=5)


def get_weather(city: str) -> dict:
    """Gives the forecast."""
    return {"sky": "rain"}


class Script(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        asked = [part.text for each in llm_request.contents if each.role == "user" for part in each.parts if part.text]
        if llm_request.contents[-1].parts[0].function_response:
            parts = [types.Part(text=f"Rain in {', '.join(asked)}.")]
        elif asked[-1] == "crash":
            raise RuntimeError("the database is down")
        elif asked[-1] == "stop short":
            yield LlmResponse(error_code="SAFETY", error_message="blocked")
            return
        else:
            call = types.Part.from_function_call(name="get_weather", args={"city": asked[-1]})
            parts = [types.Part(text="Looking."), call]
        yield LlmResponse(content=types.Content(role="model", parts=parts), usage_metadata=USAGE)


root_agent = Agent(name="forecaster", model=Script(model="script"), tools=[get_weather])

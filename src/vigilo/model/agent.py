"""The profile's `agent` block, which also describes a judge."""

from pydantic import Field

from vigilo.model.config import ConfigModel, Name, NonNegative, Positive, PositiveCount
from vigilo.model.jsonvalue import JsonObject


class Http(ConfigModel):
    url: Name = Field(description="Where to send each case. `${NAME}` is read from the environment.")
    method: Name = "POST"
    headers: dict[str, str] = Field(default_factory=dict, description="Templates; write a secret as `${NAME}`.")
    timeout_secs: Positive | None = Field(None, description="Overrides `defaults.request_timeout_secs`.")
    requests_per_minute: Positive | None = Field(None, description="A cap on the run as a whole.")
    max_concurrency: PositiveCount | None = Field(None, description="A cap on the run as a whole.")


class RetrievedMapping(ConfigModel):
    path: Name = Field(description="A JSONPath that selects the retrieved items.")
    id: Name = Field("$.id", description="A JSONPath into each item.")
    text: Name = Field("$.text", description="A JSONPath into each item.")


class ResponseMapping(ConfigModel):
    """JSONPaths into the reply's body, for a service with a shape of its own."""

    text: Name | None = None
    structured: Name | None = None
    tool_calls: Name | None = None
    input_tokens: Name | None = None
    output_tokens: Name | None = None
    retrieved: RetrievedMapping | None = None
    unwrap_fences: bool = Field(False, description="Remove a Markdown fence before reading the text as JSON.")
    ok_when: JsonObject = Field(
        default_factory=dict, description="JSONPaths, each with the value that it must hold in an answer."
    )


class Pricing(ConfigModel):
    input_per_million: NonNegative
    output_per_million: NonNegative

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input_per_million + output_tokens * self.output_per_million) / 1e6


class Agent(ConfigModel):
    provider: Name
    name: Name
    version: str | None = None
    model: str | None = None
    prompt_config_id: str | None = None
    prompt_config_version: str | None = None
    http: Http
    config: JsonObject = Field(default_factory=dict, description="Free-form; `request_format` picks the body.")
    response: ResponseMapping = Field(default_factory=ResponseMapping)
    pricing: Pricing | None = None

    @property
    def holds_conversations(self) -> bool:
        return self.config.get("conversation") is not None

    @property
    def is_capped(self) -> bool:
        return self.http.requests_per_minute is not None or self.http.max_concurrency is not None

    @property
    def min_secs_between_calls(self) -> float:
        return 60 / self.http.requests_per_minute if self.http.requests_per_minute else 0.0

"""The bodies that an agent can be sent, one format a module."""

from vigilo.model.agent import Agent
from vigilo.model.jsonvalue import Json
from vigilo.targets.http.protocols.anthropic import AnthropicFormat
from vigilo.targets.http.protocols.base import RequestFormat
from vigilo.targets.http.protocols.openai import OpenAIFormat
from vigilo.targets.http.protocols.template import TemplateFormat
from vigilo.targets.http.protocols.vigilo_case import CaseFormat

FORMATS: dict[str, type[RequestFormat]] = {
    "vigilo_case": CaseFormat,
    "openai_compatible_chat_completions": OpenAIFormat,
    "anthropic_messages": AnthropicFormat,
    "template": TemplateFormat,
}


def format_name(agent: Agent) -> Json:
    name = agent.config.get("request_format")
    return "vigilo_case" if name is None else name


def request_format(agent: Agent) -> RequestFormat:
    """For an agent that has passed `check_agent`."""
    return FORMATS[format_name(agent)](agent)

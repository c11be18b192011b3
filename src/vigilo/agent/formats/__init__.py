"""The bodies that an agent can be sent, one format a module."""

from vigilo.agent.formats.anthropic import AnthropicFormat
from vigilo.agent.formats.base import RequestFormat
from vigilo.agent.formats.openai import OpenAIFormat
from vigilo.agent.formats.template import TemplateFormat
from vigilo.agent.formats.vigilo_case import CaseFormat
from vigilo.model.agent import Agent
from vigilo.model.jsonvalue import Json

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

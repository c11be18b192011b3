"""A graph with a real tool node, and a script in place of a model."""

from uuid import uuid4

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

USAGE = {"input_tokens": 20, "output_tokens": 5, "total_tokens": 25}


def get_weather(city: str) -> dict:
    """Gives the forecast."""
    return {"sky": "rain"}


def model(state):
    asked = [message.content for message in state["messages"] if message.type == "human"]
    if state["messages"][-1].type == "tool":
        return {"messages": AIMessage(f"Rain in {', '.join(asked)}.", usage_metadata=USAGE)}
    if asked[-1] == "crash":
        raise RuntimeError("the database is down")
    if asked[-1] == "stop short":
        interrupt("May I?")
    call = {"id": str(uuid4()), "name": "get_weather", "args": {"city": asked[-1]}}
    return {"messages": AIMessage("Looking.", tool_calls=[call], usage_metadata=USAGE)}


builder = StateGraph(MessagesState).add_node(model).add_node(ToolNode([get_weather]))
graph = builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
graph = graph.compile()

"""Calling an agent, or a judge, over HTTP."""

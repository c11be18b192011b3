"""Traces: receiving the spans of each attempt, and reading from them what the agent did."""

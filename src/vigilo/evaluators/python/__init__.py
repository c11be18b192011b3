"""Evaluators that users write in Python. Their code is only ever imported in a child process."""

"""Evaluators that users write in Python. Their files are only ever imported in a child process."""

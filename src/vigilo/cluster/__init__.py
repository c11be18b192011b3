"""Runs on many machines: the Temporal workflow, its activities and the worker."""

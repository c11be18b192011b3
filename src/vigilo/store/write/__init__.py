"""Statements that create, advance and remove runs."""

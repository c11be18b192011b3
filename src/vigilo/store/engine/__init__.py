"""Connections, tables, migrations and locks."""

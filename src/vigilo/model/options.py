"""Defaults that the command and the Python API share. Nothing heavy is imported, since `--help` reads them."""

DEFAULT_CONCURRENCY = 8

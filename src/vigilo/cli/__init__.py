"""The command line: parse, call, print. Heavy imports wait until a command needs them."""

from vigilo.cli.app import main

__all__ = ["main"]

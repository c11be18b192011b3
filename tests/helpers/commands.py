"""The tree of commands, as data."""

import typer

from vigilo.cli.app import app


def commands():
    """Each command, by the words that name it."""

    def leaves(words, command):
        if not hasattr(command, "commands"):
            yield " ".join(words), command
        for name, inner in getattr(command, "commands", {}).items():
            yield from leaves([*words, name], inner)

    return dict(leaves([], typer.main.get_command(app)))


def spelling(option):
    return max(option.opts, key=len)

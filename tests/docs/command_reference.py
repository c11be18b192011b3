"""Generates the reference part of docs/commands.md from the commands themselves."""

from tests.helpers.commands import commands, spelling
from tests.helpers.data import ROOT

PAGE = ROOT / "docs" / "commands.md"
MARK = "<!-- Generated from here on: python -m tests.docs.command_reference -->\n"


def page():
    rows, options = [], {}
    for name, command in commands().items():
        arguments = [each.metavar for each in command.params if each.param_type_name == "argument"]
        flags = [each for each in command.params if each.param_type_name == "option"]
        usage = " ".join(["vigilo", name, *arguments, *(_shown(each) for each in flags if each.required)])
        optional = " ".join(f"`{spelling(each)}`" for each in flags if not each.required and spelling(each) != "--json")
        rows.append(f"| `{usage}` | {' '.join(command.help.split())} | {optional} |\n")
        for each in flags:
            value = " ".join(each.default) if isinstance(each.default, list) else each.default
            default = f" By default {value}." if value and not each.required else ""
            options.setdefault((_shown(each), each.help + default), []).append(name)
    return "".join(
        [
            PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK,
            "\n| Command | Job | Options, besides `--json` |\n|---|---|---|\n",
            *rows,
            "\n| Option | Meaning |\n|---|---|\n",
            *(_option_row(option, options) for option in sorted(options)),
        ]
    )


def _shown(option):
    return f"{spelling(option)} {option.metavar or ''}".strip()


def _option_row(option, options):
    shown, meaning = option
    is_shared = sum(other.split()[0] == shown.split()[0] for other, _ in options) == 1
    where = "" if is_shared else " in " + ", ".join(f"`{name}`" for name in options[option])
    return f"| `{shown}`{where} | {meaning} |\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

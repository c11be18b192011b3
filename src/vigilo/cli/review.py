"""The `vigilo review` commands."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from vigilo.cli import common as c
from vigilo.model.limits import DEFAULT_DRAW_SIZE

if TYPE_CHECKING:
    from collections.abc import Iterable

    from vigilo.model.execution import Execution

app = c.group("Have people label replies, to check a judge and correct the pass rate.")


@app.command()
def sample(
    run: c.RunName,
    size: Annotated[int, Option(metavar="N", min=1, help="How many. More extends the draw.")] = DEFAULT_DRAW_SIZE,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write a new file, marked as UTF-8 for Excel.")] = None,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> None:
    """Draw executions at random, and print them as CSV to be labelled."""
    from vigilo.model.errors import Problem
    from vigilo.model.run import is_summary_mode
    from vigilo.report.review.sample import sample_row, write_sample
    from vigilo.report.terminal.problems import print_warning
    from vigilo.report.view import Commands
    from vigilo.runner.commands.review import draw
    from vigilo.store.read import records

    with c.open_store(database_url) as store:
        found = c.stored_run(store, run, decides_gate=False)
        positions = draw(store, found, size)
        if output:
            _write_file(output, records.scan_at(store, found.run_id, positions))
        drawn = records.scan_at(store, found.run_id, positions)
        if as_json:
            c.print_json({"run_id": found.run_id, "executions": list(map(sample_row, drawn))})
        elif not output:
            write_sample(drawn, table := io.StringIO())
            c.write_utf8(table.getvalue())
    if is_summary_mode(found):
        remedy = "Look them up where they came from, or run again with `persistence.mode: full`."
        print_warning(Problem("summary mode kept no replies for reviewers to read", remedy), sys.stderr)
    command = Commands(store.options).spell("review", "import", found.short_id, str(output or "FILE"))
    print(f"Drew {len(positions):,}. Write pass or fail under `label`, then run: {command}", file=sys.stderr)


def _write_file(path: Path, drawn: "Iterable[Execution]") -> None:
    from vigilo.model.errors import InputError, Problem
    from vigilo.report.review.sample import write_sample

    if path.suffix.lower() != ".csv":
        raise InputError(Problem("the sample is CSV", "End the file's name in .csv.", file="--output"))
    try:
        with path.open("x", encoding="utf-8-sig", newline="") as out:
            write_sample(drawn, out)
    except FileExistsError:
        problem = Problem("the file is there already, and may hold labels", "Choose another name.", file=str(path))
        raise InputError(problem) from None


@app.command("import")
def import_(
    run: c.RunName,
    file: Annotated[str, Argument(metavar="FILE", help="A table or JSON Lines, with `case` and `label`.")],
    reviewer: Annotated[str, Option(metavar="NAME", help="Whose labels they are, where a row does not say.")] = "",
    encoding: Annotated[str | None, Option(metavar="NAME", help="The file's encoding, if it is not UTF-8.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet to read, of an .xlsx file.")] = None,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> None:
    """Store the labels in a file. If any row is bad, none is stored."""
    from vigilo.loading.labels import checked_reviewer, read_labels
    from vigilo.model.errors import Problem, Problems
    from vigilo.policy.wording import counted
    from vigilo.report.review.sample import reply_cell
    from vigilo.report.terminal.problems import print_warning
    from vigilo.report.view import Commands
    from vigilo.runner.commands.review import import_labels

    problems = Problems()
    rows = read_labels(file, problems, encoding=encoding, sheet=sheet)
    with c.open_store(database_url) as store:
        found = c.stored_run(store, run)
        done = import_labels(store, found, rows, problems, reviewer=checked_reviewer(reviewer), shown_reply=reply_cell)
    if not done.imported_count:
        problems.warn(Problem("no label was stored", "Write pass or fail under `label`, and save it.", file=file))
    if done.changed_count:
        message = f"{counted(done.changed_count, 'label')} took the place of the opposite one by the same reviewer"
        problems.warn(Problem(message, "If they are two people's, import each file with `--reviewer NAME`.", file=file))
    for warning in problems.warnings:
        print_warning(warning, sys.stderr)
    if as_json:
        c.print_json(done)
    else:
        print(f"Stored {counted(done.imported_count, 'label')} for run {found.short_id}.")
        print("See what they say with:", Commands(store.options).spell("review", "show", found.short_id))


@app.command()
def show(
    run: c.RunOrExport,
    min_pass_rate: Annotated[
        float | None, Option(metavar="X", help="Exit 1 unless the corrected interval lies at or above X.")
    ] = None,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> int:
    """Show how far people agree with the verdicts, and the corrected pass rate."""
    from vigilo.cli.presenting import Presenter
    from vigilo.model.errors import InputError, Problem
    from vigilo.policy.review import exit_code
    from vigilo.report.review.terminal import print_review
    from vigilo.runner.prepare.past_runs import find_run

    if min_pass_rate is not None and not 0 <= min_pass_rate <= 1:
        message = f"{min_pass_rate:g} is not a rate"
        raise InputError(Problem(message, "Give a number from 0 to 1, such as 0.8.", file="--min-pass-rate"))
    with c.open_store(database_url) as store:
        view = Presenter(store, as_json).view_past(find_run(store, run, decides_gate=min_pass_rate is not None))
        if as_json:
            c.print_json(view.review)
        else:
            print_review(view, min_pass_rate, sys.stdout)
        return 0 if min_pass_rate is None else exit_code(view.review, min_pass_rate).value

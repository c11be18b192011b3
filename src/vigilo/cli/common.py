"""What commands share. A command returns its exit code, or None for 0, and simply raises InputError or RunError."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

import typer
from typer import Argument, Option

from vigilo.model.limits import DEFAULT_DATASET, DEFAULT_PROFILE

if TYPE_CHECKING:
    from vigilo.model.run import RunDocument
    from vigilo.runner.prepare.request import Request
    from vigilo.store.engine.database import Store

Result = TypeVar("Result")

RunName = Annotated[str, Argument(metavar="RUN", help="A run's id, the start of one, a label or `latest`.")]
RunOrExport = Annotated[str, Argument(metavar="RUN", help="A stored run (id, label or `latest`) or an exported file.")]

AsJson = Annotated[bool, Option("--json", help="Print one JSON document on stdout.")]
DatabaseUrl = Annotated[
    str | None,
    Option(metavar="URL", help="The store. By default $VIGILO_DATABASE_URL, or else the file .vigilo/vigilo.db."),
]
TemporalAddress = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Temporal, for queued runs. By default $VIGILO_TEMPORAL_ADDRESS.")
]

ProfileFile = Annotated[str, Option(metavar="FILE", help="The run profile: YAML or JSON.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the profile, as in agent.model=x. Repeatable.")
]
Label = Annotated[str | None, Option(metavar="NAME", help="A name to find the run by.")]
Baseline = Annotated[
    str | None, Option(metavar="RUN", help="Compare with a stored run or an exported file, or `none`.")
]

RescoreBaseline = Annotated[
    bool, Option("--rescore-baseline", help="First score the baseline's replies with this run's checks.")
]
Variant = Annotated[str | None, Option(metavar="NAME", help="Apply one of the profile's `variants`.")]
MaxSpend = Annotated[float | None, Option(metavar="AMOUNT", help="Start no call once the run has cost this much.")]

Mappings = Annotated[
    list[str] | None,
    Option("--map", metavar="FIELD=COLUMN", help="Fill a field from a column, as in input=question. Repeatable."),
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The encoding of every dataset file, if it is not UTF-8.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet to read, of every .xlsx file.")]
NoHeader = Annotated[
    bool, Option("--no-header", help="Tables have no header. Their columns are numbered from 1, for --map.")
]

Concurrency = Annotated[int, Option(metavar="N", min=1, help="How many agent calls to make at once.")]
StartAgent = Annotated[str | None, Option(metavar="COMMAND", help="Start the agent first, and stop it at the end.")]


def _report(summary: str) -> Any:
    return Option(metavar="FILE", readable=False, help=summary)


Markdown = Annotated[Path | None, _report("Write a Markdown report.")]
Html = Annotated[Path | None, _report("Write a self-contained HTML report.")]


class Reports(NamedTuple):
    """Each field is an option, named after a module of `vigilo.report.formats`."""

    junit: Annotated[Path | None, _report("Write a JUnit XML report.")] = None
    markdown: Markdown = None
    html: Html = None


NO_REPORTS = Reports()


class Suite(NamedTuple):
    """These options say what to test."""

    profile_file: ProfileFile = DEFAULT_PROFILE
    dataset_file: Annotated[
        list[str],
        Option(metavar="FILE", help="The cases: YAML, JSON, JSON Lines, CSV, TSV, .xlsx or Parquet. Repeatable."),
    ] = [DEFAULT_DATASET]  # noqa: RUF012 (typer copies it)
    trials: Annotated[int | None, Option(metavar="N", help="Run each case this many times.")] = None
    baseline: Baseline = None
    rescore_baseline: RescoreBaseline = False
    overrides: Overrides = None
    tags: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="Only cases with any such tag. Repeatable.")
    ] = None
    cases: Annotated[list[str] | None, Option("--case", metavar="ID", help="Only this case. Repeatable.")] = None
    sample: Annotated[int | None, Option(metavar="N", help="Only N cases, the same ones each time.")] = None
    failed_in: Annotated[str | None, Option(metavar="RUN", help="Only the cases that did not pass in RUN.")] = None
    mappings: Mappings = None
    encoding: Encoding = None
    sheet: Sheet = None
    no_header: NoHeader = False
    max_spend: MaxSpend = None

    def request(self, **more: Any) -> "Request":
        """`more` are the command's other options that a `Request` has."""
        from vigilo.runner.prepare.request import Request

        given = {name: value for name, value in (self._asdict() | more).items() if value is not None}
        return Request(profile=given.pop("profile_file"), dataset=given.pop("dataset_file"), **given)


def with_option_groups(command: Callable[..., Result]) -> Callable[..., Result]:
    """Lets a command take `Reports` or `Suite` as one parameter, whose fields typer sees as options."""
    own = inspect.signature(command).parameters
    groups = {name: each.annotation for name, each in own.items() if each.annotation in (Reports, Suite)}

    @wraps(command)
    def gather(**given: Any) -> Result:
        for name, kind in groups.items():
            given[name] = kind(*map(given.pop, kind._fields))
        return command(**given)

    spread: list[inspect.Parameter] = []
    for name, each in own.items():
        spread += inspect.signature(groups[name]).parameters.values() if name in groups else [each]
    gather.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in spread])  # type: ignore[attr-defined]
    gather.__annotations__ = {each.name: each.annotation for each in spread}
    return gather


def group(summary: str | None = None) -> typer.Typer:
    # Plain help is drawn in a fraction of the time that Rich takes to import.
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )


def open_store(database_url: str | None) -> "Store":
    from vigilo.store.engine.database import Store

    return Store(database_url)


def stored_run(store: "Store", name: str, *, decides_gate: bool = True) -> "RunDocument":
    from vigilo.store.read import runs

    with store.reading() as db:
        return runs.document(db, name, decides_gate=decides_gate)


def print_json(value: object) -> None:
    from vigilo.model.jsonvalue import dump

    write_utf8(f"{dump(value, indent=2)}\n")


def write_utf8(text: str) -> None:
    """JSON is UTF-8 whatever the locale."""
    sys.stdout.buffer.write(text.encode())

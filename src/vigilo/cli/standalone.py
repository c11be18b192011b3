"""The commands that belong to no run: `init`, `view`, `setup` and `schema`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vigilo.cli import common as c

app = c.group()


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to write them.")] = Path(),
    python: Annotated[bool, Option("--python", help="Write the short form, with a Python function as agent.")] = False,
    as_json: c.AsJson = False,
) -> None:
    """Write a working profile, dataset and agent to start from."""
    from vigilo.cli.starter import write_starter

    files, command = write_starter(folder, python=python)
    if as_json:
        c.print_json({"files": [str(path) for path in files], "command": command})
    else:
        print(*(f"Wrote {path}" for path in files), "", "Run them with:", f"  {command}", sep="\n")


@app.command()
def view(
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The port; 0 takes any free one.")] = 7878,
    review: Annotated[bool, Option("--review", help="Let people label replies in the browser.")] = False,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> None:
    """Browse runs in a web viewer, served on this machine only."""
    import sys
    from contextlib import suppress

    from vigilo.viewer.server import serve

    def announce(url: str) -> None:
        if as_json:
            c.print_json({"url": url})
        else:
            print(f"The viewer is at {url} (Ctrl-C stops it)")
        sys.stdout.flush()

    with c.open_store(database_url) as store, suppress(KeyboardInterrupt):
        serve(store, port, announce, review=review)


@app.command()
def setup(database_url: c.DatabaseUrl = None, as_json: c.AsJson = False) -> None:
    """Create or migrate the store. Only PostgreSQL needs this."""
    with c.open_store(database_url) as store:
        changed = store.set_up()
    if as_json:
        c.print_json({"store": store.name, "changed": changed})
    else:
        print(f"The store {store.name} is {'now' if changed else 'already'} up to date.")


schema_app = c.group("Print a file format's JSON Schema, or the WebAssembly interface.")


@schema_app.command()
def profile(as_json: c.AsJson = False) -> None:
    """The run profile's JSON Schema."""
    from vigilo.loading.schemas import profile_schema

    c.print_json(profile_schema())


@schema_app.command()
def dataset(as_json: c.AsJson = False) -> None:
    """The dataset's JSON Schema."""
    from vigilo.loading.schemas import dataset_schema

    c.print_json(dataset_schema())


@schema_app.command()
def wit(as_json: c.AsJson = False) -> None:
    """The WIT file that WebAssembly evaluators are built against."""
    from vigilo.evaluators.wasm.limits import wit_text

    if as_json:
        c.print_json({"wit": wit_text()})
    else:
        c.write_utf8(wit_text())

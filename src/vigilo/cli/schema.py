"""Schemas for editors, and the WebAssembly interface."""

from vigilo.cli import common as c

app = c.group("Print a file format's JSON Schema, or the WebAssembly interface.")


@app.command()
def profile(as_json: c.AsJson = False) -> None:
    """The run profile's JSON Schema."""
    from vigilo.loading.schemas import profile_schema

    c.print_json(profile_schema())


@app.command()
def dataset(as_json: c.AsJson = False) -> None:
    """The dataset's JSON Schema."""
    from vigilo.loading.schemas import dataset_schema

    c.print_json(dataset_schema())


@app.command()
def wit(as_json: c.AsJson = False) -> None:
    """The WIT file that WebAssembly evaluators are built against."""
    from vigilo.evaluators.wasm.interface import wit_text

    if as_json:
        c.print_json({"wit": wit_text()})
    else:
        c.write_utf8(wit_text())

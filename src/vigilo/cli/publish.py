"""Adding a WebAssembly evaluator to the store."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vigilo.cli import common as c


def publish(
    file: Annotated[Path, Argument(metavar="FILE", readable=False, help="A component built for `vigilo schema wit`.")],
    ref: Annotated[str, Option("--ref", metavar="REF", help="What profiles will call it: namespace/name:version.")],
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> None:
    """Check a WebAssembly evaluator and store it. A published ref never changes."""
    from vigilo.evaluators.wasm.publishing import check_component, check_ref, read_component
    from vigilo.policy.identity import digest
    from vigilo.store.registry import Registry, refuse_change

    check_ref(ref)
    content = read_component(file)
    content_hash = digest(content)
    with c.open_store(database_url) as store:
        registry = Registry(store)
        # Compiling takes seconds, so a taken ref or an unreachable store is found out first.
        if held := registry.hashes().get(ref):
            refuse_change(ref, held, content_hash)
            changed = False
        else:
            if sys.stderr.isatty():
                print("Compiling and checking the component…", file=sys.stderr)
            check_component(content, file)
            changed = registry.publish(ref, content)
    if as_json:
        c.print_json({"ref": ref, "content_hash": content_hash, "store": store.name, "changed": changed})
    else:
        print(f"{ref} is {'now' if changed else 'already'} published as {content_hash[:12]} in {store.name}.")

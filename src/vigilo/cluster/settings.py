"""What a command needs before it may use workers. Nothing here imports Temporal's SDK, which may be missing."""

import os
from importlib.util import find_spec

from vigilo.model.errors import Problem, Problems, missing_extra
from vigilo.store.engine.database import Store

ADDRESS_VARIABLE = "VIGILO_TEMPORAL_ADDRESS"


def written_address(option: str | None) -> str:
    return (option or os.environ.get(ADDRESS_VARIABLE, "")).strip()


def require_cluster(store: Store, option: str | None) -> str:
    """Returns Temporal's address. Raises InputError with everything that has still to be set."""
    problems, address = Problems(), written_address(option)
    if store.file:
        remedy = "Set --database-url or VIGILO_DATABASE_URL to postgresql://…. On one machine, use `vigilo run test`."
        problems.add(Problem(f"workers need a PostgreSQL store, and {store.name} is SQLite", remedy))
    host, _, port = address.rpartition(":")
    if not address:
        remedy = f"Set --temporal-address or {ADDRESS_VARIABLE} to its host and port, as in localhost:7233."
        problems.add(Problem("workers need a Temporal server, and no address was given", remedy))
    elif not (host and port.isdecimal() and int(port) < 2**16) or set(host) & set("/@ "):
        # It is not quoted, since it may hold a password.
        remedy = "Write it as in localhost:7233. For TLS or a key, set TEMPORAL_TLS or TEMPORAL_API_KEY."
        problems.add(Problem(f"Temporal's address (--temporal-address or {ADDRESS_VARIABLE}) is not host:port", remedy))
    problems.raise_if_any()
    if not find_spec("temporalio"):
        raise missing_extra("postgres", "Working with Temporal")
    return address

"""The shop's database. Each attempt gets a new one, so that no case sees what another did."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

SCHEMA = """
CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT NOT NULL, total REAL NOT NULL);
CREATE TABLE refunds (order_id TEXT NOT NULL, amount REAL NOT NULL, made_at TEXT DEFAULT CURRENT_TIMESTAMP);
"""


def connect(path: str) -> closing[sqlite3.Connection]:
    db = sqlite3.connect(path)
    db.row_factory = sqlite3.Row
    return closing(db)


def setup(context: dict, attempt_id: str) -> dict:
    path = str(Path(tempfile.gettempdir(), f"shop-{attempt_id}.db"))
    with connect(path) as db, db:
        db.executescript(SCHEMA)
        db.executemany("INSERT INTO orders VALUES (:id, :status, :total)", context["orders"])
    return {"database": path}


def inspect(setup: dict) -> dict:
    with connect(setup["database"]) as db:
        return {
            "orders": {row["id"]: row["status"] for row in db.execute("SELECT * FROM orders")},
            "refunds": [dict(row) for row in db.execute("SELECT * FROM refunds")],
        }


def teardown(setup: dict) -> None:
    Path(setup["database"]).unlink()

"""A study's results on disk. SQLite's transactions see that each is stored whole, and once."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from mixirt.errors import MixirtError, listing
from mixirt.study.spec import Spec

STORE_VERSION = 1
FILE = "results.sqlite"

Key = tuple[str, int, str]  # condition, replication, fit

_TABLES = (
    "CREATE TABLE study (spec TEXT NOT NULL, functions TEXT NOT NULL)",
    "CREATE TABLE results (condition TEXT, replication INTEGER, fit TEXT, record TEXT NOT NULL,"
    " PRIMARY KEY (condition, replication, fit))",
    f"PRAGMA user_version = {STORE_VERSION}",
)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / FILE
        if not self.path.is_file():
            raise MixirtError(f"{folder} holds no study: there is no {FILE} in it.")
        with self._transaction() as database:
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) != STORE_VERSION:
                raise MixirtError(
                    f"{self.path} has format {version}, but this mixirt reads {STORE_VERSION}. "
                    "Use the mixirt that wrote it, or another folder."
                )
            spec, functions = map(json.loads, database.execute("SELECT * FROM study").fetchone())
        self.spec = Spec.read(spec, str(self.path))
        self.functions: dict[str, str] = functions

    @classmethod
    def begin(cls, folder: Path, spec: Spec, functions: Mapping[str, str]) -> Self:
        """A new store, or the one that the same study left. `functions` holds a digest of each one's code."""
        with _transaction(folder / FILE, "IMMEDIATE") as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _TABLES:
                    database.execute(statement)
                written = spec.model_dump_json(exclude_defaults=True), json.dumps(functions)
                database.execute("INSERT INTO study VALUES (?, ?)", written)
        store = cls(folder)
        old, new = (
            store.spec.identity | {"functions": store.functions},
            spec.identity | {"functions": functions},
        )
        if changed := list(_differences(old, new)):
            raise MixirtError(
                f"{folder} holds the results of another spec: this one differs in {listing(changed)}. "
                "Undo the change, or choose a new folder."
            )
        return store

    def add(self, condition: str, replication: int, records: Mapping[str, Any]) -> None:
        rows = [(condition, replication, fit, json.dumps(record)) for fit, record in records.items()]
        with self._transaction("IMMEDIATE") as database:
            database.executemany("INSERT OR IGNORE INTO results VALUES (?, ?, ?, ?)", rows)

    def stored(self) -> set[Key]:
        with self._transaction() as database:
            return set(database.execute("SELECT condition, replication, fit FROM results"))

    def records(self, condition: str, last: int) -> dict[str, dict[int, Any]]:
        """By fit and replication, in the order of replications, whatever the order of their arrival."""
        query = "SELECT fit, replication, record FROM results WHERE condition = ? AND replication <= ?"
        found: dict[str, dict[int, Any]] = {}
        with self._transaction() as database:
            for fit, replication, record in database.execute(f"{query} ORDER BY 2", (condition, last)):
                found.setdefault(fit, {})[replication] = json.loads(record)
        return found

    def _transaction(self, kind: str = "DEFERRED") -> Any:
        return _transaction(self.path, kind)


@contextmanager
def _transaction(path: Path, kind: str) -> Iterator[sqlite3.Connection]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=120, isolation_level=None)) as database:
            database.execute(f"BEGIN {kind}")
            yield database
            database.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        raise MixirtError(
            f"Cannot use {path}: {getattr(error, 'strerror', None) or error}. If the disk is full, make "
            "room and run the same command: nothing stored is lost. Otherwise choose another folder."
        ) from None


def _differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        yield from [path] * (old != new)
        return
    for key in {**old, **new}:
        yield from _differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
    # Covariates are drawn in order, and a later factor's settings win.
    if path.endswith(("conditions", "covariates")) and old == new and list(old) != list(new):
        yield f"the order of {path}"

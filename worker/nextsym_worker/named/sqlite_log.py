"""A `ModelLog` in a SQLite file, which is made when the first model is."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any

from nextsym_worker.named.log import FORMAT, Commit, Receipt, Verdict, check_format
from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.settings import variable

_TABLES = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS models (caller, name, head, about, PRIMARY KEY (caller, name));
CREATE TABLE IF NOT EXISTS entries (caller, name, place, entry, PRIMARY KEY (caller, name, place));
CREATE TABLE IF NOT EXISTS receipts (id PRIMARY KEY, value, expires, bytes);
CREATE INDEX IF NOT EXISTS expiry ON receipts (expires);
CREATE TABLE IF NOT EXISTS usage AS SELECT 0 AS bytes;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_ONE = "caller = ? AND name = ?"


class _Connection:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = Lock()
        self._open: sqlite3.Connection | None = None

    def rows(self, query: str, *values: object) -> list[Any]:
        with suppress(OSError):  # which connecting will report
            if self._open is None and not self._path.exists():
                return []
        with self._held() as database:
            return database.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._held() as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def close(self) -> None:
        with self._lock:
            if self._open:
                self._open.close()

    @contextmanager
    def _held(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                self._open = self._open or self._connected()
                yield self._open
        except (sqlite3.Error, OSError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            cause = f"The file of named models cannot be used: {reason}."
            fix = f"Check that {variable('data_dir')} is a writable folder with room."
            raise Refusal(ProblemType.UNAVAILABLE, None, cause, fix) from None

    def _connected(self) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._path.exists():  # SQLite gives its other files the same permissions
            self._path.touch(0o600)
        database = sqlite3.connect(self._path, 30, isolation_level=None, check_same_thread=False)
        (version,) = database.execute("PRAGMA user_version").fetchone()
        check_format(version)
        database.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;")
        if not version:
            database.executescript(_TABLES)
        return database


class SqliteLog:
    """Services may share the file. Turns are kept in memory, so only those are not shared."""

    def __init__(self, folder: Path, budget: int) -> None:
        # Heads have a connection of their own, so that reading one never waits for a write.
        self._main, self._heads = (_Connection(folder / "models.sqlite") for _ in range(2))
        self._budget = budget
        self._turns: dict[tuple[str, str], tuple[str, float]] = {}
        self._claiming = Lock()

    def head(self, caller: str, name: str) -> str:
        return self._heads.value(f"SELECT head FROM models WHERE {_ONE}", caller, name) or ""

    async def head_soon(self, caller: str, name: str) -> str:
        return self.head(caller, name)

    def entries(self, caller: str, name: str, start: int, stop: int) -> list[bytes]:
        query = (
            f"SELECT entry FROM entries WHERE {_ONE} AND place >= ? AND place < ? ORDER BY place"
        )
        return [entry for (entry,) in self._main.rows(query, caller, name, start, stop)]

    def described(self, caller: str, name: str | None) -> list[tuple[str, str, str]]:
        query = "SELECT name, head, about FROM models WHERE caller = ?"
        if name is None:
            return self._main.rows(query, caller)
        return self._main.rows(f"{query} AND name = ?", caller, name)

    def commit(self, change: Commit) -> Verdict:
        model = change.caller, change.name
        with self._main.writing() as database:
            run, receipt = database.execute, "SELECT 1 FROM receipts WHERE id = ?"
            if run(receipt, (change.barrier,)).fetchone():
                return "barred"
            (head,) = run(f"SELECT head FROM models WHERE {_ONE}", model).fetchone() or ("",)
            is_late = head != change.expected or self._holder(model) not in (None, change.turn)
            if is_late or run(receipt, (change.receipt.id,)).fetchone():
                return "overtaken"
            if _swept(database) + change.growth > self._budget and change.growth > 0:
                return "full"
            if change.about:
                run(f"DELETE FROM entries WHERE {_ONE}", model)
                run("REPLACE INTO models VALUES (?, ?, ?, ?)", (*model, change.head, change.about))
            else:
                run(f"UPDATE models SET head = ? WHERE {_ONE}", (change.head, *model))
            row = *model, change.head, change.entry
            run("INSERT INTO entries VALUES (?, ?, json_extract(?, '$.entries') - 1, ?)", row)
            _charge(database, change.growth)
            _leave(database, change.receipt)
        return "done"

    def delete(self, caller: str, name: str) -> bool:
        if not self.head(caller, name):
            return False
        with self._main.writing() as database:
            query = f"SELECT total(json_extract(head, '$.stored_bytes')) FROM models WHERE {_ONE}"
            _charge(database, -int(database.execute(query, (caller, name)).fetchone()[0]))
            for table in ("entries", "models"):
                database.execute(f"DELETE FROM {table} WHERE {_ONE}", (caller, name))
        return True

    def receipt(self, receipt_id: str) -> bytes | None:
        query = "SELECT value FROM receipts WHERE id = ?"
        value: bytes | None = self._main.value(query, receipt_id)
        return value

    def leave(self, receipt: Receipt) -> None:
        with self._main.writing() as database:
            _leave(database, receipt)

    def claim(self, caller: str, name: str, turn: str, seconds: float) -> str:
        with self._claiming:
            holder = self._holder((caller, name)) or turn
            if seconds and turn <= holder:
                self._turns[caller, name] = turn, time.monotonic() + seconds
                return turn
            if turn == holder:
                self._turns.pop((caller, name), None)
            return holder

    def size(self) -> int:
        expired = "SELECT total(bytes) FROM receipts WHERE expires < ?"
        return int(self._main.value(f"SELECT bytes - ({expired}) FROM usage", time.time()) or 0)

    def close(self) -> None:
        self._heads.close()
        self._main.close()

    async def aclose(self) -> None:
        """`head_soon` opens nothing of its own."""

    def _holder(self, model: tuple[str, str]) -> str | None:
        turn, expires = self._turns.get(model, (None, 0.0))
        return turn if expires > time.monotonic() else None


def _charge(database: sqlite3.Connection, size: int) -> None:
    database.execute("UPDATE usage SET bytes = bytes + ?", (size,))


def _leave(database: sqlite3.Connection, receipt: Receipt) -> None:
    query = "INSERT OR IGNORE INTO receipts VALUES (?, ?, ?, ?)"
    _charge(database, receipt.size * database.execute(query, (*receipt, receipt.size)).rowcount)


def _swept(database: sqlite3.Connection) -> int:
    """The bytes in use once expired receipts are gone."""
    expired, now = "FROM receipts WHERE expires < ?", (time.time(),)
    if size := int(database.execute(f"SELECT total(bytes) {expired}", now).fetchone()[0]):
        database.execute(f"DELETE {expired}", now)
        _charge(database, -size)
    return int(database.execute("SELECT bytes FROM usage").fetchone()[0])

"""Opening the SQLite file: made private if it is new, and left alone if it is not ours."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from .store import StoreError

APPLICATION_ID = int.from_bytes(b"fold")
FORMAT = 1

# One wait for another process's lock. Short, since a wait cannot be interrupted; callers retry.
LOCK_WAIT_SECONDS = 0.05

_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
    # The value comes last, so that reading the other columns never walks through a large one.
    """CREATE TABLE entries (
        shelf TEXT NOT NULL,
        key TEXT NOT NULL,
        put_ns INTEGER NOT NULL,
        expires_ms INTEGER NOT NULL,
        value BLOB NOT NULL,
        UNIQUE (shelf, key)
    )""",
    "CREATE INDEX entries_by_expiry ON entries (expires_ms)",
)

_SETTINGS = (
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = NORMAL",  # a power cut may lose the last writes, but never the file
    "PRAGMA secure_delete = ON",
    "PRAGMA temp_store = MEMORY",  # reading and writing need no /tmp
    "PRAGMA journal_size_limit = 16777216",  # the log shrinks back after a burst
)


def connect(path: Path) -> sqlite3.Connection:
    _create(path)
    db = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, isolation_level=None)
    try:
        _adopt_if_empty(db, path)
        _check_format(db)
        _keep_private(path)
        for setting in _SETTINGS:
            db.execute(setting)
    except BaseException:
        db.close()
        raise
    return db


def _create(path: Path) -> None:
    for folder in reversed(path.parents):  # mkdir(parents=True) gives only the last one the mode
        if not folder.is_dir():
            folder.mkdir(mode=0o700, exist_ok=True)
    # Exclusive, because closing a file that is in use would drop this process's locks on it.
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)


def _adopt_if_empty(db: sqlite3.Connection, path: Path) -> None:
    db.execute("PRAGMA schema_version")  # any read rolls back a creation that was cut short
    if path.stat().st_size == 0:
        with db:
            db.execute("BEGIN IMMEDIATE")
            if path.stat().st_size == 0:  # no other process got there first
                for statement in _SCHEMA:
                    db.execute(statement)


def _check_format(db: sqlite3.Connection) -> None:
    application, found = db.execute(
        "SELECT * FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID:
        raise StoreError("the file is not a foldline store; choose another path")
    if found != FORMAT:
        raise StoreError(f"it has format {found}, and this foldline reads {FORMAT}; upgrade it")


def _keep_private(path: Path) -> None:
    """Close a file that came from a backup or from `touch`. A new log inherits its mode."""
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError, PermissionError):  # some volumes have no modes
            os.chmod(f"{path.resolve()}{suffix}", 0o600)

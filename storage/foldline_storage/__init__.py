"""Bytes that expire when unused, kept in an SQLite file or in Redis."""

import os
import re
from pathlib import Path

from .sqlite import SqliteStore
from .store import Entry, Store, StoreError

__all__ = ["Entry", "Store", "StoreError", "open_store"]

# Loose, so that a mistyped URL is refused instead of becoming a file named after its password.
_URL = re.compile(r"\s*(rediss?:|[a-z][a-z0-9+.-]+:/)", re.IGNORECASE)


def open_store(location: str, ttl_seconds: float) -> Store:
    """Choose the store for a file's path or a Redis URL. Nothing is touched until its first use."""
    if not 0 < ttl_seconds < float("inf"):
        raise ValueError("the time that the store keeps data must be finite and more than zero")
    if not location.strip():
        raise ValueError("the store must be a file's path or a Redis URL, and it is empty")
    ttl_ms = max(1, round(ttl_seconds * 1000))
    if _URL.match(location):
        from .redis import RedisStore  # slow to import, and most users never need it

        return RedisStore(location.strip(), ttl_ms)
    return SqliteStore(Path(os.path.expanduser(location)).absolute(), ttl_ms)

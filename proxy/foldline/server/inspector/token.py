"""The admin token: the one that is set, or else one made once and kept in an owner-only file."""

import logging
import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from urllib.parse import urlencode

from foldline.settings import SHORTEST_TOKEN, Settings, data_folder

log = logging.getLogger("foldline")


def token_file() -> Path:
    return data_folder() / "admin-token"


def admin_token(settings: Settings) -> str | None:
    """None locks the inspector. The proxy has no need of it, so that is never an error."""
    if settings.admin_token:
        return settings.admin_token.get_secret_value()
    path = token_file()
    try:
        if not path.exists():
            _make(path)
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)
        token = path.read_text("utf-8-sig").strip()
        if len(token) >= SHORTEST_TOKEN:
            return token
        cause = f"it has fewer than {SHORTEST_TOKEN} characters"
    except OSError as error:
        cause = error.strerror or str(error)
    except UnicodeDecodeError:
        cause = "it is not UTF-8"
    log.warning("the inspector is locked: set FOLDLINE_ADMIN_TOKEN, or mend %s (%s)", path, cause)
    return None


def show_way_in(settings: Settings, origin: str) -> None:
    """A terminal gets a link that signs in. A log is kept and shared, so it gets no token."""
    if (token := admin_token(settings)) is None:
        return
    if sys.stderr.isatty():
        print(f"inspector: {origin}/foldline/?{urlencode({'token': token})}", file=sys.stderr)
    else:
        where = "the setting admin_token" if settings.admin_token else token_file()
        log.info("inspector: %s/foldline/ (its token is in %s)", origin, where)


def _make(path: Path) -> None:
    """Workers start together. A link appears whole or not at all, and only the first succeeds."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secrets.token_urlsafe(32), file=draft, flush=True)
        with suppress(FileExistsError):
            os.link(draft.name, path)

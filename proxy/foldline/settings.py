"""Every setting, from flags over `FOLDLINE_*` over `foldline.toml`."""

import os.path
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    NoDecode,
    SettingsConfigDict,
    SettingsError,
)

from foldline.compact import Mechanism, Policy
from foldline.guards import Repeats
from foldline.guards.paths import is_absolute
from foldline.guards.repetition import LONGEST_COUNTED

DEFAULT_FILE = Path("foldline.toml")
# Guesses are not throttled, so a token must be too long to guess.
SHORTEST_TOKEN = 16


class BadSetting(Exception):
    """Its message is one line that names the setting."""


def data_folder() -> Path:
    return platformdirs.user_data_path("foldline", appauthor=False)


def _base_url(text: str) -> str:
    url = urlsplit(text.strip())
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError("must be a URL such as https://api.openai.com/v1")
    if url.username or url.password:
        raise ValueError("must hold no user or password: the agent's own key is passed on")
    return url._replace(path=url.path.rstrip("/"), fragment="").geturl()


def _folder(text: str) -> str:
    path = os.path.expanduser(text.strip())
    if not is_absolute(path) or "*" in path:
        raise ValueError("must be an absolute path without wildcards, such as /workspace")
    return path


def _listed(value: Any) -> Any:
    """In the environment a list is written with commas."""
    if not isinstance(value, str):
        return value
    return [word.strip() for word in value.split(",") if word.strip()]


def _by_model(table: Any) -> Any:
    """TOML reads a dot as a path, and takes every later line into the table."""
    for name, value in table.items() if isinstance(table, dict) else ():
        if name in Settings.model_fields:
            raise ValueError(f"{name} is a setting, not a model: move it above [windows]")
        if isinstance(value, dict):
            raise ValueError('put a name with a dot in quotes, as in "gpt-4.1" = 128000')
    return table


def _token(secret: SecretStr) -> SecretStr:
    """A secret that was made with `echo` ends in a line break."""
    token = secret.get_secret_value().strip()
    if len(token) < SHORTEST_TOKEN:
        raise ValueError(f"must have at least {SHORTEST_TOKEN} characters")
    return SecretStr(token)


Token = Annotated[SecretStr, AfterValidator(_token)]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_listed)]
Folder = Annotated[str, AfterValidator(_folder)]
Folders = Annotated[tuple[Folder, ...], NoDecode, BeforeValidator(_listed)]
Tokens = Annotated[int, Field(ge=128)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FOLDLINE_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    upstream: BaseUrl | None = None
    anthropic_upstream: BaseUrl | None = None
    require_upstream: bool = False
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8400, ge=0, le=65535)
    workers: int = Field(1, ge=1, le=1024)
    drain_seconds: int = Field(120, ge=0, le=86_400)
    read_timeout: PositiveFloat | None = None
    keep_alive_seconds: PositiveFloat = 15

    store: str = Field(default_factory=lambda: str(data_folder() / "foldline.db"), repr=False)
    retention_days: float = Field(7, gt=0, le=36_500)
    archive: bool = True
    record: Path | None = None
    admin_token: Token | None = Field(None, repr=False)
    cache_mb: PositiveInt = 256

    tenant: str | None = None
    tenant_header: str | None = None

    window: Tokens | None = None
    windows: Annotated[dict[str, Tokens], BeforeValidator(_by_model)] = Field(default_factory=dict)
    policy: Policy = Policy.ADAPTIVE
    inline_tokens: Tokens = 4096
    max_item_tokens: Tokens | None = None
    pinned_tools: Names = ()
    exempt_tools: Names = ()
    disable: Annotated[frozenset[Mechanism], NoDecode, BeforeValidator(_listed)] = frozenset()
    shadow: bool = False

    repeated_searches: Repeats = Repeats.REWRITE
    search_tools: Names = ()
    terminal_tools: Names = ()
    repetition_hints: bool = True
    stop_after_repeats: int | None = Field(None, ge=2, le=LONGEST_COUNTED)
    read_only_paths: Folders = ()
    read_write_paths: Folders = ()
    working_dir: Folder | None = None
    unguarded_tools: Names = ()
    task_board: bool = False

    summary_model: str | None = None
    summary_upstream: BaseUrl | None = None
    summary_key: SecretStr | None = None
    summary_timeout: PositiveFloat = 30
    summary_window: int = Field(64_000, ge=2000)

    @property
    def guards_paths(self) -> bool:
        return bool(self.read_only_paths or self.read_write_paths)

    @model_validator(mode="after")
    def _has_no_half_of_a_feature(self) -> Self:
        if (self.working_dir or self.unguarded_tools) and not self.guards_paths:
            raise BadSetting("the path guard needs read_write_paths or read_only_paths")
        if bool(self.summary_model) != bool(self.summary_upstream):
            raise BadSetting("summaries need both summary_model and summary_upstream")
        return self


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """A flag that is None was not given."""
    given = {name: value for name, value in flags.items() if value is not None}
    in_file = _read(config or DEFAULT_FILE) if config or DEFAULT_FILE.exists() else {}
    try:
        in_environment = EnvSettingsSource(Settings)()
        return Settings(**{**in_file, **in_environment, **given})
    except SettingsError as error:
        raise BadSetting(f"{error}: write it as JSON") from None
    except ValidationError as error:
        raise BadSetting(_describe(error.errors()[0])) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise BadSetting(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadSetting(f"{path} is not UTF-8: save it in that encoding") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadSetting(f"{path} is not valid TOML: {error}") from None


def _describe(error: Mapping[str, Any]) -> str:
    """The value is left out, since it may be a secret."""
    name = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        close = get_close_matches(name.lower(), Settings.model_fields, 1)
        return f"there is no setting {name!r}" + (f"; did you mean {close[0]!r}?" if close else "")
    return f"setting {name}: {error['msg'].removeprefix('Value error, ')}"

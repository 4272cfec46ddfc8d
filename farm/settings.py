"""Settings, read from `NPU_FARM_*` environment variables."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from platformdirs import user_data_path
from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from farm.errors import UsageError

PREFIX = "NPU_FARM_"

# In `scheme://user:password@host`, the password goes up to the last @ before any `?option=`.
_PASSWORD = re.compile(r"^([\w+]+://[^:/]*:)((?:(?!\?\w+=).)*)@")


def _half_of_memory_gb() -> float:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**31


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: user_data_path("npu-farm"))
    database_url: str | None = Field(default=None, repr=False)
    broker_url: str = Field(default="redis://localhost:6379/0", repr=False)
    # Gets a message about each run that needs attention. Whoever knows the URL can post there.
    webhook_url: str | None = Field(default=None, repr=False)
    # Where the readers of that message reach the dashboard.
    dashboard_url: str = "http://127.0.0.1:8501"
    # The memory cap of a host process. It also sets the largest case that is attempted.
    memory_gb: PositiveFloat = Field(default_factory=_half_of_memory_gb)
    # What the first call of a process may take beyond the time limit, to open a device or load kernels.
    first_call_seconds: NonNegativeFloat = 15.0
    # How long a worker may be silent before its task goes to another.
    lease_seconds: PositiveFloat = 20.0

    @field_validator("database_url", "broker_url")
    @classmethod
    def _quote_password(cls, url: str | None) -> str | None:
        """Or what follows an @ or a / in it would be taken for the host, and be printed as such."""
        return url and _PASSWORD.sub(lambda found: f"{found[1]}{quote(found[2], safe='%')}@", url)

    def folder(self, *parts: str) -> Path:
        """A folder below the data folder, created when first asked for."""
        path = self.home.expanduser().resolve().joinpath(*parts)
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot create {path}: {error.strerror}. Set {PREFIX}HOME.") from None
        return path


def load_settings() -> Settings:
    # Compose hands over passwords as files, so that they are in no process's environment.
    folder = os.environ.get(f"{PREFIX}SECRETS_DIR") or None
    if folder and not Path(folder).is_dir():
        raise UsageError(f"{PREFIX}SECRETS_DIR: there is no folder {folder}. Correct it, or unset it.")
    try:
        return Settings(_secrets_dir=folder)  # type: ignore[call-arg]
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{PREFIX}{str(first['loc'][0]).upper()}: {first['msg']}") from None

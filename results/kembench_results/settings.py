"""Where things are: the user's folders, the database and the files that ship with kembench."""

from pathlib import Path

import platformdirs
from pydantic import PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """Read from KEMBENCH_* variables each time that one is made."""

    model_config = SettingsConfigDict(env_prefix="KEMBENCH_", env_ignore_empty=True)

    home: Path | None = None
    cache: Path | None = None
    cache_megabytes: PositiveInt = 5000
    database_url: str | None = None
    confine: bool = True
    # What confined code may read besides, separated as in PATH.
    allow: str = ""

    @property
    def data_dir(self) -> Path:
        return (self.home or platformdirs.user_data_path("kembench")).absolute()

    @property
    def cache_dir(self) -> Path:
        default = self.home / "cache" if self.home else platformdirs.user_cache_path("kembench")
        return (self.cache or default).absolute()


def checkout() -> Path | None:
    """The source tree that this code runs from, unless it was installed from a wheel."""
    root = Path(__file__).resolve().parents[2]
    return root if (root / "harness" / "driver").is_dir() and (root / "pyproject.toml").is_file() else None


def shipped(relative: str) -> Path:
    """A folder of the source tree. An editable install holds stale copies, so a checkout's own wins."""
    return (checkout() or Path(__file__).resolve().parent / "_data") / relative

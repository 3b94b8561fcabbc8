"""Where things are: the user's folders, the database and the files that ship with kembench."""

import os
from pathlib import Path

import platformdirs

from kembench_results.errors import UsageError


class Settings:
    """Reads the KEMBENCH_* variables when asked. Every command needs them, so this imports little."""

    @property
    def home(self) -> Path | None:
        return Path(name) if (name := os.environ.get("KEMBENCH_HOME")) else None

    @property
    def data_dir(self) -> Path:
        return (self.home or platformdirs.user_data_path("kembench")).absolute()

    @property
    def cache_dir(self) -> Path:
        if name := os.environ.get("KEMBENCH_CACHE"):
            return Path(name).absolute()
        return (self.home / "cache" if self.home else platformdirs.user_cache_path("kembench")).absolute()

    @property
    def cache_megabytes(self) -> int:
        text = os.environ.get("KEMBENCH_CACHE_MEGABYTES", "").strip() or "5000"
        if not text.isdecimal() or not int(text):
            raise UsageError(f"KEMBENCH_CACHE_MEGABYTES must be a whole number above 0, not {text!r}")
        return int(text)

    @property
    def database_url(self) -> str | None:
        return os.environ.get("KEMBENCH_DATABASE_URL") or None

    @property
    def confine(self) -> bool:
        return os.environ.get("KEMBENCH_CONFINE") != "0"

    @property
    def allow(self) -> str:
        """What confined code may read besides, separated as in PATH."""
        return os.environ.get("KEMBENCH_ALLOW", "")


def checkout() -> Path | None:
    """The source tree that this code runs from, unless it was installed from a wheel."""
    root = Path(__file__).resolve().parents[2]
    return root if (root / "harness" / "driver").is_dir() and (root / "pyproject.toml").is_file() else None


def shipped(relative: str) -> Path:
    """A folder of the source tree. An editable install holds stale copies, so a checkout's own wins."""
    return (checkout() or Path(__file__).resolve().parent / "_data") / relative

"""Every test gets a home of its own. Builds are content-addressed, so all share one cache."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["support.postgres"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores SIGINT, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

os.environ.setdefault("KEMBENCH_CACHE", str(Path(__file__).parent / ".test_cache"))
for name in ("KEMBENCH_DATABASE_URL", "KEMBENCH_TOKEN"):
    os.environ.pop(name, None)


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    os.environ["KEMBENCH_HOME"] = str(tmp_path_factory.mktemp("home"))
    # No test asserts on time, so runs in different test processes need not wait for each other.
    os.environ["KEMBENCH_LOCK"] = str(tmp_path_factory.mktemp("lock") / "lock")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("KEMBENCH_HOME", str(path))
    return path

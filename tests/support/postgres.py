"""A throwaway PostgreSQL cluster, and fixtures that hand out empty databases.

conftest.py loads this module as a plugin: `postgres_url`, and `database_url` and `store` for both kinds.
"""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.tools import lacking

PASSWORD = "throwaway-secret"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=120):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def program(name):
    """Debian keeps the server's programs off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = found[-1] if found else shutil.which("initdb")
    if not initdb:
        lacking("needs PostgreSQL's server (Debian: postgresql)")
    return str(Path(initdb).resolve().with_name(name))


class Cluster:
    """Listens on loopback only. A context manager; `durable` keeps fsync on, for benchmarks."""

    def __init__(self, durable=False):
        self.durable = durable
        self.port = None
        self.process = None
        self._names = itertools.count()
        # PostgreSQL refuses to run as root, and nobody cannot enter pytest's own folders.
        nobody = pwd.getpwnam("nobody")
        root = os.geteuid() == 0
        self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []} if root else {}

    def __enter__(self):
        initdb = program("initdb")
        self.folder = Path(tempfile.mkdtemp(prefix="kembench-pg-", dir="/tmp" if self._user else None))
        try:
            (self.folder / "password").write_text(PASSWORD)
            (self.folder / "password").chmod(0o644)
            if self._user:
                os.chown(self.folder, self._user["user"], self._user["group"])
            options = ["--username=kembench", "--pwfile=password", "--auth=password", "--no-sync"]
            command = [initdb, "--pgdata=data", "--encoding=UTF8", "--locale=C", *options]
            done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self._user)
            assert done.returncode == 0, done.stderr
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        """Again on the same port after `stop` or `kill`."""
        settings = {
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "fsync": "on" if self.durable else "off",
            "dynamic_shared_memory_type": "mmap",
        }
        command = [program("postgres"), "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]
        for _ in range(50):
            # Another test may take the port first, or a killed server's children may still hold it.
            port = self.port or free_port()
            with (self.folder / "log").open("a") as log:
                self.process = subprocess.Popen(
                    [*command, f"--port={port}"], cwd=self.folder, stdout=log, stderr=log, **self._user
                )
            wait_for(lambda: self.process.poll() is not None or self._ready(), "PostgreSQL")
            if self.process.poll() is None:
                self.port = port
                return
            time.sleep(0.2)
        raise AssertionError((self.folder / "log").read_text())

    def _ready(self):
        with suppress(OSError, IndexError):
            lines = (self.folder / "data" / "postmaster.pid").read_text().split("\n")
            return lines[0] == str(self.process.pid) and lines[7].strip() == "ready"
        return False

    def stop(self):
        """An immediate shutdown: connections are cut, and the next start recovers from the log."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()

    def kill(self):
        """SIGKILL for the server and every process of it."""
        self.process.send_signal(signal.SIGSTOP)
        for status in Path("/proc").glob("[0-9]*/status"):
            with suppress(OSError):
                if f"\nPPid:\t{self.process.pid}\n" in status.read_text():
                    os.kill(int(status.parent.name), signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def url(self, name="postgres"):
        return f"postgresql://kembench:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def create(self):
        """The URL of a new, empty database."""
        name = f"test_{next(self._names)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@pytest.fixture(scope="session")
def cluster():
    """Shared by the tests of one process. A test that stops a cluster makes its own."""
    with Cluster() as started:
        yield started


@pytest.fixture
def postgres_url(cluster):
    url = cluster.create()
    yield url
    cluster.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'test.sqlite'}"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def store(database_url):
    from kembench_results.store import Store

    with Store(database_url) as opened:
        yield opened

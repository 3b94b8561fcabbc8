"""The real `kembench serve`, on a port that the system picks."""

import os
import re
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from support.cli import COMMAND
from support.postgres import wait_for


class Server:
    """A context manager. With no `database_url` it serves the SQLite database of KEMBENCH_HOME."""

    def __init__(self, database_url=None, env=None):
        self.env = {**os.environ, **(env or {})}
        if database_url:
            self.env["KEMBENCH_DATABASE_URL"] = database_url
        self.port = 0
        self.process = None

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="kembench-server-")
        self._log = Path(self._folder.name, "log")
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        """Again on the same port after `kill`."""
        with self._log.open("w") as log:
            command = [*COMMAND, "serve", "--port", str(self.port)]
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)

        def announced():
            assert self.process.poll() is None, self.log
            return re.search(r"http://127\.0\.0\.1:(\d+)\s", self.log)

        self.port = int(wait_for(announced, "the server")[1])

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def family(self):
        """The server and all its descendants."""
        found = [self.process.pid]
        for pid in found:
            found += children(pid)
        return found

    def family_mib(self):
        """What they hold now, with shared pages counted once."""
        total = 0
        for pid in self.family():
            with suppress(OSError, TypeError):  # It has just ended.
                rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
                total += int(re.search(r"^Pss:\s*(\d+)", rollup, re.M)[1])
        return total / 1024

    @contextmanager
    def watched(self, seconds=0.1):
        """Gives a list that `family_mib` is added to at that interval. Reading it is slow."""
        held, done = [self.family_mib()], threading.Event()

        def watch():
            while not done.wait(seconds):
                held.append(self.family_mib())

        with ThreadPoolExecutor(1) as pool:
            pool.submit(watch)
            try:
                yield held
            finally:
                done.set()


def children(pid):
    with suppress(OSError):
        lists = Path(f"/proc/{pid}").glob("task/*/children")
        return [int(child) for path in lists for child in path.read_text().split()]
    return []

"""The real `kembench serve`, on a port that the system picks."""

import os
import re
import subprocess
import tempfile
from contextlib import suppress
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

    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    def family_mib(self):
        """What the server and its children hold now, with shared pages counted once."""
        total, waiting = 0, [self.process.pid]
        while waiting:
            folder = Path(f"/proc/{waiting.pop()}")
            with suppress(OSError, TypeError):  # It has just ended.
                waiting += [
                    pid for path in folder.glob("task/*/children") for pid in path.read_text().split()
                ]
                total += int(re.search(r"^Pss:\s*(\d+)", (folder / "smaps_rollup").read_text(), re.M)[1])
        return total / 1024

"""A real `kembench worker`, for the fleet's tests."""

import os
import subprocess

from support.cli import COMMAND
from support.postgres import wait_for


class WorkerProcess:
    """A context manager. Entering it waits until the worker has said `ready`."""

    def __init__(self, folder, name, *options, env, ready="is waiting for jobs"):
        self._log = folder / f"{name}-{id(self)}.log"
        self._command = [*COMMAND, "worker", "--name", name, *options]
        self._env, self._ready = {**os.environ, **env}, ready

    def __enter__(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(self._command, env=self._env, stderr=log)
        try:
            self.says(self._ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        print(self.log)

    @property
    def log(self):
        return self._log.read_text()

    def says(self, text):
        wait_for(lambda: text in self.log or self.process.poll() is not None, f"the worker to say {text!r}")
        assert text in self.log

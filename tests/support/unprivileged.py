"""Runs the real command without root's rights, whoever runs the tests."""

import os
import subprocess

from support.cli import COMMAND
from support.tools import need


def kembench(*arguments, home, env=None):
    """The finished process."""
    command = [*COMMAND, *map(str, arguments)]
    if os.getuid() == 0:
        need("setpriv")
        # The user stays, since the interpreter may lie in root's home.
        command = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", *command]
    own = {"HOME": home, "TMPDIR": home, "KEMBENCH_HOME": home / "kembench", "KEMBENCH_LOCK": home / "lock"}
    environment = {"PATH": os.environ["PATH"], "COLUMNS": "400", **own, **(env or {})}
    return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=home, check=False)

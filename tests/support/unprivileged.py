"""Runs the real command without root's rights, whoever runs the tests."""

import os
import subprocess

from support.cli import COMMAND
from support.tools import need

NOBODY = 65534


def kembench(*arguments, home, env=None):
    """The finished process. `home` and all below it become the user's."""
    command = [*COMMAND, *map(str, arguments)]
    if os.getuid() == 0:
        need("setpriv")
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", home], check=True)
        # The interpreter may lie in root's home. A right to read more cannot make a denial easier.
        reading = [f"--{kind}-caps=+dac_read_search" for kind in ("inh", "ambient")]
        identity = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        command = ["setpriv", *identity, *reading, *command]
    own = {"HOME": home, "TMPDIR": home, "KEMBENCH_HOME": home / "kembench", "KEMBENCH_LOCK": home / "lock"}
    environment = {"PATH": os.environ["PATH"], "COLUMNS": "400", **own, **(env or {})}
    return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=home, check=False)

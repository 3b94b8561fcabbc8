"""Runs the real command."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "kembench"]


def kembench(*arguments, status=0, env=None, cwd=None):
    """The finished process, whose exit status must be `status` (None: any)."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, "COLUMNS": "200", **(env or {})},
        cwd=cwd,
        check=False,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert status is None or done.returncode == status, (
        f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    )
    return done

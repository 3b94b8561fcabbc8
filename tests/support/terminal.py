"""Runs the real command on a terminal, and reads what it shows while it works."""

import os
import re
import subprocess
import termios
import time
from contextlib import suppress

from support.cli import COMMAND

ERASE, CONTROL = "\x1b[2K", re.compile(r"\x1b\[[\d;?]*[a-zA-Z]|\r")
FIGURE = re.compile(r"^\S+ +\w+(?: \[[a-z,]+\])? +(~?)([\d,]+) +~?[\d,]+\b", re.M)


def watch(*arguments, height=50, env=None):
    """Each picture with the second at which it was drawn. The last is what stays on the screen."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (height, 100))
    env = {key: value for key, value in (env or os.environ).items() if key not in ("COLUMNS", "LINES")}
    start, pictures, streams = time.monotonic(), [], dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([*COMMAND, *arguments], env=env | {"TERM": "xterm"}, **streams) as process:
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as screen, suppress(OSError):  # EIO is the end.
            while data := screen.read(1 << 16):
                rest, *later = data.split(ERASE.encode())
                if pictures:
                    pictures[-1][1] += rest
                pictures += [[time.monotonic() - start, part] for part in later]
    shown = [(second, CONTROL.sub("", data.decode())) for second, data in pictures if data]
    assert process.returncode == 0, shown[-1:]
    return [(second, text) for second, text in shown if text.strip()]


def figures(picture):
    """Each row's median, or None where it has a mark."""
    return [None if mark else int(median.replace(",", "")) for mark, median in FIGURE.findall(picture)]

"""The software that a run was made with."""

import os
import platform
import subprocess
from importlib.metadata import version
from pathlib import Path

from kembench_results.format.model import Environment, one_line
from kembench_results.settings import checkout


def _git(root: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", "-C", root, *arguments], capture_output=True, text=True, check=False)
    except OSError:
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""


def commit() -> str:
    """Of the checkout, marked `-dirty` if code that is measured or that measures differs from it."""
    root = checkout()
    head = _git(root, "rev-parse", "HEAD") if root and (root / ".git").exists() else ""
    if not root or not head:
        return ""
    changed = _git(root, "--no-optional-locks", "status", "--porcelain", "implementations", "harness")
    return head + ("-dirty" if changed else "")


def environment(openssl: str) -> Environment:
    try:
        system = platform.freedesktop_os_release().get("PRETTY_NAME", "")
    except OSError:
        system = ""
    kernel = f"{os.uname().sysname} {os.uname().release}"
    return Environment(
        kembench=version("kembench"),
        system=one_line(f"{system}, {kernel}" if system else kernel),
        openssl=openssl,
        # The runner image's launcher passes these, since the container has neither git nor Docker.
        commit=commit() or one_line(os.environ.get("KEMBENCH_COMMIT", "")),
        image=one_line(os.environ.get("KEMBENCH_IMAGE", "")),
    )

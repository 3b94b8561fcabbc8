"""Tests that need a program or the reference folder skip without it, except in CI."""

import os
import shutil
from pathlib import Path

import pytest


def lacking(reason):
    if os.environ.get("KEMBENCH_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            lacking(f"needs {program}")


def shared(relative):
    """A third-party data file or folder, which the repository does not carry."""
    root = os.environ.get("KEMBENCH_SHARED")
    if not root:
        pytest.skip(f"set KEMBENCH_SHARED to the folder that holds {relative}")
    return Path(root) / relative

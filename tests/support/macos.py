"""Stands in for macOS: what it lacks is taken from Python before a command starts."""

DISGUISE = """
import os, platform, select
platform.system = lambda: "Darwin"
for name in dir(os):
    if name.startswith(("sched_", "memfd_", "pidfd_", "eventfd")) or name == "pipe2":
        delattr(os, name)
del select.epoll
"""


def as_macos(folder):
    """The variables that make a Python command take this system for macOS."""
    (folder / "site").mkdir()
    (folder / "site/sitecustomize.py").write_text(DISGUISE)
    return {"PYTHONPATH": str(folder / "site")}

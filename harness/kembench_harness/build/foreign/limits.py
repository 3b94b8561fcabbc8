"""Keeps the compiler calls that a project gives us inside that project.

A compiler may read whatever its command names, so a build must not be free to name the user's folders.
"""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from kembench_harness.build import access
from kembench_harness.catalog.foreign.commands import Command
from kembench_results.settings import Settings

INSTALLED = ("/usr", "/opt", "/lib", "/lib64", "/nix/store", "/gnu/store")


class Limits:
    """Allows the project's `files` with their folders, generated code, and what is installed."""

    def __init__(self, files: Collection[Path], generated: Path | None = None) -> None:
        top = Path(os.path.commonpath([path.parent for path in files] or [Path("/usr")]))
        folders = {folder for path in files for folder in path.parents if folder.is_relative_to(top)}
        self._own = {*files, *folders}
        allowed = (Path(name).expanduser() for name in Settings().allow.split(os.pathsep) if name)
        self._trees = [*map(Path, INSTALLED), *allowed, *filter(None, [generated])]

    def _allows(self, path: Path) -> bool:
        place = Path(os.path.normpath(path))
        return not path.is_absolute() or place in self._own or any(map(place.is_relative_to, self._trees))

    def applied(self, command: Command) -> Command | None:
        """Returns the command without its paths to other places, or None if its source lies there."""
        if not self._allows(command.source):
            return None
        return replace(
            command,
            folders=tuple(filter(self._allows, command.folders)),
            forced=tuple(filter(self._allows, command.forced)),
            flags=tuple(flag for flag in command.flags if all(map(self._allows, access.named_in([flag])))),
        )

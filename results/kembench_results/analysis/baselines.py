"""The rule that finds a build's baseline."""

from collections.abc import Sequence
from typing import NamedTuple

from kembench_results.format.model import Build


class Place(NamedTuple):
    """What tells a build from the others of its run."""

    variant: str
    backend: str
    toolchain: str = ""
    revision: str = ""

    @classmethod
    def of(cls, build: Build) -> "Place":
        return cls(build.variant, build.backend, build.toolchain.name, build.revision)

    def baseline(self, declared: str | None, backends: Sequence[str] = ()) -> "Place | None":
        """The declared variant, built the same way. If `backends` lack this one, their first stands in."""
        backend = backends[0] if backends and self.backend not in backends else self.backend
        return self._replace(variant=declared, backend=backend) if declared else None

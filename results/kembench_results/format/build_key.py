"""The key that tells a build from the others of its run."""

from collections.abc import Sequence
from typing import NamedTuple

from kembench_results.format.model import Build


class BuildKey(NamedTuple):
    variant: str
    backend: str
    toolchain: str = ""
    revision: str = ""

    @classmethod
    def of(cls, build: Build) -> "BuildKey":
        return cls(build.variant, build.backend, build.toolchain.name, build.revision)

    @property
    def name(self) -> str:
        """`VARIANT/BACKEND`, as users write it."""
        return f"{self.variant}/{self.backend}"

    def baseline(self, declared: str | None, backends: Sequence[str] = ()) -> "BuildKey | None":
        """Returns the declared variant, built the same way.

        If `backends` lack this key's back end, the first of them stands in.
        """
        backend = backends[0] if backends and self.backend not in backends else self.backend
        return self._replace(variant=declared, backend=backend) if declared else None

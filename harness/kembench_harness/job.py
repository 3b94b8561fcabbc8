"""What to build, check and measure. A job is plain data, so it can travel to a container or a worker."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Commit, Line, Name, Purpose, Record, SuiteCopy

Effort = Literal["quick", "default", "thorough"]
MAX_SECONDS = 10**9


class Selection(Record):
    """Builds, and what to time on them: names or wildcards. No operation means the usual ones."""

    selectors: tuple[Name, ...] = ()
    operations: tuple[Name, ...] = ()


class Compiler(Record):
    """No flags means -O3. The features that a back end declares are always added."""

    cc: Name | None = None
    cflags: Line | None = None


class Tree(Record):
    """An implementations folder. No folder means the one that ships with this harness."""

    revision: Line = ""
    folder: Path | None = None
    paths: tuple[Path, ...] | None = Field(
        None, description="The job's `paths`, as they are at this revision"
    )
    builds: tuple[Name, ...] | None = Field(None, description="Limits the job's selections to these builds")
    commit: Commit | None = Field(None, description="The one that it was checked out from")
    copy_root: Path | None = Field(None, description="Holds its copied code, all of which builds may read")
    usual_checks_only: bool = Field(False, description="Spares its builds `sanitize` and `constant_time`")


class Job(Record):
    """Every selection is built with every compiler from every tree."""

    selections: tuple[Selection, ...] = (Selection(),)
    compilers: tuple[Compiler, ...] = (Compiler(),)
    trees: tuple[Tree, ...] = (Tree(),)
    paths: tuple[Path, ...] = ()
    untrusted: bool = Field(False, description="Its manifests grant no reading outside its trees and paths")
    sanitize: bool = False
    constant_time: bool = False
    profile: bool = False
    effort: Effort = "default"
    precision: float | None = Field(None, gt=0, le=1, description="Half-width of an interval, as a share")
    budget: float | None = Field(None, gt=0, le=MAX_SECONDS, description="Seconds of measuring")
    pairs: tuple[tuple[BuildKey, BuildKey], ...] = Field((), description="Bases and heads to be compared")
    fail_above: float | None = Field(
        None, ge=0, description="A slowdown in percent that the pairs must decide"
    )
    time_identical: bool = Field(False, description="Times identical code under each of its names")
    timeout: float = Field(120, gt=0, le=MAX_SECONDS, description="Seconds that a build may take to answer")
    cpu: int | None = Field(None, ge=0)
    peer: Line = Field("", description="HOST:PORT of the other end of round trips; empty for loopback")
    label: Line = ""
    purpose: Purpose = ""
    suite: SuiteCopy | None = None

    def paths_of(self, tree: Tree) -> tuple[Path, ...]:
        return self.paths if tree.paths is None else tree.paths

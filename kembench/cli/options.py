"""Options that several commands share, so that they are spelled and explained alike."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Argument, Option

from kembench_results.errors import KembenchError, UsageError

if TYPE_CHECKING:
    from kembench_harness.job import Job
    from kembench_harness.pipeline import Outcomes
    from kembench_harness.progress import Next
    from kembench_runners.execute import Executed


class Effort(StrEnum):
    quick = "quick"
    default = "default"
    thorough = "thorough"


Selectors = Annotated[
    list[str] | None,
    Argument(metavar="SELECTOR", help="VARIANT or VARIANT/BACKEND; quote wildcards.", show_default=False),
]
Paths = Annotated[
    list[Path] | None, Option("--path", metavar="DIR", help="Implementations outside the tree. Repeats.")
]
Operations = Annotated[
    list[str] | None,
    Option(
        "--operation", metavar="OP", help="A name or wildcard, in place of the usual operations. Repeats."
    ),
]
Cc = Annotated[list[str] | None, Option("--cc", metavar="CC", help="C compiler. Repeats.")]
Cflags = Annotated[
    list[str] | None,
    Option("--cflags", metavar="FLAGS", help="Flags in place of -O3, for each compiler. Repeats."),
]
Sweep = Annotated[bool, Option("--sweep", help="Try gcc and clang at -O2, -O3 and -Os.")]
EffortOption = Annotated[Effort, Option("--effort", help="Preset for launches, precision and budget.")]
Precision = Annotated[
    float | None, Option("--precision", metavar="PERCENT", help="Measure until intervals are within this.")
]
Budget = Annotated[
    float | None, Option("--budget", metavar="SECONDS", help="Stop measuring after this long.")
]
Timeout = Annotated[
    float, Option("--timeout", metavar="SECONDS", help="How long a build or a peer may take to answer.")
]
Cpu = Annotated[int | None, Option("--cpu", metavar="N", help="The core to measure on; the last by default.")]
Label = Annotated[str, Option("--label", metavar="TEXT", help="A name for this machine in the results.")]
Peer = Annotated[
    str,
    Option("--peer", metavar="HOST[:PORT]", help="Where `kembench peer` serves round trips; else loopback."),
]
Docker = Annotated[bool, Option("--docker", help="Compile and run inside the runner container.")]
On = Annotated[
    list[str] | None,
    Option(
        "--on",
        metavar="PLACE",
        help="ssh://[USER@]HOST[:PORT], slurm://[PARTITION], slurm+ssh://HOST[/PARTITION], docker, podman or "
        "local. Repeats: the places work at once.",
    ),
]
Resume = Annotated[
    bool, Option("--resume", help="Continue the unfinished run that these same options began.")
]
Submit = Annotated[
    str | None, Option("--submit", metavar="URL", help="Send the run to a service, with KEMBENCH_TOKEN.")
]
RunOut = Annotated[Path | None, Option("--out", metavar="FILE", help="Where to write the run file.")]
Unit = Annotated[str | None, Option("--unit", metavar="UNIT", help="cycles, est-cycles, ticks or ns.")]
Sanitize = Annotated[bool, Option("--sanitize", help="Run the checks under ASan and UBSan.")]
ConstantTime = Annotated[
    bool, Option("--constant-time", help="Refuse a build that leaks, and trace it under Valgrind too.")
]
Profile = Annotated[
    bool, Option("--profile", help="Also sample where the cycles go; see `kembench profile`.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

TIMEOUT = 120.0
NEEDED_AFTER_BUILDING = (
    *("kembench_harness.check.stage", "kembench_harness.measure.stage", "kembench_results.report"),
    *("kembench_results.render.terminal", "elftools.elf.elffile", "numpy.ma"),
)
_NOT_OF_THE_JOB = ("docker", "on", "submit", "resume")


@dataclasses.dataclass(frozen=True)
class Building:
    """The options of every command that builds and checks. See `grouped`."""

    paths: Paths = None
    cc: Cc = None
    cflags: Cflags = None
    sweep: Sweep = False
    sanitize: Sanitize = False
    constant_time: ConstantTime = False
    timeout: Timeout = TIMEOUT
    docker: Docker = False
    on: On = None

    @property
    def places(self) -> list[str]:
        if self.docker and self.on:
            raise UsageError("--docker is short for --on docker, and cannot be added to --on")
        return list(dict.fromkeys(self.on or ["docker" if self.docker else "local"]))

    def job(self, selectors: Sequence[str] | None = None, **what: Any) -> "Job":
        """`what` is for `make_job`: a suite, operations and so on."""
        from kembench_runners.jobs import make_job

        how = {name: value for name, value in vars(self).items() if name not in _NOT_OF_THE_JOB}
        return make_job(selectors, elsewhere=self.places != ["local"], **how | what)

    def check(self, job: "Job") -> "dict[str, Outcomes | KembenchError]":
        """By the names of the places."""
        from kembench.cli import bars
        from kembench_runners import execute

        with bars.shown_for_each() as reporter:
            return execute.check(job, reporter, self.places)

    def given(self) -> list[str]:
        """The flags whose values are not the defaults."""
        changed = (field for field in dataclasses.fields(self) if getattr(self, field.name) != field.default)
        return [get_args(field.type)[1].default for field in changed]


@dataclasses.dataclass(frozen=True)
class Measuring(Building):
    """The options of every command that also times."""

    effort: EffortOption = Effort.default
    precision: Precision = None
    budget: Budget = None
    cpu: Cpu = None
    peer: Peer = ""
    label: Label = ""
    submit: Submit = None
    resume: Resume = False

    def execute(self, job: "Job", out: Path | None = None, store: bool = True) -> "Executed":
        if len(self.places) > 1:
            raise UsageError("this measures in one place at a time; give --on once")
        return self.execute_all(job, out, store)[0]

    def execute_all(self, job: "Job", out: Path | None = None, store: bool = True) -> "list[Executed]":
        """A run for each place that gave one. Why the others gave none is among the last run's problems."""
        from kembench.cli import bars
        from kembench_runners import execute

        with bars.shown_for_each(functools.partial(_load_ahead, store)) as reporter:
            return execute.execute(
                job, reporter, self.places, execute.Delivery(out, self.submit, store), self.resume
            )


def _load_ahead(store: bool, before: "Next") -> None:
    """Loads what a run needs only later, which takes half a second in all."""
    from kembench_results.format import model

    # The threads that start compilers and workers must not wait long for their turns.
    sys.setswitchinterval(0.0002)
    for module in NEEDED_AFTER_BUILDING if before == "checks" else ["kembench_results.store.runs"] * store:
        import_module(module)
    for record in (model.Row, model.Build, model.Run):
        record.model_rebuild()


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of a command's parameter `how`, a Building or a Measuring, as options."""
    own = dict(inspect.signature(command).parameters)
    group = own.pop("how").annotation
    shared = inspect.signature(group).parameters

    @functools.wraps(command)
    def spread(**given: Any) -> None:
        command(how=group(**{name: given.pop(name) for name in shared}), **given)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (own | shared).values()]
    vars(spread)["__signature__"] = inspect.Signature(parameters)
    spread.__annotations__ = {each.name: each.annotation for each in parameters}
    return spread

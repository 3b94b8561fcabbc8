"""Makes a job from what a user asked for, and sees its run safely stored. Internal."""

import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kembench_harness import pipeline
from kembench_harness.build import toolchain
from kembench_harness.job import Compiler, Job, Selection
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.runfile import RunFile
from kembench_results.settings import Settings
from kembench_results.textfile import explain

MAIN_JOB = ("ml-kem-512", "ml-kem-768", "ml-kem-1024")


def make_job(
    selectors: Sequence[str] | None = None,
    *,
    operations: Sequence[str] | None = None,
    suite: str | None = None,
    backends: Sequence[str] | None = None,
    cc: Sequence[str] | None = None,
    cflags: Sequence[str] | None = None,
    sweep: bool = False,
    docker: bool = False,
    paths: Sequence[Path] | None = None,
    precision: float | None = None,
    **fields: Any,
) -> Job:
    """`precision` is in percent. The other `fields` are a Job's own."""
    try:
        selections = [Selection(selectors=tuple(selectors or ()), operations=tuple(operations or ()))]
        if suite:
            from kembench_results import suites

            loaded = suites.load(suite)
            needed = [
                Selection(selectors=tuple(names), operations=tuple(timed))
                for names, timed in loaded.selections(tuple(backends or ()))
            ]
            if operations and not selectors:
                raise UsageError("a suite names its own operations; give selectors to measure others too")
            selections = needed + (selections if selectors else [])
            fields["suite"] = loaded.copy
        return Job(
            selections=tuple(selections),
            compilers=_compilers(cc or (), cflags or (), sweep, docker),
            paths=tuple(path.absolute() for path in paths or ()),
            precision=None if precision is None else precision / 100,
            **fields,
        )
    except ValidationError as error:
        raise UsageError(str(explain(error, "option"))) from None


def _compilers(cc: Sequence[str], cflags: Sequence[str], sweep: bool, docker: bool) -> tuple[Compiler, ...]:
    names: Sequence[str | None] = cc
    if sweep:
        names = cc or [name for name in toolchain.SWEEP_COMPILERS if docker or shutil.which(name)]
        cflags = [f"{level} {flags}".strip() for level in toolchain.SWEEP_LEVELS for flags in cflags or [""]]
    lines: Sequence[str | None] = cflags or [None]
    return tuple(Compiler(cc=name, cflags=flags) for name in names or [None] for flags in lines)


def check(job: Job, progress: Progress, docker: bool = False) -> pipeline.Outcomes:
    if docker:
        from kembench_runners.container import confined

        return confined.check(job, progress)
    return pipeline.check(job, progress)


@dataclass(frozen=True)
class Executed:
    """A finished run. `problems` are what went wrong after measuring; the file is safe all the same."""

    file: RunFile
    path: Path
    problems: tuple[str, ...]

    @property
    def failed(self) -> bool:
        return bool(self.problems) or any(row.failure == "failed" for row in self.file.run.rows)


def execute(
    job: Job, progress: Progress, *, docker: bool = False, out: Path | None = None, submit: str | None = None
) -> Executed:
    """Measures, writes the run file, and then stores and submits it."""
    from kembench_results.store import Store

    if out:
        _refuse_unwritable(out)
    if submit:
        from kembench_runners import client as service

        service.check_target(submit)
    if docker:
        from kembench_runners.container import confined

        run = confined.measure(job, progress)
    else:
        run = pipeline.measure(job, progress)
    file = runfile.pack(run)

    problems = []
    path = Settings().data_dir / "runs" / f"{run.created:%Y%m%d-%H%M%S}-{file.id[:12]}.json.gz"
    try:
        file.write(out or path)
        path = out or path
    except KembenchError as error:
        problems.append(str(error))
        path = path if out else Path(path.name).absolute()
        file.write(path)
    progress.say(f"Run {file.id[:12]} is in {path}")
    try:
        with Store() as store:
            store.add(file)
    except KembenchError as error:
        problems.append(
            f"{error}\nThe run is safe. Store it later with: kembench import {shlex.quote(str(path))}"
        )
    if submit:
        try:
            progress.say(f"Submitted: {service.submit(file, submit, progress=progress.say).url}")
        except KembenchError as error:
            later = shlex.join(["kembench", "submit", str(path), "--url", submit])
            problems.append(f"{error}\nThe run is safe. Send it later with: {later}")
    return Executed(file, path, tuple(problems))


def _refuse_unwritable(out: Path) -> None:
    """Better now than after minutes of measuring."""
    folder = next((parent for parent in out.absolute().parents if parent.exists()), out)
    if out.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"--out {out}: " + ("is a folder" if out.is_dir() else f"cannot write in {folder}"))

"""A paper's figures as a run, so that the code that draws our tables also draws theirs."""

from datetime import UTC, datetime

from kembench_results.format.model import (
    Build,
    Compilation,
    Counter,
    Machine,
    Reported,
    Row,
    Run,
    Variant,
)
from kembench_results.suites.schema import Printed, SuiteFile
from kembench_results.tables.number_format import NANOSECONDS
from kembench_results.tables.view import RunView, Setting

TOOLCHAIN = "published"


def setting(file: SuiteFile) -> Setting:
    return Setting(file.published.backend if file.published else "", TOOLCHAIN, "")


def view(file: SuiteFile) -> RunView | None:
    paper = file.published
    if paper is None:
        return None

    def split(key: str) -> tuple[str, str]:
        variant, _, backend = key.lower().partition("/")
        return variant, backend or paper.backend

    times = {split(key): figures for key, figures in paper.times.items()}
    sizes = {split(key): figures for key, figures in paper.sizes.items()}
    estimates = {split(key): figures for key, figures in paper.estimates.items()}
    builds, rows = [], []
    for index, key in enumerate(dict.fromkeys([*times, *sizes, *estimates])):
        facts = {name.lower(): size for name, size in sizes.get(key, {}).items()}
        builds.append(
            Build(variant=key[0], backend=key[1], toolchain=Compilation(name=TOOLCHAIN), facts=facts)
        )
        rows += [
            _row(index, name.lower(), printed, paper.unit) for name, printed in times.get(key, {}).items()
        ]
    if not builds:
        return None
    run = Run(
        created=datetime(1970, 1, 1, tzinfo=UTC),
        origin="imported",
        machine=Machine(cpu=paper.machine, architecture="unknown"),
        counter=Counter(kind="unknown", name="as published"),
        variants={build.variant: Variant() for build in builds}
        | {variant: Variant(estimates=own) for (variant, _), own in estimates.items()},
        builds=tuple(builds),
        rows=tuple(rows) or (Row(build=0, operation="none", failure="unsupported"),),
    )
    return RunView(run)


def _row(build: int, operation: str, printed: Printed, default: str) -> Row:
    given = printed.unit or default
    unit, scale = "ns" if given in NANOSECONDS else given, NANOSECONDS.get(given, 1)
    mean = None if printed.mean is None else printed.mean * scale
    reported = Reported(median=printed.median * scale, mean=mean)
    return Row(build=build, operation=operation, unit=unit, reported=reported)

"""Runs with chosen figures, for testing what is drawn from them."""

from datetime import UTC, datetime
from zlib import crc32

import numpy as np

from kembench_results.format import runfile
from kembench_results.format.model import Build, Compilation, Counter, Machine, Method, Row, Run, Variant
from kembench_results.tables.view import RunView

LAUNCHES, SLICES = 8, 24


def row(build, operation, figure):
    """`figure` is a median, a failure's name, or a dictionary: median, spread, noisy and Row's own fields."""
    if isinstance(figure, str):
        return Row(build=build, operation=operation, failure=figure, reason=f"planted as {figure}")
    fields = dict(figure) if isinstance(figure, dict) else {"median": figure}
    median, spread, noisy = fields.pop("median"), fields.pop("spread", 0), fields.pop("noisy", False)
    launch = np.arange(SLICES) % LAUNCHES
    samples = np.rint(median * (1 + spread * np.linspace(-1, 1, LAUNCHES)[launch])).astype(np.int64)
    chain = np.full(SLICES, 1000)
    wide = np.full(SLICES, 1500 if noisy else 1000)
    probes = {
        "chain_before": chain,
        "chain_after": chain,
        "wide_before": wide,
        "wide_after": wide,
        "off_cpu": chain * 0,
    }
    return Row(
        build=build,
        operation=operation,
        samples=samples,
        launch=launch,
        calls=np.ones(SLICES, dtype=np.int64),
        **({} if "unit" in fields else probes),
        **fields,
    )


def made_up(figures, variants=None, builds=None, **fields):
    """A run file. `figures` maps "variant/backend[/toolchain]" to each operation's figure.

    `variants` and `builds` give further fields by the same names, and `fields` those of the run.
    """
    made, rows = [], []
    for name, operations in figures.items():
        variant, backend, toolchain = [*name.split("/", 2), "gcc -O3"][:3]
        rows += [row(len(made), operation, figure) for operation, figure in operations.items()]
        made.append(
            Build(
                variant=variant,
                backend=backend,
                toolchain=Compilation(name=toolchain, version="12.2.0"),
                **(builds or {}).get(name, {}),
            )
        )
    defaults = {
        "created": datetime(2026, 1, 2, 3, 4, tzinfo=UTC),
        "origin": "synthetic",
        "machine": Machine(cpu="Example CPU", architecture="x86_64", conditions={"turbo": "off"}),
        "counter": Counter(kind="perf", name="perf_event_open"),
        "method": Method(quiet_level=1.0),
        "variants": {b.variant: Variant(**(variants or {}).get(b.variant, {})) for b in made},
        "builds": made,
        "rows": rows,
    }
    return runfile.pack(Run(**defaults | fields))


def view_of(*arguments, **keywords):
    return RunView.of(made_up(*arguments, **keywords))


def for_suite(suite, backends=("ref", "avx2"), extras=(), **fields):
    """A run with a figure for everything that the suite asks to have measured."""
    figures = {}
    for selectors, operations in suite.selections(backends, extras):
        for selector in selectors:
            figures[selector] = {
                name: 10_000 + crc32(f"{selector}{name}".encode()) % 900_000 for name in operations
            }
    sizes = {"pk": 1184, "sk": 2400, "ct": 1088, "ss": 32}
    variants = {
        name: {"sizes": sizes, "security": "IND-CPA", "caveat": f"Take care with {name.partition('-')[0]}."}
        for name in suite.variants
    }
    return made_up(figures, variants, suite=suite.copy, **fields)

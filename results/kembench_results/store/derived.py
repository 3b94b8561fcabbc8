"""Keeps the derived tables true to the runs that are shown. Callers hold the writers' lock."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from kembench_results import analysis
from kembench_results.analysis import Result
from kembench_results.format import runfile
from kembench_results.format.model import Run
from kembench_results.store import outline, schema
from kembench_results.store.records import LAUNCH_MEDIAN
from kembench_results.store.schema import builds, latest, machines, outlines, results, runs, variants

BATCH = 500


class Derived(NamedTuple):
    """What the database holds of a run besides its file. It has no samples, so it is small."""

    summary: dict[str, Any]
    machine: dict[str, Any]
    rows: dict[str, list[dict[str, Any]]]  # By table.


def derive(run: Run) -> Derived:
    analysed = analysis.analyse(run)
    statuses = [result.figures.status for result in analysed]
    summary = {
        **run.model_dump(include={"created", "origin", "source", "interrupted"}),
        **run.machine.model_dump(include={"cpu", "label"}),
        "machine": run.machine_key,
        "counter": run.counter.name,
        "units": " ".join(analysis.units(run)),
        "commit": run.environment.commit,
        "suite": run.suite and run.suite.name,
        "rows": len(statuses),
        "noisy": statuses.count("noisy"),
        "failed": statuses.count("failed"),
        "method": run.method.model_dump_json(),
    }
    machine = run.machine.model_dump(include={"cpu", "architecture", "microarchitecture", "features"})
    rows = {
        "outlines": [{"data": outline.pack(run)}],
        "variants": list(_variant_rows(run)),
        "builds": list(_build_rows(run)),
        "results": list(_result_rows(run, analysed)),
    }
    return Derived(summary, machine | {"key": run.machine_key, "counter_kind": run.counter.kind}, rows)


def of_file(data: bytes, source: str) -> Derived:
    return derive(runfile.parse(data, source, stored=True).run)


def insert(connection: sa.Connection, number: int, derived: Derived) -> None:
    for name, rows in derived.rows.items():
        _insert_all(connection, schema.metadata.tables[name], (row | {"run": number} for row in rows))

    machine, created = derived.summary["machine"], derived.summary["created"]
    held = sa.select(latest.c.series).where(latest.c.machine == machine)
    newer = sa.tuple_(latest.c.created, latest.c.run) > (created, number)
    kept = set(connection.scalars(held.where(newer)))
    own = sa.select(results.c.series).where(results.c.run == number)
    connection.execute(latest.delete().where(latest.c.series.in_(own), ~newer))
    _make_latest(connection, number, set(connection.scalars(own)) - kept)

    if not connection.scalar(sa.select(machines.c.key).where(machines.c.key == machine)):
        connection.execute(machines.insert(), derived.machine | {"runs": 1, "newest": number})
    _recount(connection, machine)


def remove(connection: sa.Connection, number: int, machine: str) -> None:
    """Each series that the run led falls back to the newest run that is left."""
    led = connection.execute(sa.select(latest.c.series, latest.c.variant).where(latest.c.run == number)).all()
    for table in (latest, results, builds, variants, outlines):
        connection.execute(table.delete().where(table.c.run == number))
    heirs: dict[int, set[str]] = {}
    for series, variant in led:
        heir = connection.scalar(
            sa.select(results.c.run)
            .where(results.c.variant == variant, results.c.machine == machine, results.c.series == series)
            .order_by(results.c.created.desc(), results.c.run.desc())
            .limit(1)
        )
        if heir is not None:
            heirs.setdefault(heir, set()).add(series)
    for heir, inherited in heirs.items():
        _make_latest(connection, heir, inherited)
    _recount(connection, machine)


def _make_latest(connection: sa.Connection, number: int, wanted: set[str]) -> None:
    """Of several revisions in one run the working tree's counts, or else the last."""
    rows = connection.execute(
        sa.select(*(results.c[name] for name in latest.c.keys()))  # noqa: SIM118
        .join(builds, (builds.c.run == results.c.run) & (builds.c.position == results.c.build))
        .where(results.c.run == number)
        .order_by(builds.c.revision == "", results.c.position)
    )
    chosen = {row.series: row._asdict() for row in rows if row.series in wanted}
    _insert_all(connection, latest, chosen.values())


def _recount(connection: sa.Connection, machine: str) -> None:
    shown = sa.select(runs.c.number).where(runs.c.machine == machine, runs.c.retracted.is_(None))
    numbers = connection.scalars(shown.order_by(runs.c.created, runs.c.number)).all()
    change = machines.update().values(runs=len(numbers), newest=numbers[-1]) if numbers else machines.delete()
    connection.execute(change.where(machines.c.key == machine))


def _insert_all(connection: sa.Connection, table: sa.Table, rows: Iterable[dict[str, Any]]) -> None:
    remaining = iter(rows)
    while batch := list(islice(remaining, BATCH)):
        connection.execute(table.insert(), batch)


def _variant_rows(run: Run) -> Iterator[dict[str, Any]]:
    described = {"title", "kind", "security", "caveat", "level", "baseline"}
    for name, variant in run.variants.items():
        sizes = {part: getattr(variant.sizes, part, None) for part in ("pk", "sk", "ct", "ss")}
        yield {"name": name, **variant.model_dump(include=described), **sizes}


def _build_rows(run: Run) -> Iterator[dict[str, Any]]:
    described = {"revision", "source_digest", "binary_digest", "validates_inputs", "code_bytes"}
    for position, build in enumerate(run.builds):
        yield {
            "position": position,
            "toolchain_version": build.toolchain.version,
            "checks": json.dumps({check.name: check.outcome for check in build.checks}, ensure_ascii=False),
            **build.model_dump(include=described),
        }


def _result_rows(run: Run, analysed: Sequence[Result]) -> Iterator[dict[str, Any]]:
    machine = run.machine_key
    sketches = outline.sketches(run, analysed)
    for position, result in enumerate(analysed):
        build, figures = result.build, result.figures
        subject = {
            "machine": machine,
            "variant": build.variant,
            "backend": build.backend,
            "toolchain": build.toolchain.name,
            "operation": result.row.operation,
        }
        # An import never displaces a measurement. Hashed, as the names together can outgrow an index.
        series = "\n".join([run.origin, run.source, *subject.values()])
        yield {
            "position": position,
            "build": result.row.build,
            "created": run.created,
            "series": hashlib.sha256(series.encode()).hexdigest()[:32],
            **subject,
            **{name: getattr(figures, name) for name in schema.FIGURES},
            "stack_bytes": build.stack_bytes.get(result.row.operation),
            "launch_medians": b"".join(LAUNCH_MEDIAN.pack(*pair) for pair in figures.launch_medians.items()),
            "sketch": sketches[position],
        }

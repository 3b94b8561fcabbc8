"""Keeps the derived tables true to the runs that are shown. Callers hold the writers' lock."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import sqlalchemy as sa

from kembench_results.analysis import Result
from kembench_results.format.model import Run
from kembench_results.store import outline, schema
from kembench_results.store.records import LAUNCH_MEDIAN
from kembench_results.store.schema import builds, latest, machines, outlines, results, runs, variants

BATCH = 500


def insert(connection: sa.Connection, number: int, run: Run, analysed: Sequence[Result]) -> None:
    connection.execute(outlines.insert(), {"run": number, "data": outline.pack(run)})
    _insert_all(connection, variants, _variant_rows(number, run))
    _insert_all(connection, builds, _build_rows(number, run))
    _insert_all(connection, results, _result_rows(number, run, analysed))

    held = sa.select(latest.c.series).where(latest.c.machine == run.machine_key)
    newer = sa.tuple_(latest.c.created, latest.c.run) > (run.created, number)
    kept = set(connection.scalars(held.where(newer)))
    own = sa.select(results.c.series).where(results.c.run == number)
    connection.execute(latest.delete().where(latest.c.series.in_(own), ~newer))
    _make_latest(connection, number, set(connection.scalars(own)) - kept)

    if not connection.scalar(sa.select(machines.c.key).where(machines.c.key == run.machine_key)):
        described = run.machine.model_dump(include={"cpu", "architecture", "microarchitecture", "features"})
        connection.execute(
            machines.insert(),
            {"key": run.machine_key, "counter_kind": run.counter.kind, "runs": 1, "newest": number}
            | described,
        )
    _recount(connection, run.machine_key)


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


def _variant_rows(number: int, run: Run) -> Iterator[dict[str, Any]]:
    described = {"title", "kind", "security", "caveat", "level", "baseline"}
    for name, variant in run.variants.items():
        sizes = {part: getattr(variant.sizes, part, None) for part in ("pk", "sk", "ct", "ss")}
        yield {"run": number, "name": name, **variant.model_dump(include=described), **sizes}


def _build_rows(number: int, run: Run) -> Iterator[dict[str, Any]]:
    described = {"revision", "source_digest", "binary_digest", "validates_inputs", "code_bytes"}
    for position, build in enumerate(run.builds):
        yield {
            "run": number,
            "position": position,
            "toolchain_version": build.toolchain.version,
            "checks": json.dumps({check.name: check.outcome for check in build.checks}, ensure_ascii=False),
            **build.model_dump(include=described),
        }


def _result_rows(number: int, run: Run, analysed: Sequence[Result]) -> Iterator[dict[str, Any]]:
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
            "run": number,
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

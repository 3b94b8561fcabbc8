"""Keeps the derived tables true to the runs that are shown. Callers hold the writers' lock."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from kembench_results import analysis
from kembench_results.analysis import Result, Statistics, screening
from kembench_results.format import runfile
from kembench_results.format.model import KEM_OPERATIONS, Commit, Run
from kembench_results.store import blobs, identity, outline, ranking, schema
from kembench_results.store.records import LAUNCH_MEDIAN, RunInfo, more_figures
from kembench_results.store.schema import builds, machines, outlines, results, runs, variants

BATCH = 500


class Derived(NamedTuple):
    """What the database holds of a run besides its file. The rows are made as they are read, once."""

    summary: dict[str, Any]
    machine: dict[str, Any]
    rows: dict[str, Iterable[dict[str, Any]]]  # By table.


def derive(run: Run) -> Derived:
    analysed = analysis.analyse(run)
    statuses = [result.figures.status for result in analysed]
    summary = {
        **run.model_dump(include={"created", "origin", "source", "interrupted", "purpose"}),
        **run.machine.model_dump(include={"cpu", "label", "microarchitecture"}),
        "machine": run.machine_key,
        "counter": run.counter.name,
        "units": " ".join(analysis.units(run)),
        "commit": run.environment.commit,
        "suite": run.suite and run.suite.name,
        "measured": _in_words([build.variant for build in run.builds], 3),
        "project": _in_words([_project(build.commit) for build in reversed(run.builds) if build.commit], 1),
        "rows": len(statuses),
        "noisy": statuses.count("noisy"),
        "failed": statuses.count("failed"),
        "method": run.method.model_dump_json(),
    }
    machine = run.machine.model_dump(include={"cpu", "architecture", "microarchitecture", "features"})
    rows: dict[str, Iterable[dict[str, Any]]] = {
        "outlines": [{"data": outline.pack(run)}],
        "variants": _variant_rows(run),
        "builds": _build_rows(run),
        "results": _result_rows(run, analysed),
    }
    return Derived(summary, machine | {"key": run.machine_key, "counter_kind": run.counter.kind}, rows)


def _in_words(names: Sequence[str], most: int) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most:,} more" if distinct[most:] else "")


def _project(commit: Commit) -> str:
    state = commit.id[:7] + "-dirty" * commit.dirty
    return " ".join(filter(None, [commit.repository.rpartition("/")[2], commit.branch, state]))


def of_file(data: bytes, source: str) -> Derived:
    return derive(runfile.parse(data, source, room=runfile.STORED_ROOM).run)


def insert(connection: sa.Connection, number: int, derived: Derived) -> None:
    """Completes the run's own row and, unless it is retracted, adds all that is derived from it."""
    stored = connection.execute(sa.select(runs).where(runs.c.number == number)).one()
    summary = placed(derived, stored.sender, stored.received)
    connection.execute(runs.update().where(runs.c.number == number).values(summary))
    if stored.retracted:
        return
    for name, rows in derived.rows.items():
        own = {"run": number, "board": summary["board"]} if name == "results" else {"run": number}
        _insert_all(connection, schema.metadata.tables[name], (row | own for row in rows))
    ranking.mark(connection, summary["board"], added=number)
    if not connection.scalar(sa.select(machines.c.key).where(machines.c.key == stored.machine)):
        connection.execute(machines.insert(), derived.machine | {"runs": 1, "newest": number})
    _recount(connection, stored.machine)


def placed(derived: Derived, sender: str | None, received: datetime) -> dict[str, Any]:
    """The run's summary, with what depends on who sent it and when."""
    summary = derived.summary
    board = ranking.board_key(summary["machine"], sender, summary["origin"])
    return summary | {"board": board, "dated": min(summary["created"], received)}


def remove(connection: sa.Connection, run: RunInfo) -> None:
    """Deletes what was derived from a run, and ranks its board again without it."""
    for table in (results, builds, variants, outlines):
        connection.execute(table.delete().where(table.c.run == run.number))
    ranking.mark(connection, run.board)
    _recount(connection, run.machine)


def rebuild(connection: sa.Connection) -> None:
    """Derives everything again from the files. Every upgrade of the schema ends with this."""
    for table in (results, builds, variants, outlines, machines):
        connection.execute(table.delete())
    for run in connection.execute(sa.select(runs).order_by(runs.c.number)).all():
        starts = range(0, run.file_bytes, blobs.PIECE_BYTES)
        data = b"".join(blobs.read(connection, run.number, start) for start in starts)
        insert(connection, run.number, of_file(data, f"stored run {run.id[: runfile.SHORT_ID]}"))


def _recount(connection: sa.Connection, machine: str) -> None:
    shown = sa.select(runs.c.number).where(runs.c.machine == machine, runs.c.retracted.is_(None))
    numbers = connection.scalars(shown.order_by(runs.c.dated, runs.c.number)).all()
    change = machines.update().values(runs=len(numbers), newest=numbers[-1]) if numbers else machines.delete()
    connection.execute(change.where(machines.c.key == machine))


def _insert_all(connection: sa.Connection, table: sa.Table, rows: Iterable[dict[str, Any]]) -> None:
    remaining = iter(rows)
    while batch := list(islice(remaining, BATCH)):
        connection.execute(table.insert(), batch)


def _variant_rows(run: Run) -> Iterator[dict[str, Any]]:
    described = {"title", "kind", "security", "caveat", "level", "baseline"}
    answers = identity.known_answers(run)
    for name, variant in run.variants.items():
        sizes = {part: getattr(variant.sizes, part, None) for part in ("pk", "sk", "ct", "ss")}
        yield {"name": name, "known_answers": answers[name], **variant.model_dump(include=described), **sizes}


def _build_rows(run: Run) -> Iterator[dict[str, Any]]:
    described = {
        "revision",
        "source_digest",
        "binary_digest",
        "validates_inputs",
        "vector_code",
        "code_bytes",
    }
    for position, build in enumerate(run.builds):
        yield {
            "position": position,
            "toolchain_version": build.toolchain.version,
            "checks": json.dumps({check.name: check.outcome for check in build.checks}, ensure_ascii=False),
            "packed_commit": build.commit.model_dump_json() if build.commit else "",
            "packed_upstream": build.upstream.model_dump_json() if build.upstream else "",
            **build.model_dump(include=described),
        }


def _in_nanoseconds(run: Run, result: Result) -> Statistics | None:
    """Returns a row's figures as time. Counted cycles cannot be converted."""
    if result.figures.unit == "ns":
        return result.figures
    # A second analysis doubles the cost of storing a row, so it is only for those that a board opens with.
    ranked = ranking.group(result.row.operation) == KEM_OPERATIONS and not run.purpose
    if not ranked or "ns" not in screening.units(result.row, run.counter):
        return None
    return analysis.summarize(result.row, run.counter, run.method, "ns")


def _result_rows(run: Run, analysed: Sequence[Result]) -> Iterator[dict[str, Any]]:
    machine = run.machine_key
    sketches = outline.sketches(run, analysed)
    answers = identity.known_answers(run)
    together = defaultdict(list)
    for result in analysed:
        together[result.row.build, ranking.group(result.row.operation)].append(result)
    for position, result in enumerate(analysed):
        build, figures, group = result.build, result.figures, ranking.group(result.row.operation)
        subject = {
            "machine": machine,
            "variant": build.variant,
            "backend": build.backend,
            "toolchain": build.toolchain.name,
            "operation": result.row.operation,
        }
        traced, in_ns = build.constant_time_of(result.row.operation), _in_nanoseconds(run, result)
        commit = build.commit
        built = (run.source, build.variant, build.backend, build.toolchain.name)
        yield {
            "position": position,
            "build": result.row.build,
            "created": run.created,
            "committed": commit.committed if commit and not (commit.dirty or commit.pull_request) else None,
            "series": ranking.digest(*built, result.row.operation),
            "contest": ranking.digest(
                *built, group, answers[build.variant], run.variants[build.variant].sizes
            ),
            "merit": ranking.merit(run, together[result.row.build, group]),
            "newest": False,
            "founded": False,
            "constant_time": traced.outcome,
            "constant_time_detail": str(traced),
            "ns_median": in_ns and in_ns.median,
            "ns_low": in_ns and in_ns.ci_low,
            "ns_high": in_ns and in_ns.ci_high,
            "more_figures": more_figures(figures),
            **subject,
            **{name: getattr(figures, name) for name in schema.FIGURES},
            "stack_bytes": build.stack_bytes.get(result.row.operation),
            "launch_medians": b"".join(LAUNCH_MEDIAN.pack(*pair) for pair in figures.launch_medians.items()),
            "sketch": sketches[position],
        }

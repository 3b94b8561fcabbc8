"""A run as tidy data: one record per row, or per sample."""

from collections.abc import Iterator, Sequence
from datetime import UTC

import numpy as np

from kembench_results import analysis
from kembench_results.analysis import Result
from kembench_results.format import claims
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Upstream
from kembench_results.format.runfile import SHORT_ID
from kembench_results.render import json
from kembench_results.render.flat import Value, plain, write_csv
from kembench_results.tables import caveats, cells, provenance
from kembench_results.tables.setup import Shown
from kembench_results.tables.view import RunView, work_of

KEY = ("variant", "backend", "toolchain", "revision", "operation", "unit")
ESTIMATES = (caveats.FAILURE, "core_svp_classical", "core_svp_quantum")
LATER_FIGURES = ("plain_mean", "mean_low", "mean_high", "measuring_error", "input_error")


def _key(result: Result) -> tuple[str, ...]:
    return (*BuildKey.of(result.build), result.row.operation, result.figures.unit)


def record(view: RunView, result: Result) -> dict[str, Value]:
    run, figures, base = view.run, result.figures, view.baseline(result)
    variant = run.variants[result.build.variant]
    ratio = view.ratio([result], [base]) if base else None
    reported, timing = result.row.reported, result.build.constant_time_of(result.row.operation)
    partial = (check for check in result.build.checks if check.outcome == "partial")
    values: dict[str, Value] = {
        **dict(zip(KEY, _key(result), strict=True)),
        **{name: getattr(figures, name) for name in ("median", "mean", "q1", "q3", "ci_low", "ci_high")},
        "samples": figures.samples or None,
        "status": figures.status,
        **{name: getattr(figures, name) for name in ("stq1", "stq2", "stq3")},
        "reported_deviation": reported.deviation if reported else None,
        **{f"{name}_bytes": getattr(variant.sizes, name, None) for name in ("pk", "sk", "ct", "ss")},
        "baseline": variant.baseline or "",
        "ratio": ratio.value if ratio else None,
        "ratio_low": ratio.low if ratio else None,
        "ratio_high": ratio.high if ratio else None,
        "security": variant.security,
        "caveat": variant.caveat,
        "note": figures.note,
        "compiler": result.build.toolchain.version,
        "cpu": run.machine.cpu,
        "counter": run.counter.name,
        "origin": run.origin,
        "created": f"{run.created.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "commit": run.environment.commit,
        "run": view.id,
        "title": variant.title,
        "claimed": variant.claimed,
        "build_notes": " ".join(cells.build_notes(result.build)),
        **{name: getattr(figures, name) for name in LATER_FIGURES},
        "stack_bytes": result.build.stack_bytes.get(result.row.operation),
        "code_bytes": result.build.code_bytes,
        "flags": result.build.toolchain.flags,
        "source_digest": result.build.source_digest,
        "p99": figures.p99,
        "maximum": figures.maximum,
        "calls_seen": figures.calls_seen or None,
        "rarest": figures.rarest,
        "constant_time": timing.outcome,
        "constant_time_detail": f"{timing.reason} {timing.place}".strip(),
        "partial_checks": "; ".join(f"{check.name} ({check.reached})" for check in partial),
        "notion": claims.of(variant),
        **{name: variant.estimates.get(name) for name in ESTIMATES},
        "work": work_of(result),
        "vector_code": result.build.vector_code,
        **{f"upstream_{name}": text for name, text in result.build.upstream or Upstream()},
    }
    values |= {name: value for name, value in variant.estimates.items() if name not in values}
    return {name: value if isinstance(value, str) else plain(value) for name, value in values.items()}


def records(view: RunView, results: Sequence[Result] | None = None) -> list[dict[str, Value]]:
    return [record(view, result) for result in (view.results if results is None else results)]


def tidy_csv(view: RunView, results: Sequence[Result] | None = None, others: Sequence[Shown] = ()) -> str:
    lines = [line for shown in ((view, results), *others) for line in records(*shown)]
    names = list(dict.fromkeys(name for line in (record(view, view.results[0]), *lines) for name in line))
    return write_csv([names, *(list(map(line.get, names)) for line in lines)])


def tidy_json(view: RunView, results: Sequence[Result] | None = None, others: Sequence[Shown] = ()) -> str:
    """Returns the records of all the runs, after the first run's provenance."""
    lines = [line for shown in ((view, results), *others) for line in records(*shown)]
    return json.dumps({"provenance": dict(provenance.facts(view)), "rows": lines})


def samples_csv(view: RunView, results: Sequence[Result] | None = None) -> Iterator[str]:
    """Every sample, a row of the run at a time. `kept` is 1 for those that the statistics cover."""
    run = view.run
    yield write_csv([[*KEY, "run", "launch", "slice", "batch", "raw", "value", "kept"]])
    for result in view.results if results is None else results:
        row = result.row
        if not row.samples.size:
            continue
        key = write_csv([[*_key(result), view.id[:SHORT_ID]]]).removesuffix("\r\n")
        columns = zip(
            np.repeat(row.launch, row.calls).tolist(),
            np.repeat(np.arange(len(row.calls)), row.calls).tolist(),
            row.samples.tolist(),
            analysis.sample_values(row, run.counter, run.method, result.figures.unit).tolist(),
            np.repeat(analysis.kept_slices(row, run.counter, run.method), row.calls).tolist(),
            strict=True,
        )
        yield "".join(
            f"{key},{launch},{slice},{row.batch},{raw},{value:.2f},{kept:d}\r\n"
            for launch, slice, raw, value, kept in columns
        )

"""The figures that any run gives."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kembench_results.analysis import Result, shares
from kembench_results.charts.model import Figure, Kind, Point, Series, quantiles
from kembench_results.errors import UsageError
from kembench_results.format.build_key import BuildKey
from kembench_results.format.work import CHECKED, PLAIN
from kembench_results.tables import caveats, cells, provenance
from kembench_results.tables.view import RunView, Setting, work_of

MAX_POINTS = 200
WITH_CHECKS = "Encapsulation and decapsulation include the checks of the keys{}."
# Each figure's kind and title.
FIGURES: dict[str, tuple[Kind, str]] = {
    "bars": ("bar", "Median time per operation"),
    "stack": ("stack", "Median times of the operations, added up"),
    "parts": ("stack", "Where the time goes"),
    "boxes": ("box", "Time per operation"),
    "lines": ("line", "Median time per operation"),
    "size": ("scatter", "Time against size"),
}


def figure(name: str, view: RunView, results: Sequence[Result]) -> Figure:
    kind, title = FIGURES[name]
    timed, checking = _like_for_like([result for result in results if result.figures.median is not None])
    units = sorted({result.figures.unit for result in timed})
    if len(units) > 1:
        raise UsageError(f"one figure cannot show {' and '.join(units)}; choose rows with --operation")
    factor, unit = view.number_format.scaled(units[0] if units else "")
    drawn: dict[str, list[Point]] = defaultdict(list)
    for series, point in (_sizes if name == "size" else _times)(name, view, timed, factor):
        drawn[series].append(point)
    if not drawn:
        lacking = {
            "parts": "a profile; make one with `kembench profile`",
            "size": "sizes",
            "boxes": "samples",
        }
        raise UsageError(f"none of these rows has {lacking.get(name, 'a median')}")
    if (count := sum(map(len, drawn.values()))) > MAX_POINTS:
        raise UsageError(
            f"a figure holds at most {MAX_POINTS} values, not {count}; choose rows with --select"
        )

    noted: dict[str, dict[str, None]] = defaultdict(dict)
    variants = {view.name(result.build.variant): view.run.variants[result.build.variant] for result in timed}
    for result in timed:
        build, variant = result.build, view.name(result.build.variant)
        for note in (*cells.security_notes(variants[variant]), *cells.build_notes(build)):
            noted[note][variant] = None
        if result.figures.empty:
            noted[cells.EMPTY][f"{variant} {result.row.operation}"] = None
    notes = [*caveats.about(noted, set(variants)), *caveats.failure_notes(variants)]
    notes += caveats.timing_remarks(timed)
    if checking:
        plain = dict.fromkeys(BuildKey.of(r.build).name for r in timed if work_of(r) in CHECKED)
        notes.append(WITH_CHECKS.format(f", except in {', '.join(plain)}" if plain else ""))
    absent = (result for result in results if cells.absent(result.figures))
    notes += [f"{BuildKey.of(r.build).name} {r.row.operation} is {r.figures.status}." for r in absent]
    x_title, y_title = "", unit
    if name == "size":
        x_title = "Public key and ciphertext (bytes)"
        y_title = f"{' + '.join(dict.fromkeys(map(_step, timed)))} ({unit})"
    every = [Series(series, points) for series, points in drawn.items()]
    return Figure(name, title, kind, every, x_title, y_title, notes, provenance.facts(view))


def _like_for_like(timed: list[Result]) -> tuple[list[Result], bool]:
    """Returns one row for each step of each build, with key checks where it has both, and whether any has."""
    steps: dict[tuple[int, str], Result] = {}
    for result in timed:
        if (place := (result.row.build, _step(result))) not in steps or work_of(result) in PLAIN:
            steps[place] = result
    return list(steps.values()), any(work_of(result) in PLAIN for result in timed)


def _step(result: Result) -> str:
    return PLAIN.get(result.row.operation, result.row.operation)


def _setting(result: Result, timed: Sequence[Result]) -> list[str]:
    """The parts of the build's setting that tell it from the others."""
    known = {Setting.of(other.build) for other in timed}
    return [part for i, part in enumerate(Setting.of(result.build)) if len({other[i] for other in known}) > 1]


def _times(name: str, view: RunView, timed: Sequence[Result], factor: float) -> Iterator[tuple[str, Point]]:
    alone = len({result.build.variant for result in timed}) == 1
    for result in timed:
        figures, operation, setting = result.figures, _step(result), _setting(result, timed)
        place = " ".join(setting if alone and setting else [view.name(result.build.variant), *setting])
        value, error = (figures.median or 0) * factor, cells.error_of(figures)
        noisy = figures.status == "noisy"
        if name == "parts":
            for share in shares.by_part(result.build, result.row.operation):
                yield share.part, Point(f"{place} {operation}", value * share.value, noisy=noisy)
        elif name != "boxes":
            yield operation, Point(place, value, error and error * factor, noisy)
        elif levels := quantiles(view.distribution(result) * factor):
            yield operation, Point(place, value, noisy=noisy, quantiles=levels)


def _sizes(_: str, view: RunView, timed: Sequence[Result], factor: float) -> Iterator[tuple[str, Point]]:
    """Yields total time against size, for each build that has all the operations."""
    builds: dict[int, list[Result]] = defaultdict(list)
    for result in timed:
        builds[result.row.build].append(result)
    for own in builds.values():
        variant = own[0].build.variant
        sizes = view.run.variants[variant].sizes
        if sizes and len(own) == len(set(map(_step, timed))):
            total = sum(result.figures.median or 0 for result in own) * factor
            error = sum(cells.error_of(result.figures) or 0 for result in own) * factor
            noisy = any(result.figures.status == "noisy" for result in own)
            point = Point(view.name(variant), total, error or None, noisy, sizes.pk + sizes.ct)
            yield " ".join(_setting(own[0], timed)), point

"""Names every figure, size, ratio and change of a run, for the text of a paper."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kembench_results.analysis import Ratio, Result
from kembench_results.render.macros import Named, name
from kembench_results.tables import Cell, beside, caveats, cells
from kembench_results.tables.number_format import NumberFormat
from kembench_results.tables.view import RunView


def of_ratio(place: str, ratio: Ratio | None, number_format: NumberFormat) -> Iterator[Named]:
    """Yields a ratio in each of its forms. `faster` or `slower` is there only while it is true."""
    if ratio is None:
        return
    for show in ("change", "ratio", "speedup"):
        yield f"{place}/{show}", cells.change(ratio, number_format, show, large_as_factor=False)
    if ratio.verdict in ("faster", "slower"):
        cell = cells.change(ratio, number_format, large_as_factor=False)
        yield f"{place}/{ratio.verdict}", replace(cell, text=cell.text.lstrip("+-"))


def of_run(view: RunView, results: Sequence[Result]) -> Iterator[Named]:
    """Yields the rows' figures by name. A toolchain or revision is named unless it is the run's first."""
    run, number_format, first = view.run, view.number_format, view.settings[0]
    yield "cpu", Cell(beside.short_cpu(run.machine.cpu))
    for result in results:
        build, figures = result.build, result.figures
        variant = run.variants[build.variant]
        yield name(build.variant, "title"), Cell(variant.title or build.variant)
        for key, bits in variant.estimates.items():
            yield name(build.variant, key), caveats.estimate("", bits)
            yield name(build.variant, key.removesuffix("_log2")), caveats.estimate(key, bits)
        base = run.variants.get(variant.baseline or "")
        for key, size in variant.sizes.model_dump().items() if variant.sizes else ():
            yield name(build.variant, key), cells.number(size)
            if base and base.sizes and (theirs := getattr(base.sizes, key)):
                difference = Cell(cells.digits(size - theirs, signed=True), size - theirs)
                yield name(build.variant, key, "difference"), difference
                yield from of_ratio(name(build.variant, key), Ratio(size / theirs, None, None), number_format)
        toolchain = "" if build.toolchain.name == first.toolchain else build.toolchain.name
        revision = "" if build.revision == first.revision else build.revision
        built = name(build.variant, build.backend, toolchain, revision)
        place = name(built, result.row.operation)
        counts = {
            name(built, "code"): build.code_bytes,
            f"{place}/stack": build.stack_bytes.get(result.row.operation),
        }
        counts |= {name(built, fact): count for fact, count in build.facts.items()}
        yield from ((key, cells.number(count)) for key, count in counts.items() if count is not None)
        if figures.median is None:
            continue
        yield place, cells.figure(figures, figures.median, number_format)
        yield f"{place}/unit", Cell(number_format.scaled(figures.unit)[1])
        yield f"{place}/constant-time", Cell(caveats.timing_cell(result).text or "not checked")
        for statistic in ("mean", "p99", "maximum"):
            if (value := getattr(figures, statistic)) is not None:
                yield f"{place}/{statistic}", cells.figure(figures, value, number_format, statistic)
        if figures.half_width is not None:
            yield f"{place}/error", Cell(f"{100 * figures.half_width:.1f}", figures.half_width, "%")
        if baseline := view.baseline(result):
            yield from of_ratio(place, view.ratio([result], [baseline]), number_format)

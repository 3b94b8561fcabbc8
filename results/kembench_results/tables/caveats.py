"""What must be said beside a figure: timing leaks, failure rates, and what an average can miss."""

from collections.abc import Iterable, Mapping, Sequence

from kembench_results.analysis import Result
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Build, ConstantTime, Variant
from kembench_results.render.table_data import Cell, MethodNote, SecurityNote, WarningNote
from kembench_results.tables.cells import digits, sentence

FAILURE = "failure_log2"
NEGLIGIBLE_FAILURE = -128
SMALLEST_LOG2 = -960  # A computed rate is cut off here.
CORE_SVP = WarningNote(
    "Core-SVP hardness is a rough and conservative figure for comparing parameters, "
    "not a proof or a NIST level."
)
NO_LEAK = "The constant-time check found no leak"


def timing(results: Iterable[Result]) -> list[tuple[Build, ConstantTime]]:
    """Returns the constant-time outcome of each row. Imports and the runs of early releases have none."""
    traced = (result for result in results if result.build.constant_time and not result.row.failure)
    return [(result.build, result.build.constant_time_of(result.row.operation)) for result in traced]


def timing_note(found: ConstantTime) -> str:
    """Returns the footnote on an outcome; nothing if no leak was found. A leak's cannot be left out."""
    if found.outcome == "leak":
        return WarningNote(sentence(f"Not constant time: {found}"))
    if found.outcome == "not checked":
        return SecurityNote(sentence(f"Constant time was not checked: {found.reason}"))
    return ""


def timing_cell(result: Result) -> Cell:
    for _, found in timing([result]):
        if note := timing_note(found):
            return Cell(found.outcome, notes=(note,), tone="bad" if found.outcome == "leak" else "muted")
        return Cell("no leak found", tone="muted")
    return Cell()


def timing_notes(figures: Sequence[Sequence[Result]]) -> tuple[list[tuple[str, ...]], list[str]]:
    """Returns footnotes for each figure, given by its rows, and remarks on what holds for the others."""
    notes = [tuple(dict.fromkeys(timing_note(found) for _, found in timing(own))) for own in figures]
    distinct = {note for own in notes for note in own}
    if len(distinct) == 1 and not isinstance(only := min(distinct), WarningNote):
        return [()] * len(notes), [only or SecurityNote(f"{NO_LEAK}.")]
    remarks: list[str] = [SecurityNote(f"{NO_LEAK} in the other figures.")] if "" in distinct else []
    return [tuple(filter(None, own)) for own in notes], remarks


def timing_remarks(results: Sequence[Result]) -> list[str]:
    """Returns the outcomes as sentences that name their builds, for a caption."""
    notes, remarks = timing_notes([[result] for result in results])
    builds: dict[str, dict[str, None]] = {}
    for result, own in zip(results, notes, strict=True):
        for note in own:
            builds.setdefault(note, {})[BuildKey.of(result.build).name] = None
    return [*about(builds), *remarks]


def about(subjects: Mapping[str, Iterable[str]], *every: set[str]) -> list[str]:
    """Puts in front of each note the names that it concerns, unless they are all of one set in `every`."""
    return [
        note if set(names) in every else type(note)(f"{', '.join(names)}: {note}")
        for note, names in subjects.items()
    ]


def estimate(name: str, value: float) -> Cell:
    """Writes one of a variant's estimates. A logarithm is shown as a power of two."""
    text = digits(value, 0 if value == int(value) else 1)
    if not name.endswith("_log2"):
        return Cell(text, value)
    return Cell(f"{'≤' * (value == SMALLEST_LOG2)}2^{text.replace(',', '')}", value)


def estimate_notes(names: Iterable[str]) -> list[str]:
    """Returns what a table or figure that shows these estimates must say of them."""
    return [CORE_SVP] if any(name.startswith("core_svp") for name in names) else []


def failure(variant: Variant) -> Cell:
    """Returns the probability that a decapsulation fails; an empty cell if that is not known."""
    return estimate(FAILURE, variant.estimates[FAILURE]) if FAILURE in variant.estimates else Cell()


def can_fail(variant: Variant) -> bool:
    """Whether it fails often enough for a reader of its speed to need to know."""
    return variant.estimates.get(FAILURE, NEGLIGIBLE_FAILURE) > NEGLIGIBLE_FAILURE


def failure_notes(variants: Mapping[str, Variant]) -> list[str]:
    """Returns one sentence on all the variants, given by name, that can fail; or none."""
    failing = {name: failure(variant) for name, variant in variants.items() if can_fail(variant)}
    rates = list(dict.fromkeys(cell.text for cell in sorted(failing.values(), key=lambda c: c.value or 0)))
    if not rates:
        return []
    which = f"{len(failing)} of the variants" if len(failing) > 2 else " and ".join(failing)
    span = " to ".join(dict.fromkeys((rates[0], rates[-1])))
    return [SecurityNote(f"Decapsulation fails with probability {span} in {which}.")]


def rare_costs(results: Iterable[Result]) -> list[str]:
    """Returns a note on how rare a cost the averages of these rows could have missed."""
    rarest = sorted({result.figures.rarest for result in results if result.figures.rarest})
    if not rarest:
        return []
    span = f"{rarest[0]:,} calls"
    if rarest[1:]:
        span = f"{rarest[0]:,} to {rarest[-1]:,} calls, depending on the row"
    return [MethodNote(f"An average may miss a cost that comes less than once in {span}.")]

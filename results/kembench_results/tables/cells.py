"""Writes figures into cells, with no more digits than the noise supports."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from kembench_results.format.model import Build, Status, Unit, Variant
from kembench_results.render.table_data import (
    BuildNote,
    Cell,
    Mark,
    MethodNote,
    Rounding,
    SecurityNote,
    Tone,
    WarningNote,
)
from kembench_results.tables.number_format import USUAL, NumberFormat
from kembench_results.values import changed

if TYPE_CHECKING:  # The analysis needs NumPy, which a list of variants does without.
    from kembench_results.analysis import Ratio, Statistics

MISSING = Cell("missing", mark="missing")
TONES: dict[str, Tone] = {"faster": "good", "slower": "bad"}
TIMES = "\N{MULTIPLICATION SIGN}"
# A noisy figure's interval, if it has one, understates its error. It is rounded as if it had this much.
ROUGH = 0.03
LARGE = 10
EMPTY = WarningNote("It costs no more than an empty call, so the compiler may have removed its work.")
NOT_PASSED = {"failed": "Failed", "partial": "Ran out of time", "skipped": "Not applicable or not run"}
VALIDATES = BuildNote("Validates its keys inside the timed calls.")
ONE_CHECKS = MethodNote("Only one of the two checks keys, so there is no ratio.")
BOTH_CHECK = MethodNote("Both sides check their keys here.")
OTHER_WORK = Cell("other work", tone="muted", notes=(ONE_CHECKS,))


class Median(Protocol):
    """A median with its interval: a row's `Statistics`, or a stored result."""

    @property
    def status(self) -> Status: ...
    @property
    def unit(self) -> Unit: ...
    @property
    def median(self) -> float | None: ...
    @property
    def ci_low(self) -> float | None: ...
    @property
    def ci_high(self) -> float | None: ...


def digits(value: float, decimals: int = 0, separator: str = ",", signed: bool = False) -> str:
    """Formats a number. Negative `decimals` round to tens, hundreds and so on. Zero has no sign."""
    rounded = round(value, decimals) + 0.0
    return f"{rounded:{'+' if signed and rounded else ''},.{max(decimals, 0)}f}".replace(",", separator)


def number(value: float | None, decimals: int = 0) -> Cell:
    return Cell() if value is None else Cell(digits(value, decimals), value)


def _place(value: float) -> int:
    """Returns the decimal place of the value's first digit."""
    return -math.floor(math.log10(value))


def supported_decimals(value: float, error: float | None) -> int:
    """Returns the decimals to show: down to the error's first digit, but at most two.

    A value keeps two significant digits, unless it is smaller than its error.
    """
    value = 10 * error if error and error > abs(value) else abs(value)
    if not value:
        return 0
    if not error:
        return 0 if value >= 100 or value == int(value) else max(2, _place(value) + 1)
    return max(min(_place(error), 2), _place(value) + 1)


def sentence(text: str) -> str:
    """Closes the text with a full stop. Its case stays, since the first word may be a name."""
    return text if not text or text.endswith((".", "?", "!")) else f"{text}."


def absent(figures: "Statistics") -> Cell | None:
    """The word, with its cause, for a row that has no figures."""
    if figures.status == "ok" or figures.status == "noisy":
        return None
    return Cell(figures.status, mark=figures.status, notes=(sentence(figures.note),) if figures.note else ())


def interval_of(figures: Median, statistic: str = "median") -> tuple[float, float] | None:
    """Returns the statistic's 95% interval. Only the median and the average have one."""
    if statistic == "median":
        low, high = figures.ci_low, figures.ci_high
    else:
        low, high = getattr(figures, f"{statistic}_low", None), getattr(figures, f"{statistic}_high", None)
    return None if low is None or high is None else (low, high)


def error_of(figures: Median, statistic: str = "median") -> float | None:
    """Returns half the statistic's 95% interval."""
    ends = interval_of(figures, statistic)
    return (ends[1] - ends[0]) / 2 if ends else None


def noise_of(figures: Median, statistic: str = "median") -> float:
    """Returns the error to round to: never less than the median's, and more for a noisy row."""
    rough = ROUGH * abs(figures.median or 0) if figures.status == "noisy" else 0
    # A rare cost skews an average's interval, which can then be far wider than the average.
    own = min(error_of(figures, statistic) or 0, abs(getattr(figures, statistic) or 0) / 2)
    return max(own, error_of(figures) or 0, rough)


def total(parts: Sequence[Median | None]) -> Cell:
    """Returns one median, or the sum of several, rounded to its noise. None is a part that was not run."""
    found = [part for part in parts if part]
    for part in found:
        if part.status != "ok" and part.status != "noisy":
            return Cell(part.status, mark=part.status)
    medians = [part.median for part in found if part.median is not None]
    if len(medians) < len(parts) or len({part.unit for part in found}) > 1:
        return MISSING
    value, noisy = sum(medians), any(part.status == "noisy" for part in found)
    text = digits(value, supported_decimals(value, sum(map(noise_of, found))))
    ends = list(filter(None, map(interval_of, found)))
    lows, highs = sum(low for low, _ in ends), sum(high for _, high in ends)
    interval = (lows, highs) if len(ends) == len(found) else None
    return Cell(text, value, mark="noisy" if noisy else None, interval=interval)


def relative_error(figures: Median) -> Cell:
    """Returns half the median's interval, in percent."""
    error = error_of(figures)
    if error is None or not figures.median:
        return Cell()
    percent = 100 * error / figures.median
    return Cell(f"±{percent:.1f}", percent, "%", tone="muted")


def plus_minus(error: float | None, decimals: int, separator: str = ",") -> str:
    """Returns the suffix that gives a figure's interval, rounded up."""
    if error is None:
        return ""
    step = 10.0**-decimals
    return f" ± {digits(math.ceil(error / step - 1e-9) * step, decimals, separator)}"


def written(value: float, rounding: Rounding, **fields: Any) -> Cell:
    """Returns a cell with the value, its interval if that is shown, and any other `fields` of a cell."""
    decimals, separator, signed, error, after = rounding
    suffix = plus_minus(error, decimals, separator) + after
    return Cell(digits(value, decimals, separator, signed), value, suffix, rounding=rounding, **fields)


def aligned(column: Sequence[Cell], units: Sequence[str] = ()) -> list[Cell]:
    """Writes a column's figures again, so that those of one unit have one number of decimals.

    That is as many as the noise supports in half of them, but at most one more than in any. The smallest
    figure still keeps two digits.
    """
    groups: dict[tuple[str, str], list[tuple[int, float, Rounding]]] = defaultdict(list)
    for index, cell in enumerate(column):
        if cell.rounding and cell.value is not None:
            groups[units[index] if units else "", cell.rounding.after].append(
                (index, cell.value, cell.rounding)
            )
    made = list(column)
    for (_, after), group in groups.items():
        own = [rounding.decimals for *_, rounding in group]
        if min(own) == max(own) or max(own) <= 0:
            continue
        needs = [min(r.decimals, _place(abs(value)) + 1) for _, value, r in group if value and after != "%"]
        quiet = [rounding.decimals for index, _, rounding in group if column[index].mark != "noisy"]
        decimals = max(0, *needs, min(statistics.median_high(quiet or own), min(own) + 1))
        for index, _, rounding in group:
            if max(rounding.decimals, 0) != decimals:
                made[index] = rewritten(made[index], decimals)
    return made


def rewritten(cell: Cell, decimals: int) -> Cell:
    """Returns a `written` cell with other decimals."""
    assert cell.rounding and cell.value is not None
    again = written(cell.value, cell.rounding._replace(decimals=decimals))
    return changed(cell, text=again.text, suffix=again.suffix, rounding=again.rounding)


def figure(
    figures: "Statistics", value: float | None, number_format: NumberFormat = USUAL, statistic: str = "median"
) -> Cell:
    """One of a row's statistics, rounded to its noise."""
    if value is None:
        return absent(figures) or Cell()
    factor, _ = number_format.scaled(figures.unit)
    decimals = supported_decimals(value * factor, noise_of(figures, statistic) * factor)
    error = error_of(figures, statistic) if number_format.intervals else None
    rounding = Rounding(decimals, error=None if error is None else error * factor)
    mark: Mark | None = "noisy" if figures.status == "noisy" else None
    ends = interval_of(figures, statistic) if value == getattr(figures, statistic) else None
    interval = (ends[0] * factor, ends[1] * factor) if ends else None
    notes = (EMPTY,) if figures.empty else ()
    return written(value * factor, rounding, mark=mark, notes=notes, interval=interval)


def row_notes(figures: "Statistics") -> tuple[str, ...]:
    """Returns the remarks on how a row was measured. Why it is noisy is not among them."""
    return tuple(MethodNote(sentence(remark)) for remark in figures.remarks)


def expressed(show: str, ratio: float) -> float:
    """A ratio of times in the form that a paper prints."""
    if show == "speedup":
        return 1 / max(ratio, 1e-12)
    return {"change": 100 * (ratio - 1), "improvement": 100 * (1 - ratio)}.get(show, ratio)


def expressed_interval(show: str, ratio: "Ratio") -> tuple[float, float] | None:
    """Returns the ratio's interval, `expressed`, with the lower end first."""
    ends = [expressed(show, end) for end in (ratio.low, ratio.high) if end is not None]
    return (min(ends), max(ends)) if ends else None


def change(
    ratio: "Ratio | None",
    number_format: NumberFormat = USUAL,
    show: str = "change",
    most: int | None = None,
    separator: str = ",",
    large_as_factor: bool = True,
) -> Cell:
    """Writes a ratio as a percentage or a factor, coloured only if it beats the noise.

    It has at most `most` decimals. A change to ten times as much, or more, can be shown as that factor.
    """
    if ratio is None:
        return Cell()
    value, factor = expressed(show, ratio.value), show in ("ratio", "speedup")
    interval = expressed_interval(show, ratio)
    error = max((abs(end - value) for end in interval or ()), default=None)
    noise = max(error or 0, abs(expressed(show, ratio.value * (1 + ROUGH)) - value) if ratio.noisy else 0)
    if most is None:
        most = 2 if factor else 1
    least = _place(value) + 1 if factor and value > 0 else 0
    decimals = min(most, max(_place(noise), least, 0)) if noise else most
    shown = error if number_format.intervals else None
    rounding = Rounding(decimals, separator, show == "change", shown, TIMES if factor else "%")
    mark: Mark | None = "noisy" if ratio.noisy else None
    cell = written(value, rounding, mark=mark, tone=TONES.get(ratio.verdict), interval=interval)
    if large_as_factor and show == "change" and ratio.value >= LARGE:
        text = digits(ratio.value, _place(ratio.value) + 1)
        return changed(cell, text=text, suffix=TIMES, percent=True, rounding=None)
    return cell


def security_notes(variant: Variant) -> tuple[str, ...]:
    """Returns the footnote on the variant's security, with its caveat and what its authors claim."""
    level = sentence(f"Security: {variant.security}") if variant.security else ""
    if variant.claimed:
        level = f"Its authors claim {variant.claimed}; our assessment is {variant.security or 'open'}."
    text = f"{level} {sentence(variant.caveat)}".strip()
    return (SecurityNote(text),) if text else ()


def timed_work(build: Build) -> str:
    """Returns whose code a build is and what its calls include, as a sentence; or nothing."""
    return sentence(": ".join(filter(None, (str(build.upstream or ""), build.timed_work))))


def build_notes(build: Build) -> tuple[str, ...]:
    """Returns the footnotes on what the build's code does or leaves out."""
    notes = [sentence(note) for note in build.notes if note]
    others = dict.fromkeys(
        name for name in build.members if name.partition("/")[2] not in ("", build.backend)
    )
    if others:
        notes.append(
            f"These members are not {build.backend} code, but the back end named: {', '.join(others)}."
        )
    return tuple(map(BuildNote, notes))


def checks(outcomes: Iterable[tuple[str, str]]) -> Cell:
    """Counts checks, given by name and outcome. A footnote names those that did not pass."""
    named: dict[str, dict[str, None]] = defaultdict(dict)
    for name, outcome in outcomes:
        named[outcome][name] = None
    failed, partial = named["failed"].keys(), named["partial"].keys() - named["failed"].keys()
    passed = named["passed"].keys() - failed - partial
    notes = tuple(
        f"{words}: {', '.join(named[outcome])}." for outcome, words in NOT_PASSED.items() if named[outcome]
    )
    if failed:
        return Cell(f"{len(failed)} of {len(failed | partial | passed)} failed", notes=notes, tone="bad")
    counts = [f"{len(names)} {word}" for word, names in (("passed", passed), ("partial", partial)) if names]
    return Cell(", ".join(counts) or "none run", notes=notes, tone="muted")

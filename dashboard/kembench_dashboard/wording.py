"""The phrases that several pages share."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

from kembench_results.render.latex import escape as latex
from kembench_results.store import Board, RunInfo
from kembench_results.tables.cells import sentence
from kembench_results.tables.provenance import known_design

__all__ = ["latex", "sentence"]

# The year of an imported log that gives no date.
UNDATED = 1970


def natural(name: str) -> tuple[str, ...]:
    """Returns a key that sorts ml-kem-768 before ml-kem-1024."""
    return tuple(part.zfill(20) if part.isdigit() else part for part in re.split("([0-9]+)", name))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: int | None) -> str:
    return "" if number is None else count(number, "byte")


def day(time: datetime) -> str:
    return "undated" if time.year == UNDATED else f"{time.astimezone(UTC):%Y-%m-%d}"


@lru_cache(maxsize=1024)
def moment(time: datetime) -> str:
    return "undated" if time.year == UNDATED else f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def commit(name: str, digits: int = 12) -> str:
    """Returns a commit's short name, which still says if the tree had uncommitted changes."""
    digest, dash, state = name.partition("-")
    return digest[:digits] + dash + state[:digits]


def machine(of: RunInfo) -> str:
    return f"{of.cpu} ({of.label})" if of.label else of.cpu


def short_machine(of: RunInfo) -> str:
    """Such as `Zen 4`, or the CPU's model where the design is not known."""
    return known_design(of.microarchitecture) or of.cpu


def whose(of: RunInfo) -> str:
    """Returns who sent a run and where it came from, or nothing for the operator's own measurements."""
    sender = f"sent by {of.sender}" if of.sender else ""
    return ", ".join(filter(None, [sender, origin(of.origin, of.source)]))


def board_names(boards: Sequence[Board]) -> dict[str, str]:
    """Returns by key the shortest names that tell the boards apart."""

    def forms(of: RunInfo) -> list[str]:
        short, said = short_machine(of), "synthetic" if of.origin == "synthetic" else of.source or "imported"
        owner = ", ".join(filter(None, [of.sender, "" if of.origin == "measured" else said]))
        names = [short, f"{short}, {of.label or of.cpu}", f"{short} [{of.board[:6]}]"]
        return [f"{name} ({owner})" if owner else name for name in names]

    options = {board.key: forms(board.newest) for board in boards}
    uses = Counter(name for names in options.values() for name in names)
    return {key: next((name for name in names if uses[name] == 1), key) for key, names in options.items()}


def unfeatured(of: RunInfo) -> str:
    if of.origin == "synthetic":
        return "These figures are synthetic data, not measurements."
    return f"{of.sender} sent these figures, and this site's operator has not featured that sender."


def origin(kind: str, source: str) -> str:
    """A warning for figures that kembench did not measure, else nothing."""
    if kind == "imported":
        return f"imported from {source or 'another tool'}"
    return "synthetic data, not a measurement" if kind == "synthetic" else ""


def run(info: RunInfo) -> str:
    return ", ".join(filter(None, [info.short_id, moment(info.created), whose(info)]))

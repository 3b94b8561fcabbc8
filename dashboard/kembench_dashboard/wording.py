"""The phrases that several pages share."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from kembench_results.render.latex import escape as latex
from kembench_results.store import MachineInfo, RunInfo
from kembench_results.tables.cells import sentence

__all__ = ["latex", "sentence"]

# The year of an imported log that gives no date.
UNDATED = 1970


def natural(name: str) -> list[str]:
    """A key that sorts ml-kem-768 before ml-kem-1024."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split("([0-9]+)", name)]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: int | None) -> str:
    return "" if number is None else count(number, "byte")


def day(time: datetime) -> str:
    return "undated" if time.year == UNDATED else f"{time.astimezone(UTC):%Y-%m-%d}"


def moment(time: datetime) -> str:
    return "undated" if time.year == UNDATED else f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def commit(name: str, digits: int = 12) -> str:
    """Shortened, but a tree with uncommitted changes never passes for its commit."""
    digest, dash, state = name.partition("-")
    return digest[:digits] + dash + state[:digits]


def machine(of: MachineInfo | RunInfo) -> str:
    return f"{of.cpu} ({of.label})" if of.label else of.cpu


def machine_names(machines: Sequence[MachineInfo]) -> dict[str, str]:
    """By key. One CPU model is two machines if its features or its counter differ; the key tells which."""
    names = [machine(each) for each in machines]
    return {
        each.key: name if names.count(name) == 1 else f"{name} [{each.key[:6]}]"
        for each, name in zip(machines, names, strict=True)
    }


def origin(kind: str, source: str) -> str:
    """A warning for figures that kembench did not measure, else nothing."""
    if kind == "imported":
        return f"imported from {source or 'another tool'}"
    return "synthetic data, not a measurement" if kind == "synthetic" else ""


def run(info: RunInfo) -> str:
    return ", ".join(filter(None, [info.short_id, moment(info.created), origin(info.origin, info.source)]))

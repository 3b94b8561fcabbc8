"""The columns that rankings of builds share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from kembench_dashboard import cells, entries, wording
from kembench_dashboard.entries import BuildRow, Measure
from kembench_results.tables import Cell, Column
from kembench_results.tables.cells import VALIDATES

UNKNOWN = "unknown"


class Field(NamedTuple):
    """A column. One that has a `name` can be sorted by: by its `key`, or else by its cells' values."""

    column: Column
    cell: Callable[[BuildRow], Cell]
    name: str = ""
    key: Callable[[BuildRow], Any] | None = None


def time(measure: Measure, unit: str) -> Field:
    column = Column(entries.title(measure), unit=unit, numeric=True)
    return Field(column, lambda entry: entry.cell(measure), "-".join(measure), lambda e: e.time(measure))


def timing_leak(measure: Measure) -> Field:
    return Field(cells.CONSTANT_TIME, lambda entry: cells.timing_leak(entry.parts(measure)))


def key_checks(entry: BuildRow) -> str:
    return "yes" if entry.facts.validates_inputs else "no"


def known(columns: Sequence[Field], builds: Sequence[BuildRow]) -> list[Field]:
    """Leaves out the columns that are empty or unknown for all the builds, as in early runs."""
    return [
        field
        for field in columns
        if field not in OPTIONAL or any(field.cell(entry).text not in ("", UNKNOWN) for entry in builds)
    ]


def _bytes(title: str, name: str, read: Callable[[BuildRow], int | None]) -> Field:
    return Field(Column(title, unit="bytes", numeric=True), lambda entry: cells.number(read(entry)), name)


def _set(entry: BuildRow) -> Cell:
    return cells.variant(entry.facts.parameter_set, entry.facts.security, entry.facts.caveat)


def _implementation(entry: BuildRow) -> Cell:
    title = entry.facts.title if entry.facts.implements else ""
    notes = [wording.sentence(title), *(note for note in entry.names[1].notes if note != VALIDATES)]
    return Cell(entry.implementation, notes=tuple(filter(None, notes)), link=cells.evidence(entry.facts))


VARIANT = Field(Column("Variant"), lambda e: e.names[0], "variant", lambda e: wording.natural(e.key.variant))
SET = Field(Column("Variant"), _set, "variant", lambda entry: wording.natural(entry.facts.parameter_set))
IMPLEMENTATION = Field(Column("Implementation", wraps=True), _implementation)
SOURCE = Field(Column("Source"), lambda entry: cells.source(entry.facts.project, entry.facts.upstream))
LICENCE = Field(
    Column("Licence", wraps=True), lambda e: Cell(e.facts.upstream.licence if e.facts.upstream else "")
)
BACKEND = Field(Column("Back end"), lambda entry: entry.names[1])
TOOLCHAIN = Field(Column("Toolchain"), lambda entry: entry.names[2])
VECTOR_CODE = Field(Column("Vector code"), lambda e: Cell(e.facts.vector_code or UNKNOWN, tone="muted"))
KEY_CHECKS = Field(Column("Key checks"), lambda entry: Cell(key_checks(entry), tone="muted"))
CHECKS = Field(cells.CHECKS, lambda entry: entry.checks)
TRAFFIC = _bytes("Key + ciphertext", "size", lambda entry: entry.traffic)
SIZES = [_bytes("Public key", "pk", lambda e: e.facts.pk), _bytes("Ciphertext", "ct", lambda e: e.facts.ct)]
STATUS = Field(Column("Status"), lambda e: cells.status(e.scheme), "status", lambda e: e.tier[2])
SECURITY = Field(cells.SECURITY, lambda entry: Cell(entry.facts.security))
LEVEL = Field(Column("Level", numeric=True), lambda entry: cells.number(entry.facts.level or None), "level")
OPTIONAL = (VECTOR_CODE, LICENCE, SOURCE)

"""The implementations of one parameter set on one board, ranked for the same work."""

from collections.abc import Sequence

from kembench_dashboard import entries, fields
from kembench_dashboard.cached_store import BoardResults, CachedStore
from kembench_dashboard.entries import EXCHANGE, KEM_OPERATIONS, BuildRow
from kembench_dashboard.fields import Field
from kembench_results.tables import Cell, Column, Section, Table

TITLES = {True: "With key checks", False: "Without key checks"}
RULE = (
    "Each implementation has its fastest toolchain. One that leaks comes after those that were not found to. "
    "Change is against the first of its part of the table, as measured in the row's own run."
)


class Implementations:
    """`parts` has a ranking for each kind of work, that in which the board ranks the set first."""

    def __init__(self, standing: BoardResults) -> None:
        self._standing = standing
        kems = [entry for entry in entries.holding(standing.entries, EXCHANGE) if entry.facts.kind == "kem"]
        self.unit = entries.usual_unit(kems, EXCHANGE)
        kems = [entry for entry in kems if entry.unit(EXCHANGE) == self.unit]
        rankings = {
            True: _ranked([entry.checked for entry in kems if entry.checked]),
            False: _ranked([entry for entry in kems if not entry.facts.validates_inputs]),
        }
        first = any(alike and e.facts.validates_inputs for e, alike in entries.like_for_like(kems).items())
        self.parts = {checking: rankings[checking] for checking in (first, not first) if rankings[checking]}

    @property
    def answer(self) -> str:
        """The fastest for each kind of work, and the fastest that is not kembench's."""
        sentences = []
        for checking, ranking in self.parts.items():
            sound = [entry for entry in ranking if entry.time(EXCHANGE) is not None and not entry.leaks]
            theirs = next((entry for entry in sound if not entry.ours), None)
            if sound:
                fastest = f"{TITLES[checking]}, the fastest" if len(self.parts) > 1 else "The fastest"
                other = f", and the fastest from another project is {self._timed(theirs)}" if theirs else ""
                sentences.append(f"{fastest} is {self._timed(sound[0])}{other if sound[0].ours else ''}.")
        return " ".join(sentences)

    def _timed(self, entry: BuildRow) -> str:
        return f"{entry.implementation} ({entry.cell(EXCHANGE)} {self.unit})"

    def tables(self, cached: CachedStore, title: str) -> list[Table]:
        """Returns the ranking, unless there is only one build to rank."""
        every = [entry for ranking in self.parts.values() for entry in ranking]
        if len({entry.key for entry in every}) < 2:
            return []

        firsts = {entry: ranking[0] for ranking in self.parts.values() for entry in ranking}

        def change(entry: BuildRow) -> Cell:
            return Cell() if entry is firsts[entry] else cached.change(entry, firsts[entry].key, EXCHANGE)

        columns = [
            fields.IMPLEMENTATION,
            fields.time(EXCHANGE, self.unit),
            Field(Column("Change", numeric=True), change),
            *(fields.time((operation,), self.unit) for operation in KEM_OPERATIONS),
            fields.VECTOR_CODE,
            fields.KEY_CHECKS,
            fields.timing_leak(KEM_OPERATIONS),
            fields.CHECKS,
            *([fields.TOOLCHAIN] if len({entry.key.toolchain for entry in every}) > 1 else []),
            fields.LICENCE,
            fields.SOURCE,
        ]
        columns = fields.known(columns, every)
        sections = [
            Section(
                [[field.cell(entry) for field in columns] for entry in ranking],
                Cell(TITLES[checking] if len(self.parts) > 1 else ""),
            )
            for checking, ranking in self.parts.items()
        ]
        headings, facts = [field.column for field in columns], self._standing.facts(every, self.unit)
        return [Table(title, headings, sections, [RULE], facts, "implementations", "Work")]


def _ranked(builds: Sequence[BuildRow]) -> list[BuildRow]:
    best: dict[tuple[str, str], BuildRow] = {}
    for entry in sorted(builds, key=lambda e: (e.time(EXCHANGE) is None, e.leaks, e.time(EXCHANGE), e.key)):
        best.setdefault(entry.key[:2], entry)
    return list(best.values())

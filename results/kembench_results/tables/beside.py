"""Sets tables of several machines, compilers or runs side by side. Nothing is divided across them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from kembench_results.analysis import Result
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Machine, Run
from kembench_results.format.runfile import SHORT_ID
from kembench_results.render.flat import key_columns
from kembench_results.render.table_data import MethodNote, WarningNote
from kembench_results.tables import Cell, Section, Table, cells
from kembench_results.tables.provenance import known_design
from kembench_results.tables.view import RunView

Key = tuple[object, ...]
APART = MethodNote(
    "Each change or ratio compares figures of one run; columns are never divided by each other."
)


def short_cpu(name: str) -> str:
    """Returns the name without trademarks, the clock and the number of cores."""
    words = re.sub(r"\((R|TM)\)|\(family.*|@ *\S+|\b(CPU|Processor|\d+-Core)\b", " ", name).split()
    return " ".join(words) or name


def short_machine(machine: Machine) -> str:
    return known_design(machine.microarchitecture) or short_cpu(machine.cpu)


def headings(views: Sequence[RunView]) -> list[str]:
    """The first of label, CPU, its design, compiler, date and id that tells all the runs apart."""
    ways: list[Callable[[RunView], str]] = [
        lambda view: view.run.machine.label or short_cpu(view.run.machine.cpu),
        lambda view: short_cpu(view.run.machine.cpu),
        lambda view: short_machine(view.run.machine),
        lambda view: ", ".join(dict.fromkeys(setting.toolchain for setting in view.settings)),
        lambda view: f"{view.run.created:%Y-%m-%d}",
    ]
    for way in ways:
        if len(names := dict.fromkeys(map(way, views))) == len(views):
            return list(names)
    return [f"{ways[0](view)} {view.id[:SHORT_ID]}" for view in views]


def with_claims(run: Run, first: Run) -> Run:
    """Copies the authors' claims from `first` into an early run, so that a caveat does not stand twice."""
    variants = dict(run.variants)
    for name in variants.keys() & first.variants.keys():
        own, other = variants[name], first.variants[name]
        if not own.claimed and (own.security, own.caveat) == (other.security, other.caveat):
            variants[name] = own.model_copy(update={"claimed": other.claimed})
    return run.model_copy(update={"variants": variants})


def other_sources(runs: Sequence[tuple[RunView, Sequence[Result]]]) -> list[str]:
    """A warning where runs measured different code under one name."""
    digests: dict[str, set[frozenset[str]]] = {}
    for _, results in runs:
        own: dict[str, set[str]] = {}
        for build in (result.build for result in results):
            if build.source_digest:
                own.setdefault(BuildKey.of(build).name, set()).add(build.source_digest)
        for name, found in own.items():
            digests.setdefault(name, set()).add(frozenset(found))
    names = [name for name, found in digests.items() if len(found) > 1]
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    warning = WarningNote(f"The runs measured different sources of {', '.join(names[:3])}{more}.")
    return [warning] if names else []


def _numbered(keys: Sequence[Key]) -> Iterator[Key]:
    """Appends a count to each key, so that equal labels stay apart."""
    seen: Counter[Key] = Counter()
    for key in keys:
        seen[key] += 1
        yield (*key, seen[key])


def _rows(table: Table, keys: int) -> dict[Key, dict[Key, Sequence[Cell]]]:
    titles = _numbered([(section.title.text,) for section in table.sections])
    labels = (_numbered([tuple(c.text for c in row[:keys]) for row in s.rows]) for s in table.sections)
    return {
        title: dict(zip(own, section.rows, strict=True))
        for title, own, section in zip(titles, labels, table.sections, strict=True)
    }


def _merged_notes(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Merges the columns' notes. One that holds only for some of the columns names them."""
    said = []
    for note in dict.fromkeys(note for own in notes.values() for note in own):
        headings = [heading for heading, own in notes.items() if note in own]
        said.append(note if len(headings) == len(notes) else type(note)(f"[{', '.join(headings)}] {note}"))
    return said


def _merged(alike: Mapping[str, Cell]) -> Cell:
    notes = _merged_notes({heading: cell.notes for heading, cell in alike.items()})
    return replace(next(iter(alike.values())), notes=tuple(notes))


def beside(tables: Mapping[str, Table], keys: int | None = None) -> Table:
    """Joins tables, given by their headings, on their first `keys` columns, which name the rows."""
    first = next(iter(tables.values()))
    if len(tables) == 1:
        return first
    keys = keys or key_columns(first)
    rows = {heading: _rows(table, keys) for heading, table in tables.items()}

    def texts(table: Table, index: int) -> list[str] | None:
        same = index < len(table.columns) and table.columns[index] == first.columns[index]
        return [str(row[index]) for row in table.rows] if same else None

    shared = [
        index
        for index, column in enumerate(first.columns)
        if index >= keys
        and column.fixed
        and all(texts(t, index) == texts(first, index) for t in tables.values())
    ]
    own = [(h, i) for h, table in tables.items() for i in range(keys, len(table.columns)) if i not in shared]
    # A shared column stands before the runs' columns or after them, as it does in each table.
    start = min((index for _, index in own), default=len(first.columns))
    before, after = [*range(keys), *(i for i in shared if i < start)], [i for i in shared if i > start]
    columns = [first.columns[index] for index in before]
    for heading, index in own:
        column = tables[heading].columns[index]
        title = f"{column.group} {column.title}".strip()
        latex = "" if column.group else column.latex
        columns.append(replace(column, title=title, latex=latex, group=heading, group_latex=""))
    columns += [first.columns[index] for index in after]

    def row(section: Key, label: Key) -> list[Cell]:
        found = {
            heading: rows[heading][section][label]
            for heading in rows
            if label in rows[heading].get(section, ())
        }

        def common(index: int) -> Cell:
            return _merged({heading: theirs[index] for heading, theirs in found.items()})

        made = list(map(common, before))
        for heading, index in own:
            if heading in found:
                # A cell's row counts in its own run, which a reader of this table cannot know.
                made.append(replace(found[heading][index], row=None))
            else:
                made.append(cells.MISSING if index == min(i for h, i in own if h == heading) else Cell())
        return [*made, *map(common, after)]

    known: dict[Key, dict[str, Section]] = {}
    for heading, table in tables.items():
        for key, section in zip(rows[heading], table.sections, strict=True):
            known.setdefault(key, {})[heading] = section
    sections = []
    for key, alike in known.items():
        labels = dict.fromkeys(label for found in rows.values() for label in found.get(key, ()))
        named = _merged({heading: section.title for heading, section in alike.items()})
        sections.append(
            Section([row(key, label) for label in labels], named, next(iter(alike.values())).detail)
        )

    notes = _merged_notes({heading: table.notes for heading, table in tables.items()})
    if any(
        cell.tone in ("good", "bad") or cell.change is not None
        for table in tables.values()
        for cell in table.cells()
    ):
        notes.append(APART)
    return replace(first, columns=columns, sections=sections, notes=notes, facts=_facts(tables))


def _facts(tables: Mapping[str, Table]) -> list[tuple[str, str]]:
    """Merges the tables' provenance, so that what they share stands once."""
    said: dict[str, dict[str, str]] = {}
    for heading, table in tables.items():
        for label, text in table.facts:
            said.setdefault(label, {})[heading] = text
    facts = []
    for label, texts in said.items():
        common = len(texts) == len(tables) and len(set(texts.values())) == 1
        each = "; ".join(f"[{heading}] {text}" for heading, text in texts.items())
        facts.append((label, next(iter(texts.values())) if common else each))
    return facts

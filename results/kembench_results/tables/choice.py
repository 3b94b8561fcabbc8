"""Picks rows and tables by the names that a user gives."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Protocol, TypeVar

from kembench_results.analysis import Result
from kembench_results.errors import UsageError, unknown
from kembench_results.format.build_key import BuildKey
from kembench_results.render.flat import key_columns
from kembench_results.tables import Table
from kembench_results.tables.view import RunView


def rows(
    view: RunView, selectors: Sequence[str] = (), operations: Sequence[str] = (), backends: Sequence[str] = ()
) -> list[Result]:
    """Returns the rows that match. A pattern that matches nothing is an error."""
    chosen = list(view.results)
    filters = {
        "variant in this run:": [s if "/" in s else f"{s}/*" for s in selectors],
        "operation in this run:": operations,
        "back end in this run:": backends,
    }
    for index, (what, patterns) in enumerate(filters.items()):
        known = {_names(result)[index] for result in view.results}
        matched = set()
        for pattern in patterns:
            found = {name for name in known if fnmatchcase(name.lower(), pattern.lower())}
            if not found:
                raise unknown(what, pattern.removesuffix("/*"), known)
            matched |= found
        chosen = [result for result in chosen if not patterns or _names(result)[index] in matched]
    if not chosen:
        raise UsageError("no row of this run matches all of those filters")
    return chosen


def _names(result: Result) -> tuple[str, str, str]:
    return BuildKey.of(result.build).name, result.row.operation, result.build.backend


class HasName(Protocol):
    @property
    def name(self) -> str: ...


Item = TypeVar("Item", bound=HasName)


def named(
    available: Sequence[Item], name: str, prefix: str, what: str, others: Iterable[str] = ()
) -> list[Item]:
    """Returns the items of that name, with or without the suite's `prefix` and the back end."""
    for pattern in (f"{start}{name}{end}" for start in (prefix, "") for end in ("", "-*")):
        if found := [item for item in available if fnmatchcase(item.name.lower(), pattern)]:
            return found
    raise unknown(what, name, [*others, *(item.name.removeprefix(prefix) for item in available)])


def columns(tables: list[Table], patterns: Sequence[str]) -> list[Table]:
    """Keeps the columns that name the rows, and those whose title or group matches."""
    known = {name.lower() for table in tables for c in table.columns for name in (c.title, c.group) if name}
    wanted = set()
    for pattern in patterns:
        if not (found := {name for name in known if fnmatchcase(name, pattern.lower())}):
            raise unknown("column", pattern, known)
        wanted |= found

    def narrowed(table: Table) -> Table:
        chosen = [i for i, c in enumerate(table.columns) if {c.title.lower(), c.group.lower()} & wanted]
        return table.with_columns(sorted({*range(key_columns(table)), *chosen})) if chosen else table

    return list(map(narrowed, tables))

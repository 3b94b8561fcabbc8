"""Picks rows and tables by the names that a user gives."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from kembench_results.analysis import Result
from kembench_results.errors import UsageError, unknown
from kembench_results.tables import Table
from kembench_results.tables.view import RunView


def rows(
    view: RunView, selectors: Sequence[str] = (), operations: Sequence[str] = (), backends: Sequence[str] = ()
) -> list[Result]:
    """Every pattern must match something, so that a slip of the finger cannot drop rows unnoticed."""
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
    return f"{result.build.variant}/{result.build.backend}", result.row.operation, result.build.backend


def tables(available: Sequence[Table], name: str, prefix: str = "") -> list[Table]:
    """By name, with or without the suite's `prefix` and the back end; `table-1` is not `table-10`."""
    for pattern in (f"{start}{name}{end}" for start in (prefix, "") for end in ("", "-*")):
        if found := [table for table in available if fnmatchcase(table.name.lower(), pattern)]:
            return found
    raise unknown("table", name, (table.name.removeprefix(prefix) for table in available))

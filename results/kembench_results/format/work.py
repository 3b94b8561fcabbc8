"""Like for like: two figures may be ranked or divided only if they are of the same work.

A build that checks keys inside `encaps` and `decaps` does the work of another's `encaps-checked` and
`decaps-checked`. The harness, comparisons, tables and pages all ask here.
"""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")

CHECKED = {"encaps": "encaps-checked", "decaps": "decaps-checked"}
PLAIN = {checked: plain for plain, checked in CHECKED.items()}


def work(operation: str, validates_inputs: bool) -> str:
    """Returns the name of the work that a build does in one of its operations."""
    return CHECKED.get(operation, operation) if validates_inputs else operation


def by_work(rows: Mapping[str, T], validates_inputs: bool) -> dict[str, T]:
    """Renames a build's rows from their operations to their work. Of two that are alike, the first stays."""
    found: dict[str, T] = {}
    for operation, row in rows.items():
        found.setdefault(work(operation, validates_inputs), row)
    return found

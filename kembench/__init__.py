"""Build, check, time and compare key encapsulation mechanisms.

>>> import kembench
>>> run = kembench.run("ml-kem-768", effort="quick")
>>> kembench.table(run)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kembench.notebook import (
        check,
        compare,
        figure,
        load,
        profile,
        results,
        run,
        runs,
        samples,
        table,
        tables,
    )
    from kembench_results.errors import KembenchError
    from kembench_results.format.model import Run
    from kembench_results.tables import Table

__all__ = [
    "KembenchError",
    "Run",
    "Table",
    "check",
    "compare",
    "figure",
    "load",
    "profile",
    "results",
    "run",
    "runs",
    "samples",
    "table",
    "tables",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "KembenchError": "kembench_results.errors",
    "Run": "kembench_results.format.model",
    "Table": "kembench_results.tables",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'kembench' has no attribute {name!r}")
    found = getattr(import_module(_HOMES.get(name, "kembench.notebook")), name)
    if name == "Run":
        found.model_rebuild()  # Until it is built, `help` shows none of its fields.
    return found


def __dir__() -> list[str]:
    return __all__

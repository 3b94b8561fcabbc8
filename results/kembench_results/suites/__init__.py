"""Suites: what to measure, which tables to draw and which published claims to test."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kembench_results.suites import charts, claims, grids, reading, values, verdicts
    from kembench_results.suites.claims import judge
    from kembench_results.suites.grids import published_tables
    from kembench_results.suites.reading import settings
    from kembench_results.suites.suite import Suite, for_run, load, names, of_run, parse
    from kembench_results.suites.verdicts import TONES

__all__ = [
    "TONES",
    "Suite",
    "charts",
    "claims",
    "for_run",
    "grids",
    "judge",
    "load",
    "names",
    "of_run",
    "parse",
    "published_tables",
    "reading",
    "settings",
    "values",
    "verdicts",
]

# Imported on first use, since most tables are drawn without a suite.
_HOMES = {
    **dict.fromkeys(("Suite", "for_run", "load", "names", "of_run", "parse"), "suite"),
    "TONES": "verdicts",
    "judge": "claims",
    "published_tables": "grids",
    "settings": "reading",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

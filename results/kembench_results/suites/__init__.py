"""Suites: what to measure, which tables to draw and which published claims to test."""

from kembench_results.suites.claims import judge
from kembench_results.suites.grids import published_tables
from kembench_results.suites.reading import settings
from kembench_results.suites.suite import Suite, for_run, load, names, of_run, parse
from kembench_results.suites.verdicts import TONES

__all__ = [
    "TONES",
    "Suite",
    "for_run",
    "judge",
    "load",
    "names",
    "of_run",
    "parse",
    "published_tables",
    "settings",
]

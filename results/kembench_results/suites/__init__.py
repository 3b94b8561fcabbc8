"""Suites: what to measure, which tables to draw and which published claims to test."""

from kembench_results.suites.charts import figures
from kembench_results.suites.claims import judge
from kembench_results.suites.layout import published_tables, tables
from kembench_results.suites.reading import settings
from kembench_results.suites.suite import Suite, for_run, load, names, of_run, parse
from kembench_results.suites.verdicts import TONES, cases_table, claims_table

__all__ = [
    "TONES",
    "Suite",
    "cases_table",
    "claims_table",
    "figures",
    "for_run",
    "judge",
    "load",
    "names",
    "of_run",
    "parse",
    "published_tables",
    "settings",
    "tables",
]

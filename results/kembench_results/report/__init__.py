"""Reports: every table, figure and export of a run, with or without a suite."""

from kembench_results.report.report import Report, check_choices
from kembench_results.report.selection import Analysed

__all__ = ["Analysed", "Report", "check_choices"]

"""Reports: every table, figure and export of a run, with or without a suite."""

from kembench_results.report.report import Analysed, Report, check_choices

__all__ = ["Analysed", "Report", "check_choices"]

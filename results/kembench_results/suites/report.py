from kembench_results.report import Analysed, Report, check_choices

__all__ = ["Analysed", "Report", "check_choices"]

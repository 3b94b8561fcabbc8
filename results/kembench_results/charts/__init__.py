"""Charts as plain data, from which a page, pgfplots and Matplotlib all draw."""

from kembench_results.charts.model import Figure, Kind, Point, Series

__all__ = ["Figure", "Kind", "Point", "Series"]

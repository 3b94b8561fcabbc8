"""The table model, and the tables that any run can give."""

from kembench_results.tables.model import Cell, Column, Section, Table

__all__ = ["Cell", "Column", "Section", "Table"]

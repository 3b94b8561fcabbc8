"""The table model, and the tables that any run can give."""

from kembench_results.render.table_data import Cell, Column, Section, Tone
from kembench_results.tables.model import Table

__all__ = ["Cell", "Column", "Section", "Table", "Tone"]

"""Tables as JSON: what a reader sees, with the numbers behind it."""

import json
from typing import Any

from kembench_results.render.flat import plain
from kembench_results.render.table_data import Cell, TableData


def dumps(document: Any) -> str:
    return json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def as_data(table: TableData) -> dict[str, Any]:
    return {
        "name": table.name,
        "title": table.title,
        "columns": [
            {"title": c.title, "group": c.group, "unit": c.unit, "numeric": c.numeric} for c in table.columns
        ],
        "sections": [
            {
                "title": _cell(section.title),
                "detail": section.detail,
                "rows": [[_cell(cell) for cell in row] for row in section.rows],
            }
            for section in table.sections
        ],
        "notes": table.remarks,
        "provenance": dict(table.facts),
    }


def _cell(cell: Cell) -> dict[str, Any]:
    numbers = {"value": plain(cell.value), "change": plain(cell.change)}
    words = {"mark": cell.mark, "notes": list(cell.notes) or None, "link": cell.link or None}
    return {"text": str(cell)} | {key: value for key, value in (numbers | words).items() if value is not None}

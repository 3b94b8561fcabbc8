"""Charts as plain Plotly data, which a page can theme and `files` can save."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    plot: dict[str, Any]  # `data` and `layout`, with no colours for the background or the text.
    notes: Sequence[str] = ()
    facts: Sequence[tuple[str, str]] = ()

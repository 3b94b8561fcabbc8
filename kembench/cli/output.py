"""How commands print: data on standard output, and everything else on standard error."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kembench_results.render.table_data import TableData


def note(text: str) -> None:
    # In a log of both streams, the last word should stay last.
    sys.stdout.flush()
    print(text, file=sys.stderr)


def emit(texts: Iterable[str | bytes], out: Path | None = None, inputs: Iterable[Path] = ()) -> None:
    """UTF-8 with the format's own line ends, whatever the locale."""
    data = (text.encode() if isinstance(text, str) else text for text in texts)
    if out is None:
        sys.stdout.buffer.writelines(data)
        sys.stdout.buffer.flush()
        return
    from kembench_results.owned import output_file

    with output_file(out, inputs) as file:
        file.writelines(data)


def show(tables: Sequence["TableData"], format: str = "text") -> None:
    from kembench_results.render import render, terminal

    if format == "text":
        terminal.show(tables)
    else:
        sys.stdout.write(render(tables, format))


def print_columns(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """One line a row however narrow the terminal, so that grep and cut work."""
    lines = [header, *([field(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip())


def field(value: object) -> str:
    from kembench_results.format.model import printable

    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "-" if value in (None, "") else printable(str(value))

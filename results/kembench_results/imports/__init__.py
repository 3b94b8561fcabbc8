"""Reads run files and other tools' output. An import keeps the tool's figures and adds none."""

import gzip
import io
import re
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import webencodings
from pydantic import ValidationError

from kembench_results import textfile
from kembench_results.errors import KembenchError, UsageError, unknown
from kembench_results.format import runfile
from kembench_results.format.runfile import RunFile
from kembench_results.imports import liboqs, pq_crystals, supercop
from kembench_results.imports.common import BadLine, Given, Lines

_READERS = {"supercop": supercop, "liboqs": liboqs, "pq-crystals": pq_crystals}
TOOLS = ("kembench", *_READERS)

# A whole SUPERCOP run is large, but it is read a line at a time and most lines are not about KEMs.
MAX_TEXT = 2 << 30
MAX_LINE = 1 << 20
MAX_WARNINGS = 20
RUN_KEY = re.compile(r'"format"\s*:\s*[0-9]|"(created|builds|rows)"\s*:')
COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


def read(
    path: Path,
    tool: str | None = None,
    cpu: str = "",
    variant: str = "",
    warn: Callable[[str], None] = warnings.warn,
) -> list[RunFile]:
    """The runs in a file, gzipped or not. `cpu` and `variant` say what a log leaves out."""
    if tool is not None and tool.lower() not in TOOLS:
        raise unknown("tool", tool, TOOLS)
    tool = tool.lower() if tool else _recognise(path)
    if variant and tool != "pq-crystals":
        raise UsageError(f"{path} names its own variants; --variant is for pq-crystals logs")
    if tool == "kembench":
        return [runfile.read(path)]
    left_out: dict[str, list[int]] = defaultdict(list)
    given = Given(cpu, variant, lambda number, cause: left_out[cause].append(number))
    try:
        with _lines(path) as lines:
            runs = _READERS[tool].read(lines, given)
    except ValidationError as error:
        raise textfile.explain(error, str(path)) from None
    causes = [f"left out {_named(numbers)}: {cause}" for cause, numbers in left_out.items()]
    if not runs:
        raise KembenchError("; ".join([f"{path}: no KEM results from {tool} in it", *causes[:MAX_WARNINGS]]))
    for cause in causes[:MAX_WARNINGS]:
        warn(f"{path}: {cause}")
    if rest := causes[MAX_WARNINGS:]:
        warn(f"{path}: left out further lines, for {len(rest)} more causes")
    # Whatever is stored must open again, within the limits of a run file.
    return [runfile.parse(runfile.pack(run).data, str(path)) for run in runs]


def _named(numbers: list[int]) -> str:
    numbers = sorted(numbers)
    if len(numbers) > 8:
        return f"{len(numbers):,} lines from {numbers[0]} to {numbers[-1]}"
    return f"{'lines' if len(numbers) > 1 else 'line'} {', '.join(map(str, numbers))}"


def _recognise(path: Path) -> str:
    first = ""
    with _lines(path) as lines:
        for _, line in lines:
            first = first or line[0]
            # The reader of run files says what to do with an archive.
            if (first == "{" and RUN_KEY.search(line)) or line.startswith(runfile.ZIP_MAGIC.decode()):
                return "kembench"
            for tool, reader in _READERS.items():
                if reader.SIGNATURE.match(line):
                    return tool
    if not first:
        raise KembenchError(f"{path}: the file is empty")
    raise KembenchError(
        f"{path}: {'this JSON is ' if first == '{' else ''}neither a run file, nor a SUPERCOP data file, "
        "nor the output of liboqs speed_kem or pq-crystals test_speed; those are the formats that are read"
    )


@contextmanager
def _lines(path: Path) -> Iterator[Lines]:
    try:
        with path.open("rb") as file:
            packed = file.peek(2).startswith(runfile.GZIP_MAGIC)
            yield _numbered(gzip.GzipFile(fileobj=file) if packed else file)
    except BadLine as fault:
        raise KembenchError(f"{path}, line {fault.number}: {fault.cause}") from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise KembenchError(f"{path}: damaged gzip data: {error}") from None
    except OSError as error:
        raise KembenchError(f"{path}: {error.strerror}") from None


def _numbered(stream: io.BufferedIOBase) -> Lines:
    """The lines that are not blank, trimmed. Joined files may have a byte-order mark on any of them."""
    # Compilers' messages in a log may be in any encoding.
    pieces, _ = webencodings.iter_decode(iter(lambda: stream.read(MAX_LINE), b""), "utf-8", "replace")
    ends = io.IncrementalNewlineDecoder(None, translate=True)
    number, total, rest = 0, 0, ""
    for piece in chain(pieces, ["\n"]):
        *lines, rest = (rest + ends.decode(piece)).split("\n")
        for line in [*lines, rest] if len(rest) > MAX_LINE else lines:
            number, total = number + 1, total + len(line) + 1
            if trimmed := COLOUR.sub("", line).lstrip("\ufeff").strip():
                yield number, trimmed
            if len(line) > MAX_LINE:
                raise BadLine(number, f"longer than the limit of {MAX_LINE:,} characters")
            if total > MAX_TEXT:
                raise BadLine(number, f"the file is larger than the limit of {MAX_TEXT >> 30} GiB")

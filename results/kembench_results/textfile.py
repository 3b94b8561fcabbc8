"""Reads the text files that people write or save, whatever their editor did to them."""

import tomllib
from pathlib import Path
from typing import Any

import webencodings
from pydantic import ValidationError

from kembench_results.errors import KembenchError

MAX_TOML_BYTES = 1 << 20


def decode(data: bytes, source: str) -> str:
    """UTF-8 or marked UTF-16, without its byte-order mark and with plain line feeds."""
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise KembenchError(f"{source}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise KembenchError(f"{path}: {error.strerror}") from None
    if len(data) > limit:
        raise KembenchError(f"{path}: larger than the limit of {limit:,} bytes")
    return decode(data, str(path))


def parse_toml(text: str, source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise KembenchError(f"{source}: {error}") from None
    except RecursionError:
        raise KembenchError(f"{source}: nested too deeply") from None


def explain(error: ValidationError, source: str, text: str = "") -> KembenchError:
    """The first fault in a validated document, with its line if `text` shows it."""
    fault = error.errors(include_input=False)[0]
    place = ".".join(map(str, fault["loc"]))
    cause = (
        "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
    )
    line = _line_of([part for part in fault["loc"] if isinstance(part, str)], text)
    where = f"{source}, line {line}" if line else source
    return KembenchError(f"{where}: {place}: {cause}" if place else f"{where}: {cause}")


def _line_of(keys: list[str], text: str) -> int:
    """Follows the keys down the file, each at or below the one before. 0 if none is there."""
    lines = [line.split("#")[0] for line in text.split("\n")]
    found = 0
    for key in keys:
        start = max(found - 1, 0)
        for number, line in enumerate(lines[start:], start + 1):
            named = line.rpartition("=")[0] if "=" in line else line if line.lstrip().startswith("[") else ""
            if key in named:
                found = number
                break
    return found

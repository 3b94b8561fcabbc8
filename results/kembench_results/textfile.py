"""Reads the text files that people write or save, whatever their editor did to them."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

import webencodings
from pydantic import ValidationError

from kembench_results.errors import KembenchError

MAX_TOML_BYTES = 1 << 20
MAX_DEPTH = 32

# Strings and comments. The closing quote is optional, or an unclosed string would be scanned many times.
_QUOTED = re.compile(
    r'"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?'
    r"|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*",
    re.DOTALL,
)
_DEPTHS = {"[": 1, "{": 1, "]": -1, "}": -1}


class TooDeep(KembenchError):
    """A document is nested beyond the limit."""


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


def limit_nesting(text: str, source: str) -> None:
    """For TOML and JSON, before a parser sees them: its cost can grow with the square of a key's parts."""
    bare = _QUOTED.sub(lambda quoted: "\n" * quoted[0].count("\n"), text)
    depth = parts = 0
    for mark in re.finditer(r"[][{}.,=:\n]", bare):
        depth = max(0, depth + _DEPTHS.get(mark[0], 0))
        parts = parts + 1 if mark[0] == "." else 0
        if depth > MAX_DEPTH or parts >= MAX_DEPTH:
            raise too_deep(source, bare.count("\n", 0, mark.start()) + 1)


def too_deep(source: str, line: int) -> TooDeep:
    return TooDeep(f"{source}, line {line}: nested too deeply; the limit is {MAX_DEPTH} levels")


def parse_toml(text: str, source: str) -> dict[str, Any]:
    limit_nesting(text, source)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise KembenchError(f"{source}: {error}{_pasted(text, str(error))}") from None


def _pasted(text: str, fault: str) -> str:
    """Names the character at the fault if it only looks right, as a curly quote or a no-break space does."""
    if place := re.search(r"line (\d+), column (\d+)", fault):
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not found.isascii():
            return f"; there is a {unicodedata.name(found, 'special character').lower()} there"
    return ""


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

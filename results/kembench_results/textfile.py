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
    """Decodes UTF-8 or marked UTF-16, drops the byte-order mark and makes line ends plain."""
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
    """Refuses TOML or JSON that is nested too deeply: a parser's cost can grow with the depth's square."""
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
        raise KembenchError(f"{source}: {error}{_odd_character(text, str(error))}") from None


def _odd_character(text: str, fault: str) -> str:
    """Names the character at a fault if it only looks like ASCII, as in text pasted from a paper."""
    place = re.search(r"\(at line (\d+), column (\d+)\)", fault)
    character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if character.isascii():
        return ""
    return f"; retype the {unicodedata.name(character, 'character').lower()} (U+{ord(character):04X}) there"


def explain(error: ValidationError, source: str) -> KembenchError:
    """Returns the first fault of a validated document, with the keys that lead to it."""
    fault = error.errors(include_input=False)[0]
    place = ".".join(map(str, fault["loc"]))
    cause = (
        "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
    )
    return KembenchError(f"{source}: {place}: {cause}" if place else f"{source}: {cause}")

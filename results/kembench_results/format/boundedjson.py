"""Parses untrusted JSON that is mostly long lists of integers, in bounded memory.

A plain parser spends 36 bytes on every number and 64 on every `[]` before anything can be checked.
So one pass over the tokens enforces the limits and lifts each list of integers into a NumPy array,
and only the small rest goes to the parser.
"""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

MAX_DEPTH = 16
MAX_KEY_BYTES = 4000

# The closing quote is optional, or each quote inside an unclosed string would scan to the end again.
_TOKEN = re.compile(
    rb"""(?P<string>"[^"\\]*+(?:\\.[^"\\]*+)*+"?)(?P<key>\s*+:)?
       | (?P<integers>\[\s*+[-0-9][-0-9,\s]*+\])
       | (?P<open>[\[{]) | (?P<close>[\]}])
       | (?P<special>NaN|-?Infinity|\x00)
       | [^\s\[\]{},:"\x00]++""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Bounds:
    integers: int
    list_length: int
    other_values: int
    other_bytes: int
    keys: int


class BadJson(ValueError):
    """Not JSON, or beyond a bound."""


def load(pieces: Iterable[bytes], bounds: Bounds) -> Any:
    """The document, with its lists of integers as arrays. The whole text is never in memory."""
    scanner = _Scanner(bounds)
    text = bytearray()
    for number, piece in enumerate(pieces):
        if not number and piece.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise BadJson("UTF-16 text; save it as UTF-8")
        text += piece if number else piece.removeprefix(codecs.BOM_UTF8)
        # Only a string can reach across a closing bracket.
        del text[: scanner.scan(text, max(text.rfind(b"]"), text.rfind(b"}")) + 1, final=False)]
        if len(text) > bounds.other_bytes + bounds.list_length * len(f"{2**63},"):
            raise BadJson(f"more than {bounds.other_bytes >> 20} MiB that is not samples")
    scanner.scan(text, len(text), final=True)
    del text
    try:
        return scanner.put_back(from_json(scanner.rest, allow_inf_nan=False, cache_strings="keys"))
    except ValueError as error:
        raise BadJson(f"not JSON: {str(error).partition(' column ')[0]}") from None


class _Scanner:
    def __init__(self, bounds: Bounds) -> None:
        self.rest = bytearray()
        self._bounds = bounds
        self._arrays: list[NDArray[np.int64]] = []
        self._open: list[set[str]] = []
        self._integers = self._values = self._lines = 0

    def scan(self, text: bytearray, end: int, final: bool) -> int:
        """Takes in the text up to `end`, or up to a string that goes on past it. Returns how far."""
        copied = 0
        for token in _TOKEN.finditer(text, 0, end):
            if token.lastgroup == "string" and token.end() == end and not final:
                end = token.start()
                break
            try:
                self._note(token)
                if token.lastgroup == "integers":
                    self._keep(text, copied, token.start())
                    self._lift(text, *token.span())
                    copied = token.end()
            except BadJson as error:
                line = self._lines + text.count(b"\n", 0, token.start()) + 1
                raise BadJson(f"{error} (line {line})") from None
        self._keep(text, copied, end)
        self._lines += text.count(b"\n", 0, end)
        return end

    def _note(self, token: re.Match[bytes]) -> None:
        kind = token.lastgroup
        self._values += 1
        if self._values > self._bounds.other_values:
            raise BadJson(f"more than {self._bounds.other_values:,} values that are not samples")
        if kind == "key" and self._open:
            self._note_key(token, self._open[-1])
        elif kind == "open":
            self._open.append(set())
            if len(self._open) > MAX_DEPTH:
                raise BadJson(f"nested deeper than {MAX_DEPTH} levels")
        elif kind == "close" and self._open:
            self._open.pop()
        elif kind == "special":
            raise BadJson("a NUL byte" if token[0] == b"\0" else f"{token[0].decode()} is not a number")

    def _note_key(self, token: re.Match[bytes], seen: set[str]) -> None:
        """Readers disagree on which of two equal keys counts."""
        if token.end("string") - token.start() > MAX_KEY_BYTES:
            raise BadJson(f"a key longer than {MAX_KEY_BYTES:,} bytes")
        key = _parse(token["string"])
        if key in seen:
            raise BadJson(f"the key {key[:200]!r} appears twice")
        if len(seen) >= self._bounds.keys:
            raise BadJson(f"an object with more than {self._bounds.keys:,} keys")
        seen.add(key)

    def _keep(self, text: bytearray, start: int, end: int) -> None:
        if len(self.rest) + end - start > self._bounds.other_bytes:
            raise BadJson(f"more than {self._bounds.other_bytes >> 20} MiB that is not samples")
        self.rest += memoryview(text)[start:end]

    def _lift(self, text: bytearray, start: int, end: int) -> None:
        """Leaves `[index]` in the list's place, and its line feeds, so that errors name the right line."""
        length = text.count(b",", start, end) + 1
        self._integers += length
        if length > self._bounds.list_length:
            raise BadJson(f"a list of more than {self._bounds.list_length:,} numbers")
        if self._integers > self._bounds.integers:
            raise BadJson(f"more than {self._bounds.integers:,} samples and probe readings")
        try:
            array = np.array(_parse(text[start:end]), dtype=np.int64)
        except OverflowError:
            raise BadJson("a number that does not fit in 63 bits") from None
        self.rest += b"[%d%s]" % (len(self._arrays), b"\n" * text.count(b"\n", start, end))
        self._arrays.append(array)

    def put_back(self, value: Any) -> Any:
        if isinstance(value, list):
            if len(value) == 1 and type(value[0]) is int:
                return self._arrays[value[0]]
            value[:] = map(self.put_back, value)
        elif isinstance(value, dict):
            for key, item in value.items():
                value[key] = self.put_back(item)
        return value


def _parse(piece: bytes | bytearray) -> Any:
    try:
        return from_json(piece, cache_strings=False)
    except ValueError as error:
        raise BadJson(f"not JSON: {str(error).partition(' at line ')[0]}") from None

"""Parses untrusted JSON that is mostly long lists of integers, in bounded memory.

A plain parser spends 36 bytes on every number and 64 on every `[]` before anything can be checked.
So one pass over the tokens enforces the limits and lifts each list of integers into a NumPy array,
and only the small rest goes to the parser.
"""

import codecs
import re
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


class Lifted:
    """A document whose lists of integers have been set aside. It keeps no reference to the text."""

    def __init__(self, text: bytes | bytearray, bounds: Bounds) -> None:
        if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise BadJson("UTF-16 text; save it as UTF-8")
        self._bounds = bounds
        self._arrays: list[NDArray[np.int64]] = []
        self._integers = 0
        self._rest = bytearray()
        self._scan(text)

    def parse(self) -> Any:
        """The document, with the lists of integers as arrays."""
        rest, self._rest = self._rest, bytearray()
        try:
            return self._put_back(from_json(rest, allow_inf_nan=False, cache_strings="keys"))
        except ValueError as error:
            raise BadJson(f"not JSON: {str(error).partition(' column ')[0]}") from None

    def _scan(self, text: bytes | bytearray) -> None:
        bounds = self._bounds
        copied = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
        open_keys: list[set[str]] = []
        for count, token in enumerate(_TOKEN.finditer(text, copied)):
            kind = token.lastgroup
            try:
                if count >= bounds.other_values:
                    raise BadJson(f"more than {bounds.other_values:,} values that are not samples")
                if kind == "key" and open_keys:
                    self._note_key(token, open_keys[-1])
                elif kind == "integers":
                    self._keep(text, copied, token.start())
                    self._lift(text, *token.span())
                    copied = token.end()
                elif kind == "open":
                    open_keys.append(set())
                    if len(open_keys) > MAX_DEPTH:
                        raise BadJson(f"nested deeper than {MAX_DEPTH} levels")
                elif kind == "close" and open_keys:
                    open_keys.pop()
                elif kind == "special":
                    raise BadJson(
                        "a NUL byte" if token[0] == b"\0" else f"{token[0].decode()} is not a number"
                    )
            except BadJson as error:
                line = text.count(b"\n", 0, token.start()) + 1
                raise BadJson(f"{error} (line {line})") from None
        self._keep(text, copied, len(text))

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

    def _keep(self, text: bytes | bytearray, start: int, end: int) -> None:
        if len(self._rest) + end - start > self._bounds.other_bytes:
            raise BadJson(f"more than {self._bounds.other_bytes >> 20} MiB that is not samples")
        self._rest += memoryview(text)[start:end]

    def _lift(self, text: bytes | bytearray, start: int, end: int) -> None:
        """Leaves `[index]` in the list's place, and its line feeds, so that errors name the right line."""
        length = text.count(b",", start, end) + 1
        self._integers += length
        if length > self._bounds.list_length:
            raise BadJson(f"a list of more than {self._bounds.list_length:,} numbers")
        if self._integers > self._bounds.integers:
            raise BadJson(f"more than {self._bounds.integers:,} samples and probe readings")
        if end - start > self._bounds.other_bytes:
            raise BadJson(f"a list longer than {self._bounds.other_bytes >> 20} MiB")
        try:
            array = np.array(_parse(text[start:end]), dtype=np.int64)
        except OverflowError:
            raise BadJson("a number that does not fit in 63 bits") from None
        self._rest += b"[%d%s]" % (len(self._arrays), b"\n" * text.count(b"\n", start, end))
        self._arrays.append(array)

    def _put_back(self, value: Any) -> Any:
        if isinstance(value, list):
            if len(value) == 1 and type(value[0]) is int:
                return self._arrays[value[0]]
            value[:] = map(self._put_back, value)
        elif isinstance(value, dict):
            for key, item in value.items():
                value[key] = self._put_back(item)
        return value


def _parse(piece: bytes | bytearray) -> Any:
    try:
        return from_json(piece, cache_strings=False)
    except ValueError as error:
        raise BadJson(f"not JSON: {str(error).partition(' at line ')[0]}") from None

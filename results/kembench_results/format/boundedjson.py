"""Parses JSON that is mostly long lists of integers, and holds it to limits."""

import json
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import webencodings
from pydantic_core import from_json

from kembench_results.format.model import Integers

MAX_DEPTH = 16
MAX_KEY = 4000
# A member that is a long list of whole numbers. No quote inside or before a string can follow a letter.
_SAMPLES = re.compile(r'"(?<=\w")[ \t\r\n]*:[ \t\r\n]*(\[[0-9, \t\r\n]{64,}+\])')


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
    """Returns the document. A member that is a list of integers becomes an array as soon as it is read."""
    import numpy as np

    arrays: deque[Integers] = deque()

    def set_aside(member: re.Match[str]) -> str:
        """Leaves NaN in the list's place, which JSON does not allow and so cannot mean anything else."""
        _within(member[1].count(",") + 1, bounds.list_length, "numbers in a list")
        try:
            numbers = from_json(member[1])
        except ValueError:
            return member[0]  # The parser will say where the fault is.
        arrays.append(np.array(numbers, dtype=np.int64))
        return '":NaN' + "\n" * member[0].count("\n")

    def put_back(name: str) -> Integers:
        if name != "NaN" or not arrays:
            raise BadJson(f"{name} is not a number")
        return arrays.popleft()

    try:
        text = "".join([_SAMPLES.sub(set_aside, part) for part in _parts(pieces, bounds)])
        document = json.loads(
            text, object_pairs_hook=lambda pairs: _object(pairs, bounds), parse_constant=put_back
        )
    except BadJson:
        raise
    except RecursionError:
        raise BadJson(f"nested deeper than {MAX_DEPTH} levels") from None
    except UnicodeError:
        raise BadJson("not UTF-8 text") from None
    except OverflowError:
        raise BadJson("a number that does not fit in 63 bits") from None
    except ValueError as error:
        raise BadJson(f"not JSON: {str(error).partition(' column ')[0].partition(';')[0]}") from None
    _count(document, bounds, Counter())
    return document


def _parts(pieces: Iterable[bytes], bounds: Bounds) -> Iterator[str]:
    """Yields the text in parts that split no list of numbers. It refuses early what is beyond the bounds."""
    kept: list[str] = []
    others = commas = 0
    for piece in webencodings.iter_decode(pieces, "utf-8", errors="strict")[0]:
        others += len(piece.encode().translate(None, b"0123456789-, \t\n"))
        commas += piece.count(",")
        _within(others, bounds.other_bytes, "bytes that are not samples")
        _within(commas - bounds.other_bytes, bounds.integers, "samples and probe readings")
        if not piece.isascii():
            # Unescaped, one emoji makes Python hold the whole text at four bytes a character.
            piece = re.sub(r"(?<=[^\\])[^\x00-\x7f]+", lambda wide: json.dumps(wide[0])[1:-1], piece)
        head, bracket, rest = piece.rpartition("]")
        if bracket:
            yield "".join([*kept, head, bracket])
            kept.clear()
        kept.append(rest)
    yield "".join(kept)


def _object(pairs: list[tuple[str, Any]], bounds: Bounds) -> dict[str, Any]:
    import numpy as np

    _within(len(pairs), bounds.keys, "keys in an object")
    members = {}
    for key, value in pairs:
        _within(len(key), MAX_KEY, "characters in a key")
        if key in members:  # Readers disagree on which of the two counts.
            raise BadJson(f"the key {key[:200]!r} appears twice")
        whole = isinstance(value, list) and set(map(type, value)) == {int}
        members[key] = np.array(value, dtype=np.int64) if whole else value
    return members


def _count(value: Any, bounds: Bounds, used: Counter[str], depth: int = 1) -> None:
    import numpy as np

    used["values"] += 1
    _within(used["values"], bounds.other_values, "values that are not samples")
    if isinstance(value, np.ndarray):
        used["integers"] += len(value)
        _within(len(value), bounds.list_length, "numbers in a list")
        _within(used["integers"], bounds.integers, "samples and probe readings")
    elif isinstance(value, str):
        used["text"] += len(value)
        _within(used["text"], bounds.other_bytes, "bytes that are not samples")
    elif isinstance(value, list | dict):
        if depth > MAX_DEPTH:
            raise BadJson(f"nested deeper than {MAX_DEPTH} levels")
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _count(item, bounds, used, depth + 1)


def _within(number: int, most: int, what: str) -> None:
    if number > most:
        raise BadJson(f"more than {most:,} {what}")

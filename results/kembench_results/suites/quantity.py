"""The little language of a cell's `operation`: `2 * decaps - encaps`, `matrix / 9`, `max(a, other/ref:b)`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

MAX_DEPTH = 4
MAX_TERMS = 100
MAX_FACTOR = 1_000_000

_TOKEN = re.compile(r"[^\s+*(),]+|\S")
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
# A slash also stands between a variant and its back end.
_DIVISION = re.compile(rf"/\s*(?={_NUMBER}(?:[\s+*(),/]|$))")
_NAME = re.compile(r"[^\s+*(),:/?]+")


@dataclass(frozen=True)
class Term:
    """An operation, size or fact of one build. No back end means the one that is being shown."""

    variant: str
    backend: str
    name: str
    factor: float = 1


@dataclass(frozen=True)
class Choice:
    function: Literal["min", "max"]
    options: tuple["Quantity", ...]
    factor: float = 1


Quantity = tuple[Term | Choice, ...]  # A sum.


def terms(quantity: Quantity) -> Iterator[Term]:
    for part in quantity:
        if isinstance(part, Term):
            yield part
        else:
            for option in part.options:
                yield from terms(option)


def _times(quantity: Quantity, factor: float) -> Quantity:
    return tuple(replace(part, factor=part.factor * factor) for part in quantity)


def parse(text: str, subject: str) -> Quantity:
    """Parses a sum, or raises ValueError. Terms that name no `VARIANT[/BACKEND]` take `subject`."""
    words = _TOKEN.findall(_DIVISION.sub(" / ", text.lower()))
    tokens = [*(token for word in words for token in _counted_out(word)), ""]

    def take(*wanted: str) -> str:
        return tokens.pop(0) if tokens[0] in wanted else ""

    def total(depth: int) -> Quantity:
        parts = part(depth)
        while sign := take("+", "-", "\N{MINUS SIGN}"):
            parts += _times(part(depth), 1 if sign == "+" else -1)
        if sum(1 for _ in terms(parts)) > MAX_TERMS:
            raise ValueError(f"{text!r} has more than {MAX_TERMS} terms")
        return parts

    def part(depth: int) -> Quantity:
        factor = 1.0
        if tokens[1:2] == ["*"] and re.fullmatch(_NUMBER, tokens[0]):
            factor = float(tokens[0])
            del tokens[:2]
        parts = operand(depth)
        while take("/"):
            if not re.fullmatch(_NUMBER, tokens[0]) or not float(tokens[0]):
                raise ValueError(f"{text!r} may divide only by a number above 0")
            factor /= float(tokens.pop(0))
        if not 1 / MAX_FACTOR <= factor <= MAX_FACTOR:
            raise ValueError(f"a factor in {text!r} is not between 1/{MAX_FACTOR:,} and {MAX_FACTOR:,}")
        return _times(parts, factor)

    def operand(depth: int) -> Quantity:
        function = take("min", "max") if tokens[1:2] == ["("] else ""
        if not take("("):
            return (_term(tokens.pop(0) if len(tokens) > 1 else "", subject, text),)
        if depth == MAX_DEPTH:
            raise ValueError(f"{text!r} is nested more than {MAX_DEPTH} deep")
        options = [total(depth + 1)]
        while function and take(","):
            options.append(total(depth + 1))
        if not take(")"):
            raise ValueError(f"{text!r} lacks a closing bracket")
        return (Choice("min" if function == "min" else "max", tuple(options)),) if function else options[0]

    quantity = total(0)
    if tokens[0]:
        raise ValueError(
            f"unexpected {tokens[0]!r} in {text!r}; write `encaps + decaps` or `decaps - encaps`"
        )
    return quantity


def _counted_out(token: str) -> list[str]:
    """Expands `round-1..3` to `round-1, round-2, round-3`."""
    found = re.fullmatch(r"(.*?)([0-9]{1,2})\.\.([0-9]{1,2})(.*)", token)
    if not found:
        return [token]
    numbers = range(int(found[2]), int(found[3]) + 1)
    return [part for number in numbers for part in (",", f"{found[1]}{number}{found[4]}")][1:]


def _term(token: str, subject: str, text: str) -> Term:
    own, _, name = token.rpartition(":")
    if name == "-" or not _NAME.fullmatch(name):
        raise ValueError(
            f"expected the name of an operation in {text!r}" if text else "no operation is given"
        )
    variant, _, backend = (own or subject.strip().lower()).partition("/")
    if not variant:
        raise ValueError(f"no variant is given for {name!r}")
    if re.search("[*?]", variant + backend):
        raise ValueError(f"{variant!r} has a wildcard; list the variants with `each`")
    return Term(variant, backend, name)

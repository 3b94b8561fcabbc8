"""An operation that a manifest declares: a header, some variables and the call to time."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, StringConstraints

from kembench_harness.catalog.origin import OneOrMore
from kembench_results.format.model import Line, Record

MAX_OPERATIONS = 100
# The worker makes these from the KEM's own functions.
RESERVED = re.compile(r"keygen|encaps|decaps|all|(ke|uake|ake|tls)(-.*)?")
OPENING, CLOSING = "([{", ")]}"


class Variable(NamedTuple):
    name: str
    has_value: bool


def _split(text: str, separator: str) -> list[str]:
    """Splits outside brackets and strings."""
    parts, depth = [""], 0
    for token in re.findall(r'"(?:\\.|[^"\\])*"|.', text):
        depth += (token in OPENING) - (token in CLOSING)
        if token == separator and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


def declarations(variables: tuple[str, ...]) -> dict[str, list[Variable]]:
    """Returns each C declaration, such as `poly a, b`, with the variables that it declares."""
    found: dict[str, list[Variable]] = {}
    for declaration in (part for text in variables for part in _split(text, ";")):
        found[declaration] = []
        for declarator in _split(declaration, ","):
            left, equals, _ = declarator.partition("=")
            if not (named := re.search(r"([A-Za-z_]\w*)\s*$", left.partition("[")[0])):
                raise ValueError(f"cannot find the variable's name in `{declarator}`")
            if not equals and re.search(r"\*|\bconst\b", left.partition("[")[0]):
                raise ValueError(
                    f"`{declarator}` cannot be filled with random bytes: give it a value, or make it an array"
                )
            found[declaration].append(Variable(named[1], bool(equals)))
    return found


def _declared(variables: tuple[str, ...]) -> tuple[str, ...]:
    declarations(variables)
    return variables


def _free(name: str) -> str:
    if RESERVED.fullmatch(name):
        raise ValueError(f"{name} is one of kembench's own operations; choose another name")
    return name


OperationName = Annotated[
    str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9._+-]{0,59}$"), AfterValidator(_free)
]


class Operation(Record):
    header: OneOrMore = ()
    variables: Annotated[OneOrMore, AfterValidator(_declared)] = ()
    call: Annotated[Line, StringConstraints(min_length=1)]
    # Runs before each sample, untimed, once the variables are filled.
    prepare: Line = ""

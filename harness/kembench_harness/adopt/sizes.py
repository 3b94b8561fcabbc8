"""Finds the macros that give a KEM's sizes, among those that the compiler sees."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.catalog.foreign.rsp_files import bare

UNIT = r"_?(?:BYTES|BYTELEN|SIZE|LEN|LENGTH)"
ROLES = {
    "pk": rf"(?:PUBLIC_?KEY|PUB_?KEY|[PE]K){UNIT}|length_public_key|pk",
    "sk": rf"(?:SECRET_?KEY|PRIV(?:ATE)?_?KEY|[SD]K){UNIT}|length_secret_key|sk",
    "ct": rf"(?:CIPHER_?TEXT|CT){UNIT}|length_ciphertext|ctx?",
    "ss": rf"(?:SHARED_?SECRET|SHARED_?KEY|SESSION_?KEY|SS){UNIT}|length_shared_secret|ss|BYTES",
}
INNER = re.compile(r"CPA|PKE|POLY|SEED|CACHE", re.I)
LINE = re.compile(r'^#(?: \d+ "([^"]*)"((?: \d)*)|define (\w+) (.*)|undef (\w+))$', re.M)


@dataclass(frozen=True)
class Macro:
    """`trail` are the files through which it came, its own first."""

    value: str
    trail: tuple[Path, ...]


@dataclass(frozen=True)
class Sizes:
    header: Path
    macros: dict[str, str]
    values: tuple[int, ...]


def macros(preprocessed: str) -> dict[str, Macro]:
    """Returns the project's own macros from the output of `-E -dD`."""
    found: dict[str, Macro] = {}
    stack: list[str] = []
    system = False
    for file, flags, name, value, undefined in LINE.findall(preprocessed):
        if file:
            depth = len(stack) if "1" in flags else max(0, len(stack) - (2 if "2" in flags else 1))
            stack, system = [*stack[:depth], file], "3" in flags or file == "<built-in>"
        elif undefined:
            found.pop(undefined, None)
        elif not system:
            found[name] = Macro(value, tuple(Path(one) for one in reversed(stack) if one.startswith("/")))
    return found


def title(known: dict[str, Macro]) -> str:
    """Returns the name that the code gives its scheme, if it gives just one."""
    values = {macro.value for name, macro in known.items() if name.endswith("ALGNAME")}
    names = [match[1] for value in values if (match := re.fullmatch(r'\s*"([^"]+)"\s*', value))]
    return names[0] if len(names) == 1 else ""


def find(
    known: dict[str, Macro],
    symbol: str,
    source: Path,
    evaluate: Callable[[Path, dict[str, str]], tuple[int, ...]],
) -> Sizes | None:
    """Returns the sizes of the KEM whose encapsulation is `symbol`, unless they are missing or ambiguous."""
    best = {role: _likeliest(known, role, symbol) for role in ROLES}
    if not all(best.values()):
        return None
    first, last = ({role: names[place] for role, names in best.items()} for place in (0, -1))
    trails = [known[name].trail for name in first.values()]
    for header in dict.fromkeys([*(path for trail in trails for path in trail if path != source), source]):
        if values := evaluate(header, first):
            return Sizes(header, first, values) if first == last or evaluate(header, last) == values else None
    return None


def _likeliest(known: dict[str, Macro], role: str, symbol: str) -> list[str]:
    """Returns the macros for one size whose names are nearest to the function's."""
    ranks = dict(_ranked(known, role, bare(symbol)))
    return [name for name, rank in ranks.items() if rank == max(ranks.values())]


def _ranked(known: dict[str, Macro], role: str, symbol: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    stems = [
        bare(match[1]) for name in known if (match := re.fullmatch(rf"(\w*_)(?:{ROLES['pk']})", name, re.I))
    ]
    for name in known:
        if (match := re.fullmatch(rf"(|\w*?_)({ROLES[role]})", name, re.I)) and not INNER.search(match[1]):
            prefix = bare(match[1])
            # A plain BYTES is the shared secret's only beside the other sizes.
            if match[2].upper() == "BYTES" and not (
                prefix == "crypto" or (prefix and any(stem.startswith(prefix) for stem in stems))
            ):
                continue
            own = len(stem) if (stem := re.sub(r"(crypto|kem)+$", "", prefix)) in symbol else 0
            yield (
                name,
                (
                    own,
                    prefix == "crypto",
                    bool(re.search("kem|cca", prefix)),
                    match[2].upper() != "BYTES",
                    len(match[2]) > 3,
                ),
            )

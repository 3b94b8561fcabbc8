"""Finds a KEM's entry points among objects, and what they reach."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from kembench_harness.build.foreign import supplied
from kembench_harness.build.foreign.compiler import Unit
from kembench_harness.catalog.origin import ENTRY_POINTS, EntryPoint
from kembench_results.errors import KembenchError

# The words that projects use for the three entry points.
FIRST_WORDS = ("keypair", "keygen", "key_gen")
OTHER_WORDS = (("enc", "dec"), ("encaps", "decaps"), ("encapsulate", "decapsulate"), ("encap", "decap"))
INNER = re.compile(r"(indcpa|owcpa|pke)_(kem_)?(key|enc)|derand|internal", re.I)
GENERATORS = {"randombytes", "PQCLEAN_randombytes", "_Z11randombytesPhy", "OQS_randombytes"}


@dataclass
class Reached:
    """`supplied` are kembench's support sources; `outside` is left for libraries to define."""

    units: list[Unit] = field(default_factory=list)
    supplied: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    outside: set[str] = field(default_factory=set)
    guesses: dict[Unit, Unit] = field(default_factory=dict)


def plain(symbol: str) -> str:
    """Returns a symbol without what C++ adds."""
    mangled = re.match(r"_Z(\d+)(.*)", symbol)
    return mangled[2][: int(mangled[1])] if mangled else symbol


def triples(names: Collection[str]) -> list[tuple[str, ...]]:
    """Returns each keypair, enc and dec whose names differ only in that word, the likeliest first."""
    found = []
    for name in names:
        for word in (w for first in FIRST_WORDS for w in (first, first.title()) if w in name):
            before, _, after = name.rpartition(word)
            for others in OTHER_WORDS:
                pair = [before + (other.title() if word.istitle() else other) + after for other in others]
                if all(other in names for other in pair):
                    found.append((name, *pair))
    return sorted(found, key=lambda t: (bool(INNER.search(t[0])), "crypto_kem_" not in t[0], len(t[0]), t[0]))


def entries(defined: Iterable[str], named: Mapping[EntryPoint, str], namespace: str = "") -> list[str]:
    """Returns the symbols of keypair, enc and dec, whatever macros and C++ have made of them, or none."""
    symbols = {plain(symbol): symbol for symbol in sorted(defined, reverse=True)}
    found = [t for t in triples(symbols) if t[0] == f"{namespace}_keypair" or not INNER.search(t[0])]
    found.sort(key=lambda triple: triple[0] != f"{namespace}_keypair")
    found = [
        t for t in found if all(named.get(e, name) == name for e, name in zip(ENTRY_POINTS, t, strict=True))
    ]
    if len(named) == len(ENTRY_POINTS):
        found = [tuple(named[entry] for entry in ENTRY_POINTS)]
    if not found or not all(name in symbols for name in found[0]):
        return []
    if sets := [t[0] for t in found[1:] if re.sub(r"\d+", "", t[0]) == re.sub(r"\d+", "", found[0][0])]:
        raise KembenchError(f"defines both {found[0][0]} and {sets[0]}; `entries` in a manifest picks one")
    return [symbols[name] for name in found[0]]


def resolve(
    units: Sequence[Unit], wanted: Iterable[str], replaced: Collection[str] = (), constructors: bool = True
) -> Reached:
    """Returns what the `wanted` symbols need, with the files whose constructors act on that code."""
    wanted = list(wanted)
    reached = _search(units, wanted, replaced, [])
    defined = {symbol for unit in reached.units for symbol in unit.defined}
    starters = [
        unit
        for unit in units
        if constructors and unit not in reached.units and unit.used & defined - unit.defined
        # Such a file would be a program that uses the KEM, or another copy of a part of it.
        if "main" not in unit.defined
        and unit.used.isdisjoint(wanted[:3])
        and not (unit.defined - unit.used) & defined
        if unit.has_constructor()
    ]
    return _search(units, wanted, replaced, starters) if starters else reached


def _search(
    units: Sequence[Unit], wanted: Iterable[str], replaced: Collection[str], starters: list[Unit]
) -> Reached:
    """As a linker searches an archive. Test programs and generators come last, after our support code."""
    last = [unit for unit in units if unit.defined & {"main", *GENERATORS}]
    first = [unit for unit in units if unit not in last]
    reached = Reached(list(starters))
    waiting: list[tuple[str, Unit | None]] = [(symbol, None) for symbol in wanted]
    waiting += [(symbol, unit) for unit in starters for symbol in sorted(unit.used)]
    known = {"randombytes", "crypto_declassify", *replaced}
    known.update(*(unit.defined - unit.used for unit in starters))
    while waiting:
        symbol, user = waiting.pop(0)
        reached.used.add(symbol)
        if symbol in known:
            continue
        known.add(symbol)
        ours = supplied.source_of(symbol)
        definers = [unit for unit in first if symbol in unit.defined]
        if not definers and not ours:
            definers = [unit for unit in last if symbol in unit.defined]
        # A strong definition, or one that gives a variable its value, wins over the others.
        valued = [unit for unit in definers if symbol not in unit.used]
        if not valued and any(symbol in unit.defined for unit in reached.units):
            continue
        if definers := valued or definers[:1]:
            unit, *rivals = sorted(definers, key=lambda unit: _distance(unit, user))
            if rivals and _distance(rivals[0], user) == _distance(unit, user) and not symbol.startswith("_Z"):
                reached.guesses[unit] = rivals[0]
            reached.units.append(unit)
            known |= unit.defined - unit.used
            waiting += [(name, unit) for name in sorted(unit.used)]
        elif ours:
            reached.supplied.add(ours)
        else:
            reached.outside.add(symbol)
    return reached


def _distance(unit: Unit, user: Unit | None) -> tuple[bool, ...]:
    """Ranks the copies of a function: first the one built as its caller is, whose header that includes."""
    if not user:
        return (bool(unit.credit),)
    headers = user.step.files
    return (
        unit.credit != user.credit,
        unit.flags != user.flags,
        unit.folders != user.folders,
        unit.source.with_suffix(".h") not in headers,
        not any(header.parent == unit.source.parent for header in headers),
    )

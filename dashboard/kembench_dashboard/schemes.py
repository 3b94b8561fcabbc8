"""What the shipped catalog says of a variant. No upload can change it."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from kembench_harness.catalog.index import Catalog
from kembench_results.charts import plots
from kembench_results.format import claims
from kembench_results.format.model import Variant
from kembench_results.tables.cells import sentence
from kembench_results.textfile import parse_toml

Maturity = Literal["standard", "candidate", "research", "broken"]
MATURITIES = get_args(Maturity)
CCA = "IND-CCA"


class Scheme(NamedTuple):
    """A family of variants. schemes.toml explains the fields."""

    name: str
    variants: Iterable[str] = ()
    status: Maturity = "research"
    caveat: str = ""
    source: str = ""
    safe: bool = False
    superseded: bool = False


@cache
def _shipped() -> tuple[dict[str, Variant], set[tuple[str, str]]]:
    found = Catalog().everything()
    own = {(each.variant, each.backend) for each in found if not each.provider}
    others = {name: Variant(**fields) for name, fields in _read("sets.toml").items()}
    return {each.variant: each.describe() for each in reversed(found)} | others, own


def _read(name: str) -> dict[str, Any]:
    return parse_toml(Path(__file__).with_name(name).read_text("utf-8"), name)


def catalog() -> dict[str, Variant]:
    return _shipped()[0]


def is_ours(variant: str, backend: str) -> bool:
    """Returns whether a build is kembench's own code, and not a library's or another project's."""
    return (variant, backend) in _shipped()[1]


@cache
def listed() -> list[Scheme]:
    return [Scheme(**fields) for fields in _read("schemes.toml")["scheme"]]


@lru_cache(maxsize=4096)
def of(variant: str, borrowed: bool = False) -> Scheme:
    """Returns a variant's scheme. Outside the catalog, it is the name without a size or a level."""
    if variant in catalog() and not borrowed:
        for scheme in listed():
            if any(fnmatchcase(variant, pattern) for pattern in scheme.variants):
                return scheme
    stem = re.sub(r"(?<=..)-?\d{3,}|(?<=..)-[1-5]$", "", variant, count=1)
    return Scheme(variant if any(stem == scheme.name for scheme in listed()) else stem)


def brief(variant: str, caveat: str) -> str:
    """A caveat in one sentence."""
    own = variant in catalog() and catalog()[variant].caveat == caveat and of(variant).caveat
    return own or sentence(re.split(r"(?<=[.?!]) (?=[A-Za-z])", caveat)[0])


@lru_cache(maxsize=256)
def security_class(claim: str) -> str:
    notion = claims.notion(claim)
    return notion if notion in (CCA, "IND-CPA", "unproven") else "other"


def tier(scheme: Scheme, claim: str, level: int | None, leaks: bool) -> tuple[bool, bool, int]:
    """Returns a key that sorts what can be recommended first: sound, then post-quantum, then by status."""
    unsound = leaks or scheme.status == "broken" or not (scheme.safe or security_class(claim) == CCA)
    # Of one status, a scheme against which an attack was reported comes last.
    return unsound, not level, 2 * MATURITIES.index(scheme.status) + bool(scheme.source)


def colours(names: Iterable[str]) -> dict[str, str]:
    """Returns a colour for each scheme. Those of the catalog keep theirs on every page."""
    known = [scheme.name for scheme in listed()]
    return dict(zip([*known, *sorted(set(names) - set(known))], map(plots.distinct, count()), strict=False))

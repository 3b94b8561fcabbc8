"""What the shipped catalog says of a variant. No upload can change it."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from kembench_harness.catalog.index import Catalog
from kembench_results.charts import plots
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


@cache
def catalog() -> dict[str, Variant]:
    return {found.variant: found.describe() for found in reversed(Catalog().everything())}


@cache
def listed() -> list[Scheme]:
    path = Path(__file__).with_suffix(".toml")
    return [Scheme(**fields) for fields in parse_toml(path.read_text("utf-8"), path.name)["scheme"]]


@lru_cache(maxsize=4096)
def of(variant: str, borrowed: bool = False) -> Scheme:
    """Outside the catalog, a scheme is a name without its parameter set: `mine-fast` of `mine-768-fast`."""
    if variant in catalog() and not borrowed:
        for scheme in listed():
            if any(fnmatchcase(variant, pattern) for pattern in scheme.variants):
                return scheme
    stem = re.sub(r"(?<=..)-?\d{3,}", "", variant, count=1)
    return Scheme(variant if any(stem == scheme.name for scheme in listed()) else stem)


def brief(variant: str, caveat: str) -> str:
    """A caveat in one sentence."""
    own = variant in catalog() and catalog()[variant].caveat == caveat and of(variant).caveat
    return own or sentence(re.split(r"(?<=[.?!]) (?=[A-Za-z])", caveat)[0])


def security_class(claim: str) -> str:
    return next((kind for kind in (CCA, "IND-CPA") if claim.upper().startswith(kind)), "other")


def tier(scheme: Scheme, claim: str, level: int | None) -> tuple[bool, bool, int]:
    """Sorts what can be recommended first: unbroken and IND-CCA, then post-quantum, then by status."""
    unsound = scheme.status == "broken" or security_class(claim) != CCA
    return unsound, not level, MATURITIES.index(scheme.status)


def colours(names: Iterable[str]) -> dict[str, str]:
    """One for each scheme. Those of the catalog keep theirs on every page."""
    known = [scheme.name for scheme in listed()]
    return dict(zip([*known, *sorted(set(names) - set(known))], map(plots.distinct, count()), strict=False))

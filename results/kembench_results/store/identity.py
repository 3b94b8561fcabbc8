"""A variant is its bytes. Where a run's variant is the catalog's, the catalog describes it."""

from collections.abc import Mapping
from typing import NamedTuple

from kembench_results.format import claims
from kembench_results.format.model import Run, Variant

UNCHECKED = "unchecked"
BORROWED = "This is not the catalog's variant of that name: its known answers or its sizes differ."


def known_answers(run: Run) -> dict[str, str]:
    """Returns each variant's digest. Early runs hold none, but they do say if there was none to check."""
    unchecked = {
        build.variant
        for build in run.builds
        for check in build.checks
        if (check.name, check.outcome) == ("known answers", "skipped") and "no digest" in check.detail
    }
    return {
        name: variant.known_answers or (UNCHECKED if name in unchecked else "")
        for name, variant in run.variants.items()
    }


class Description(NamedTuple):
    variant: Variant
    borrowed: bool = False  # It has a name of the catalog, but other bytes.
    implements: str = ""  # The catalog's variant whose bytes it gives under another name.


def implemented(own: Variant, catalog: Mapping[str, Variant]) -> str:
    """Returns the catalog's variant that has these known answers and sizes, or nothing.

    Known answers do not show rejection, so a build that claims less than that variant is not one of it.
    """
    for name, listed in catalog.items() if own.known_answers else ():
        if listed.known_answers == own.known_answers and listed.sizes == own.sizes:
            return name if claims.of(own) in ("IND-CCA", claims.of(listed)) else ""
    return ""


def described(name: str, own: Variant, catalog: Mapping[str, Variant], origin: str) -> Description:
    """Returns what to say of a run's variant, which the catalog may have under its name or by its bytes."""
    if (listed := catalog.get(name)) is None:
        same = implemented(own, catalog)
        return Description(_as_listed(own, catalog[same]) if same else own, implements=same)
    other_answers = len({own.known_answers, listed.known_answers} - {""}) > 1
    # Imports may not know their sizes, and synthetic runs make them up.
    other_sizes = origin == "measured" and listed.sizes is not None and own.sizes != listed.sizes
    if other_answers or other_sizes:
        return Description(own.model_copy(update={"caveat": f"{BORROWED} {own.caveat}".strip()}), True)
    return Description(_as_listed(own, listed, title=listed.title, sizes=own.sizes or listed.sizes))


def _as_listed(own: Variant, listed: Variant, **more: object) -> Variant:
    said = {
        name: getattr(listed, name) for name in ("kind", "level", "security", "notion", "claimed", "caveat")
    }
    return own.model_copy(update=said | more)


def corrected(run: Run, catalog: Mapping[str, Variant]) -> Run:
    """Returns the run with the catalog's descriptions."""
    variants = dict(run.variants)
    for name, answers in known_answers(run).items():
        if catalog and variants[name] != catalog.get(name):
            own = variants[name].model_copy(update={"known_answers": answers})
            variants[name] = described(name, own, catalog, run.origin).variant
    return run.model_copy(update={"variants": variants})

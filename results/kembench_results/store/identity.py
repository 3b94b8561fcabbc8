"""A variant is its bytes. Where a run's variant is the catalog's, the catalog describes it."""

from collections.abc import Mapping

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


def described(own: Variant, listed: Variant | None, origin: str) -> tuple[Variant, bool]:
    """What to say of a run's variant, and whether it only borrows a name that the catalog has `listed`."""
    if listed is None:
        return own, False
    other_answers = len({own.known_answers, listed.known_answers} - {""}) > 1
    # Imports may not know their sizes, and synthetic runs make them up.
    other_sizes = origin == "measured" and listed.sizes is not None and own.sizes != listed.sizes
    if other_answers or other_sizes:
        return own.model_copy(update={"caveat": f"{BORROWED} {own.caveat}".strip()}), True
    said = {
        name: getattr(listed, name) for name in ("title", "kind", "level", "security", "claimed", "caveat")
    }
    return own.model_copy(update=said | {"sizes": own.sizes or listed.sizes}), False


def corrected(run: Run, catalog: Mapping[str, Variant]) -> Run:
    """The run with the catalog's descriptions."""
    variants = dict(run.variants)
    for name, answers in known_answers(run).items():
        if name in catalog and variants[name] != catalog[name]:
            own = variants[name].model_copy(update={"known_answers": answers})
            variants[name] = described(own, catalog[name], run.origin)[0]
    return run.model_copy(update={"variants": variants})

"""A combiner whose manifest has no [backend] table gets every back end of its first member."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from kembench_harness.catalog.manifest import OF_FIRST_MEMBER, Implementation

MAX_DEPTH = 4


def by_variant(builds: Iterable[Implementation]) -> dict[str, list[Implementation]]:
    grouped = defaultdict(list)
    for found in builds:
        grouped[found.variant].append(found)
    return dict(grouped)


def with_backends(
    chosen: Iterable[Implementation], everything: Iterable[Implementation]
) -> dict[str, Implementation]:
    """Returns `chosen` by name, with each such combiner once for each back end. The last of a name wins."""
    variants = by_variant(everything)
    return {one.name: one for found in chosen for one in _spread(found, variants, ())}


def _spread(
    found: Implementation, variants: Mapping[str, Sequence[Implementation]], above: tuple[str, ...]
) -> list[Implementation]:
    if found.backend != OF_FIRST_MEMBER:
        return [found]
    variant, _, backend = found.members[0].partition("/")
    spread = [
        found.model_copy(
            update={
                "backend": member.backend,
                "features": tuple(dict.fromkeys((*found.features, *member.features))),
                "default": found.default and member.default and not member.provider,
            }
        )
        for other in variants.get(variant, ())
        if variant not in above and len(above) <= MAX_DEPTH
        for member in _spread(other, variants, (*above, variant))
        if backend in ("", member.backend)
    ]
    # A missing member, or a circle of them, is reported when the combiner is selected.
    return spread or [found.model_copy(update={"backend": "ref"})]

"""A combiner whose manifest has no [backend] table gets every back end of its first member."""

from collections.abc import Collection, Iterable

from kembench_harness.catalog.manifest import OF_FIRST_MEMBER, Implementation


def with_backends(
    chosen: Iterable[Implementation], everything: Collection[Implementation]
) -> dict[str, Implementation]:
    """`chosen` by name, with each such combiner once for each back end. A later one replaces an earlier."""
    return {one.name: one for found in chosen for one in _spread(found, everything, ())}


def _spread(
    found: Implementation, everything: Collection[Implementation], above: tuple[str, ...]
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
        for other in everything
        if other.variant == variant and variant not in above
        for member in _spread(other, everything, (*above, variant))
        if backend in ("", member.backend)
    ]
    # A missing member, or a circle of them, is reported when the combiner is selected.
    return spread or [found.model_copy(update={"backend": "ref"})]

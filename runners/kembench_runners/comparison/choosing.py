"""Plans a comparison of what a user named as one job, so that its two sides are interleaved."""

from collections.abc import Sequence
from dataclasses import dataclass

from kembench_harness.build import toolchain
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.job import Job, Selection, Tree
from kembench_results.errors import UsageError
from kembench_results.format.build_key import BuildKey
from kembench_runners import jobs
from kembench_runners.comparison import revisions


@dataclass(frozen=True)
class Comparison:
    """`pairs` are (base, head). A new variant without a baseline has no base."""

    job: Job
    pairs: tuple[tuple[BuildKey | None, BuildKey], ...]


def comparison(job: Job, selectors: Sequence[str], base: str | None, head: str | None) -> Comparison:
    """Plans to compare two revisions, selectors or toolchains, or else variants with their baselines."""
    if head and not base:
        raise UsageError("--head needs --base")
    job = job.model_copy(update={"purpose": "compare"})
    chosen = jobs.or_default(selectors, job.paths)
    if base:
        project = revisions.Project(job, chosen)
        return of_trees(job, project.selectors, project.tree(base), project.tree(head))
    if len(selectors) == 2:
        return of_selectors(job, *selectors)
    if len(set(job.compilers)) > 1:
        return of_toolchains(job, chosen)
    return of_baselines(job, chosen)


def _plan(job: Job, pairs: Sequence[tuple[BuildKey | None, BuildKey]], trees: Sequence[Tree]) -> Comparison:
    names = dict.fromkeys(side.name for pair in pairs for side in pair if side)
    selection = Selection(selectors=tuple(names), operations=job.selections[0].operations)
    based = tuple((base, head) for base, head in pairs if base)
    changes = {"selections": (selection,), "trees": tuple(trees), "pairs": based}
    return Comparison(job.model_copy(update=changes), tuple(pairs))


def _key(found: Implementation, chain: str, revision: str = "") -> BuildKey:
    return BuildKey(found.variant, found.backend, chain, revision)


def toolchains(job: Job) -> list[str]:
    return list(dict.fromkeys(map(toolchain.name_of, job.compilers)))


def _counterpart(head: Implementation, bases: Sequence[Implementation]) -> Implementation | None:
    """Chooses the base for a head.

    That is the same variant, else its baseline, else the only one; and the same back end, else the only one.
    """
    others = [base for base in bases if base.name != head.name] or list(bases)
    for variant in (head.variant, head.baseline, *{base.variant for base in others}):
        alike = [base for base in others if base.variant == variant]
        if alike and (variant in (head.variant, head.baseline) or len(alike) == len(others)):
            same = [base for base in alike if base.backend == head.backend]
            return (same or alike)[0] if len(same or alike) == 1 else None
    return None


def _baseline(head: Implementation, catalog: Catalog) -> Implementation | None:
    found = {base.backend: base for base in catalog.select([head.baseline])} if head.baseline else {}
    key = BuildKey(head.variant, head.backend).baseline(head.baseline, list(found))
    return found[key.backend] if key else None


def of_selectors(job: Job, base: str, head: str) -> Comparison:
    catalog = Catalog(paths=job.paths)
    bases, heads = catalog.select([base]), catalog.select([head])
    if bases == heads:
        return of_trees(job, [head], Tree(revision="base"), Tree(revision="head"))
    matched = []
    for one in heads:
        if not (other := _counterpart(one, bases)):
            raise UsageError(f"cannot tell which build of {base} to compare {one.name} with; name one")
        matched += [(other, one)] if other.name != one.name else []
    chains = toolchains(job)
    return _plan(job, [(_key(a, c), _key(b, c)) for a, b in matched for c in chains], job.trees)


def of_toolchains(job: Job, selectors: Sequence[str]) -> Comparison:
    """Compares each toolchain after the first against the first."""
    first, *others = toolchains(job)
    found = Catalog(paths=job.paths).select(selectors)
    return _plan(job, [(_key(one, first), _key(one, other)) for one in found for other in others], job.trees)


def of_baselines(job: Job, selectors: Sequence[str]) -> Comparison:
    catalog = Catalog(paths=job.paths)
    pairs = [
        (_key(base, chain), _key(head, chain))
        for head in catalog.select(selectors)
        if (base := _baseline(head, catalog))
        for chain in toolchains(job)
    ]
    if not pairs:
        raise UsageError("there is no baseline to compare with: give two selectors, two toolchains or --base")
    return _plan(job, pairs, job.trees)


def of_trees(job: Job, selectors: Sequence[str], base: Tree, head: Tree) -> Comparison:
    """A build that the base lacks is compared with its baseline in the head."""
    if base.revision == head.revision:
        base = base.model_copy(update={"revision": f"{base.revision} (base)"})
    earlier, catalog = Catalog(base.folder, job.paths_of(base)), Catalog(head.folder, job.paths_of(head))
    pairs: list[tuple[BuildKey | None, BuildKey]] = []
    for found in catalog.select(selectors):
        for chain in toolchains(job):
            other = None
            if found.name in earlier:
                other = _key(found, chain, base.revision)
            elif baseline := _baseline(found, catalog):
                other = _key(baseline, chain, head.revision)
            pairs.append((other, _key(found, chain, head.revision)))
    return _plan(job, pairs, (base, head))

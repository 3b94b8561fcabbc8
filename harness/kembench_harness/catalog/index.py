"""All implementations that can be built, and the selectors that pick among them."""

import math
import shlex
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from kembench_harness.catalog import architectures, combiners, manifest, remembered
from kembench_harness.catalog.foreign import discovery, schemes
from kembench_harness.catalog.manifest import Implementation
from kembench_results.errors import KembenchError, UsageError, unknown
from kembench_results.settings import shipped

# What a manifest that only adds back ends takes from the one that defines the variant.
VARIANT_KEYS = (
    *("kind", "title", "sizes", "level", "security", "claimed", "caveat", "baseline", "failure_rate"),
    *("kat1_sha256", "kat3_tampered_sha256", "kat_fields", "parent", "estimates"),
)


class Catalog:
    """The tree's implementations, and those under `paths`, which replace any of the same name."""

    def __init__(self, root: Path | None = None, paths: Sequence[Path] = ()) -> None:
        self.root = (root or shipped("implementations")).resolve()
        self._all = self._index(self._expand(self.root))
        outside = [found for path in paths for found in self._outside(path)]
        outside += discovery.discover(paths, self.root, [*self._all.values(), *outside])
        for path in paths:
            if not any(_lies_in(found, path.resolve()) for found in outside):
                raise UsageError(
                    f"--path {path}: holds no manifest.toml, and no api.h of a KEM. "
                    f"`kembench adopt {shlex.quote(str(path))}` writes a manifest for any other layout"
                )
        self._given = self._index(outside)
        self._all |= self._given
        self._inherit()
        self._all = schemes.resolve(self._all)
        self._given = {name: self._all[name] for name in self._given}
        self._given = combiners.with_backends(self._given.values(), self._all.values())
        self._all = combiners.with_backends(self._all.values(), self._all.values())
        self._variants = combiners.by_variant(self._all.values())
        self._sizes: dict[tuple[str, int], float] = {}

    def _expand(self, folder: Path) -> list[Implementation]:
        manifests = sorted(folder.rglob("manifest.toml"))
        expand_all = remembered.expand_all if folder == self.root else manifest.expand_all
        return [discovery.complete(found) for found in expand_all(manifests, self.root)]

    def _outside(self, path: Path) -> list[Implementation]:
        if not path.is_dir():
            cause = "is a file; name its folder" if path.exists() else "no such folder"
            raise UsageError(f"--path {path}: {cause}")
        return self._expand(path.resolve())

    @staticmethod
    def _index(implementations: Iterable[Implementation]) -> dict[str, Implementation]:
        index: dict[str, Implementation] = {}
        for found in implementations:
            if earlier := index.get(found.name):
                raise KembenchError(f"{found.manifests[0]}: {earlier.manifests[0]} also defines {found.name}")
            index[found.name] = found
        # A variant's own back ends come before those that libraries add.
        first = {variant: place for place, variant in enumerate(_variants_in_order(index.values()))}
        return dict(sorted(index.items(), key=lambda item: (first[item[1].variant], item[1].adds_backends)))

    def _inherit(self) -> None:
        defining = {found.variant: found for found in reversed(self._all.values()) if not found.adds_backends}
        for name, found in self._all.items():
            if found.adds_backends:
                if found.variant not in defining:
                    raise KembenchError(f"{found.manifests[0]}: no other manifest defines {found.variant}")
                inherited = set(VARIANT_KEYS) - found.model_fields_set
                update = {key: getattr(defining[found.variant], key) for key in inherited}
                self._all[name] = found.model_copy(update=update)

    def __contains__(self, name: str) -> bool:
        return name in self._all

    def everything(self) -> list[Implementation]:
        """Returns all builds, or only those under `paths` if any were given."""
        return [self._all[name] for name in self._given or self._all]

    def matching(self, selector: str) -> list[Implementation]:
        """Returns every match of `VARIANT[/BACKEND]`, those that are off by default included."""
        variant, _, backend = selector.strip().lower().partition("/")
        named = self._variants.get(variant) or [
            found for found in self._all.values() if fnmatchcase(found.variant, variant)
        ]
        if not named:
            error = unknown("variant", variant, (found.variant for found in self._all.values()))
            raise error if self._given else UsageError(f"{error} (one in a folder of yours needs --path)")
        matches = [found for found in named if fnmatchcase(found.backend, backend or "*")]
        if not matches:
            raise unknown(f"back end of {variant}", backend, (found.backend for found in named))
        return matches

    def select(self, selectors: Sequence[str] = (), targets: Collection[str] = ()) -> list[Implementation]:
        """Returns what the selectors ask to build, in their order. None asks for all that is on by default.

        `targets` are the architectures to build for, if not this machine's.
        """
        if not selectors:
            everything = architectures.without_foreign(self.everything(), targets)
            return [found for found in everything if _usual(found) or self._given]
        chosen: dict[str, Implementation] = {}
        for selector in selectors:
            matches = architectures.without_foreign(self.matching(selector), targets)
            usual = {found.backend for found in matches if _usual(found)}
            names_backend = "/" in selector
            if not names_backend:
                matches = _first_libraries(matches)
            for found in matches:
                if _usual(found) or not usual or (names_backend and found.backend not in usual):
                    chosen[found.name] = found
        return list(chosen.values())

    def size(self, combiner: Implementation, depth: int = 0) -> float:
        """Returns how many members it has, with theirs. That is infinite if they nest too deep."""
        if depth > combiners.MAX_DEPTH:
            return math.inf
        if (combiner.name, depth) not in self._sizes:
            members = []
            with suppress(KembenchError):
                members = self.members(combiner)
            self._sizes[combiner.name, depth] = sum(1 + self.size(one, depth + 1) for one in members)
        return self._sizes[combiner.name, depth]

    def members(self, combiner: Implementation) -> list[Implementation]:
        """Returns a combiner's members. One without a back end takes the combiner's, or its only one.

        If it lacks that one, it takes the one that uses most of the combiner's CPU features and no other,
        such as `neon` for `neon-sha3`, or `avx2` for `avx512`, or else its portable one.
        A library stands in only where the member has no other code.
        """
        schemes.require(combiner)
        found = []
        for member in combiner.members:
            try:
                matches = self.matching(member.removesuffix(schemes.WEAKER))
            except UsageError as error:
                raise KembenchError(f"a member is missing: {error}") from None
            same = [match for match in matches if match.backend == combiner.backend]
            own = [match for match in matches if not match.provider] or matches
            within = [match for match in own if set() < set(match.features) <= set(combiner.features)]
            same = same or sorted(within, key=lambda match: len(match.features))[-1:]
            same = same or [match for match in matches if _usual(match) and not match.features]
            same = same or _first_libraries(matches)
            if len(same or matches) > 1:
                raise KembenchError(f"member {member} could be {' or '.join(m.name for m in matches)}")
            [one] = same or matches
            found.append(schemes.weakened(one) if member.endswith(schemes.WEAKER) else one)
        return found


def _lies_in(found: Implementation, folder: Path) -> bool:
    places = (found.manifests[0], *([found.origin.folder] if found.origin else []))
    return any(place.is_relative_to(folder) for place in places)


def _usual(found: Implementation) -> bool:
    return found.default and not found.provider


def _first_libraries(matches: Sequence[Implementation]) -> list[Implementation]:
    """Leaves each variant at most one library, its first, since each takes long to build."""
    first = {found.variant: found for found in reversed(matches) if found.provider}
    return [found for found in matches if not found.provider or found is first[found.variant]]


def _variants_in_order(implementations: Iterable[Implementation]) -> list[str]:
    ordered = sorted(implementations, key=lambda found: found.adds_backends)
    return list(dict.fromkeys(found.variant for found in ordered))

"""Finds the builds that a change to the implementations affects, through shared code too."""

from kembench_harness.catalog import Catalog
from kembench_harness.catalog.includes import Scanner
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.job import Tree
from kembench_results.errors import KembenchError

# Where a tree lies says nothing about what it builds.
PLACES = {"manifests", "root", "sources", "include_dirs"}


class Fingerprints:
    def __init__(self, tree: Tree) -> None:
        self.catalog = Catalog(tree.folder)
        self._scanner = Scanner()

    def of(self, found: Implementation, within: tuple[str, ...] = ()) -> object:
        """Its manifest's keys, every file that it might include, and the same for its members."""
        if found.name in within:
            return None
        try:
            closures = [
                self._scanner.closure(source, (*found.include_dirs, found.root)) for source in found.sources
            ]
            members = [self.of(member, (*within, found.name)) for member in self.catalog.members(found)]
        except KembenchError as error:
            return str(error)
        files = [sorted((path.name, file.digest) for path, file in one.files.items()) for one in closures]
        return (found.model_dump(exclude=PLACES), files, members)


def affected(base: Tree, head: Tree) -> list[Implementation]:
    """The head's builds that are new, or that differ from the base's."""
    before, after = Fingerprints(base), Fingerprints(head)
    earlier = {found.name: found for found in before.catalog.everything()}
    return [
        found
        for found in after.catalog.everything()
        if found.name not in earlier or before.of(earlier[found.name]) != after.of(found)
    ]

"""The code of a git repository as it is, or as it was at a revision."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kembench_harness import cache
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.host import provenance, system
from kembench_harness.host.provenance import git
from kembench_harness.job import Job, Tree
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import Commit
from kembench_results.settings import Settings, checkout, shipped
from kembench_runners import commits
from kembench_runners.protocol import inputs

WORKING_TREE = "working tree"
SHORT = 12
_DESCRIPTIONS = (".toml", ".json")


class Project:
    """The repository that holds what a job builds: that of its `paths`, or else a clone of kembench.

    A revision is checked out in the cache, with the manifests that lie outside the repository placed around
    it as they are around the working tree. So the same relative paths lead to that revision's code.
    """

    def __init__(self, job: Job, selectors: Sequence[str] = ()) -> None:
        if not shutil.which("git"):
            raise KembenchError(f"comparing revisions needs git: {system.install('git')}")
        self._paths = tuple(path.resolve() for path in job.paths)
        self.selectors = list(selectors)
        self._given: list[Implementation] = []
        self._beyond: dict[str, set[Path]] = {}
        if not self._paths:
            self.root = _clone()
            self._folder: Path | None = self.root / "implementations"
            self._code = [self._folder]
            return
        catalog = Catalog(paths=self._paths)
        self._given = catalog.everything()
        self.selectors = [own for selector in selectors for own in self._own(selector, catalog)]
        chosen = catalog.select(self.selectors)
        self.root = _repository(chosen)
        self._code = list(dict.fromkeys(f for found in chosen for f in commits.code_folders(found)))
        self._folder = catalog.root if provenance.repositories(catalog.root)[:1] == [self.root] else None
        if self._folder and not provenance.tracks(self.root, [self._folder]):
            self._folder = None  # kembench is installed in the project's folder.

    def _own(self, selector: str, catalog: Catalog) -> list[str]:
        """Narrows a wildcard to the project's variants, if it matches any of them."""
        given, (_, slash, backend) = {found.name for found in self._given}, selector.partition("/")
        matched = (found.variant for found in catalog.matching(selector) if found.name in given)
        return [f"{variant}{slash}{backend}" for variant in dict.fromkeys(matched)] or [selector]

    def commit(self, revision: str) -> Commit:
        if not (found := provenance.describe(self.root, revision)):
            raise UsageError(
                f"{revision!r} is not a revision of {self.root}; a shallow clone may need `git fetch`"
            )
        return found

    def tree(self, revision: str | Commit | None) -> Tree:
        """Checks a revision out. None is the working tree, with its uncommitted changes."""
        if revision is None:
            state = provenance.working_tree(self.root, self._code)
            return Tree(revision=WORKING_TREE, folder=self._folder, commit=state)
        commit = self.commit(revision) if isinstance(revision, str) else revision
        lent = self._lent(commit.id)
        top = Path(os.path.commonpath([self.root, *self._paths, *(path.parent for path in lent)])).parent
        hashed = hashlib.sha256(repr((self.root, self._paths)).encode())
        for path in lent:
            hashed.update(os.fsencode(path) + hashlib.sha256(path.read_bytes()).digest())
        copy = Settings().cache_dir / "revisions" / f"{commit.id}-{hashed.hexdigest()[:12]}"

        def make(draft: Path) -> None:
            part = "" if self._paths else "implementations"
            _check_out(self.root, commit.id, draft / self.root.relative_to(top), part)
            for path in lent:
                data = path.read_bytes()
                if path.suffix in _DESCRIPTIONS:
                    data = data.replace(bytes(self.root), bytes(copy / self.root.relative_to(top)))
                (target := draft / path.relative_to(top)).parent.mkdir(parents=True, exist_ok=True)
                if not os.path.lexists(target):
                    target.write_bytes(data)
                    shutil.copymode(path, target)

        cache.provide(copy, make)
        folder = self._folder and copy / self._folder.relative_to(top)
        tree = Tree(revision=commit.id[:SHORT], folder=folder, paths=(), commit=commit, copy_root=copy)
        paths = (copy / path.relative_to(top) for path in self._paths)
        return tree.model_copy(update={"paths": tuple(p for p in paths if self._holds_code(tree, p, copy))})

    def _lent(self, commit: str) -> list[Path]:
        """Returns the files that a revision takes from the working tree: manifests, and never its code."""
        had = {self.root, *(_listed(self.root, commit, self.root) if self._given else ())}
        described = [path for path in had if path.name == "manifest.toml"]
        lent: set[Path] = set()
        for found in (one for one in self._given if one.manifests[0].name == "manifest.toml"):
            home = found.manifests[0].parent
            given = next(path for path in self._paths if home.is_relative_to(path))
            code = [found.origin.folder] if found.origin else found.sources
            if had.isdisjoint(code):
                continue  # Its code is new.
            if found.origin and found.origin.commands and found.origin.commands not in had:
                lent.add(found.origin.commands)
            if any(path.is_relative_to(given) for path in described):
                continue
            lent.update(path for path in found.manifests if not path.is_relative_to(found.root))
            lent |= self._outside(found)
            if home not in had:
                own = not self.root.is_relative_to(home)
                beside = (path for path in inputs.entries(home) if not path.is_relative_to(found.root))
                lent.update(path for path in beside if own or not path.is_relative_to(self.root))
            for archive in found.origin.archives if found.origin else ():
                if archive in lent:
                    raise UsageError(
                        f"{archive} was built from the working tree; to compare revisions, give "
                        f"{found.manifests[0]} the command that builds it"
                    )
        return sorted(lent)

    def _outside(self, found: Implementation) -> set[Path]:
        """Returns what a build might read beyond the repository and kembench, which no revision changes."""
        if found.name not in self._beyond:
            read = inputs.might_read(found)
            self._beyond[found.name] = {p for p in read if {self.root, found.root}.isdisjoint(p.parents)}
        return self._beyond[found.name]

    def _holds_code(self, tree: Tree, path: Path, copy: Path) -> bool:
        """Whether a path has builds at this revision. One that would build the working tree is refused."""
        with suppress(UsageError):
            try:
                given = Catalog(tree.folder, [path]).everything()
            except UsageError:
                raise
            except KembenchError as error:
                raise KembenchError(f"at {tree.revision}: {error}") from None
            for found in given:
                for named in map(Path.resolve, inputs.named(found)):
                    elsewhere = (copy.resolve(), found.root, shipped("harness"))
                    if named.is_relative_to(self.root) and not any(map(named.is_relative_to, elsewhere)):
                        raise KembenchError(
                            f"at {tree.revision}, {found.name} names {named} in the working tree; "
                            "its manifest must give that path from its own folder"
                        )
            return True
        return False


def _clone() -> Path:
    """Returns the clone of kembench that the user is in, or else the one that this code runs from."""
    here = provenance.repositories(Path.cwd())
    for root in here[:1] or filter(None, [checkout()]):
        if (root / "implementations").is_dir() and (root / ".git").exists():
            return root
    raise UsageError("name the code whose revisions to compare with --path, or work in a clone of kembench")


def _repository(chosen: Sequence[Implementation]) -> Path:
    holders: dict[Path, str] = {}
    for found in {(*commits.code_folders(one), one.manifests[0]): one for one in chosen}.values():
        folders, root = commits.code_folders(found), commits.repository(found)
        if not root or all(_ignored(root, f) for f in folders if f.resolve().is_relative_to(root)):
            raise UsageError(
                f"{found.name} has no revisions: its code, in {folders[0]}, is in no git repository"
            )
        holders.setdefault(root, found.name)
    if len(holders) > 1:
        both = " and ".join(f"{name} in {root}" for root, name in list(holders.items())[:2])
        raise UsageError(f"a revision belongs to one repository, but the code lies in several: {both}")
    return next(iter(holders))


def _ignored(root: Path, folder: Path) -> bool:
    folder = folder.resolve()
    return git(root, "check-ignore", "--quiet", folder) is not None and not provenance.tracks(root, [folder])


def _check_out(repository: Path, commit: str, target: Path, part: str = "") -> None:
    """Writes a commit's files, or those of its folder `part`, and its submodules' at their own commits."""
    (target / part).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="kembench-index-") as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(target / part)}
        for command in (
            ("read-tree", "--no-recurse-submodules", f"{commit}:{part}"),
            ("checkout-index", "--all"),
        ):
            if git(repository, "-c", "core.sparseCheckout=false", *command, env=env) is None:
                lacking = f"; it may have no {part} folder" if part else "; it may need `git fetch` there"
                raise UsageError(f"cannot check out {commit[:SHORT]} of {repository}{lacking}")
    for name, inner, pinned in _submodules(repository, commit, part):
        _check_out(inner, pinned, target / name)


def _entries(repository: Path, commit: str, part: str = "") -> Iterator[tuple[str, str, str]]:
    """Yields the kind, the id and the name of each file, folder and submodule of a commit."""
    env = {"GIT_WORK_TREE": str(repository)}
    listed = git(repository, "ls-tree", "-r", "-t", "-z", commit, part or ".", env=env) or ""
    for entry, _, name in (line.partition("\t") for line in listed.split("\0") if line):
        yield entry.split()[1], entry.split()[2], name


def _submodules(repository: Path, commit: str, part: str = "") -> Iterator[tuple[str, Path, str]]:
    """Yields each submodule's name, its repository and its commit. One that was never fetched is unused."""
    for kind, pinned, name in _entries(repository, commit, part):
        if kind == "commit" and (repository / name / ".git").exists():
            yield name, repository / name, pinned
        elif kind == "commit":
            # One that has been removed since is still in git's own folder.
            kept = repository / (git(repository, "rev-parse", "--git-path", f"modules/{name}") or name)
            yield from [(name, kept, pinned)] if (kept / "HEAD").exists() else ()


def _listed(repository: Path, commit: str, top: Path) -> Iterator[Path]:
    """Yields where each file and folder of a commit and its submodules would lie below `top`."""
    yield from (top / name for _, _, name in _entries(repository, commit))
    for name, inner, pinned in _submodules(repository, commit):
        yield from _listed(inner, pinned, top / name)

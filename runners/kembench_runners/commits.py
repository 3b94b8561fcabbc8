"""Finds the git repository that holds a build's code, and records its commit in the run."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from kembench_harness.catalog import Catalog
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.host import provenance
from kembench_harness.job import Job, Tree
from kembench_results.errors import KembenchError
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Commit, Run
from kembench_results.settings import shipped

# By revision and then by `VARIANT/BACKEND`. The empty name stands for the implementations folder.
Commits = dict[str, dict[str, Commit | None]]


def code_folders(found: Implementation) -> list[Path]:
    """Returns where a build's own code lies, which need not be beside its manifest."""
    if found.origin:
        return [found.origin.folder]
    own = [source.parent for source in found.sources if not source.is_relative_to(found.root)]
    return list(dict.fromkeys(own)) or [found.manifests[0].parent]


def repository(found: Implementation) -> Path | None:
    """Returns the repository that holds a build's code.

    For code in a submodule, that is the one that the user is in, else the manifest's, else the submodule.
    """
    around = list(filter(None, map(provenance.repositories, code_folders(found)))) or [[]]
    shared = [root for root in around[0] if all(root in others for others in around)]
    # A clone that merely lies in another's folder is no part of that one.
    ends = (number for number, root in enumerate(shared[:-1], 1) if not _is_submodule(root))
    shared = shared[: next(ends, None)]
    users = (*provenance.repositories(Path.cwd())[:1], *provenance.repositories(found.manifests[0])[:1])
    return next((root for root in (*users, *shared) if root in shared), None)


def _is_submodule(root: Path) -> bool:
    return bool(
        provenance.git(root, "-c", "core.fsmonitor=", "rev-parse", "--show-superproject-working-tree")
    )


def of(job: Job) -> Commits:
    """Returns the commits of all that the job may build, as they are now."""
    return {} if job.untrusted else {tree.revision: dict(_of_tree(job, tree)) for tree in job.trees}


def _of_tree(job: Job, tree: Tree) -> Iterator[tuple[str, Commit | None]]:
    folder = (tree.folder or shipped("implementations")).resolve()
    if tree.commit and tree.folder:
        yield "", tree.commit
    elif roots := provenance.repositories(folder):
        yield "", provenance.working_tree(roots[0], [folder])
    try:
        given = Catalog(tree.folder, paths).everything() if (paths := job.paths_of(tree)) else []
    except KembenchError:
        return  # Building says what is wrong.
    if tree.commit:
        yield from ((found.name, tree.commit) for found in given)
        return
    alike: dict[tuple[Path, ...], list[Implementation]] = defaultdict(list)
    for found in given:
        alike[found.manifests[0].parent, *code_folders(found)].append(found)
    held: dict[Path | None, list[Implementation]] = defaultdict(list)
    for group in alike.values():
        held[repository(group[0])] += group
    for root, group in held.items():
        folders = {folder for found in group for folder in code_folders(found)}
        commit = provenance.working_tree(root, folders) if root else None
        yield from ((found.name, commit) for found in group)


def recorded(run: Run, commits: Commits) -> Run:
    """Returns the run with each build's commit."""
    builds = []
    for build in run.builds:
        known = commits.get(build.revision, {})
        builds.append(build.model_copy(update={"commit": known.get(BuildKey.of(build).name, known.get(""))}))
    return run.model_copy(update={"builds": tuple(builds)})

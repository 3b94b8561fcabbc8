"""The implementations folder as it is, or as it was at a git revision."""

import subprocess
from pathlib import Path

from kembench_harness import cache
from kembench_harness.host import system
from kembench_harness.job import Tree
from kembench_results.errors import KembenchError, UsageError
from kembench_results.settings import Settings, checkout

WORKING_TREE = "working tree"


def _git(folder: Path, *arguments: str) -> bytes | None:
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=False)
    except FileNotFoundError:
        raise KembenchError(f"comparing revisions needs git: {system.install('git')}") from None
    return None if done.returncode else done.stdout


def repository() -> Path:
    """The clone that the user is in, or else the one that this code runs from."""
    for start in filter(None, (Path.cwd(), checkout())):
        top = (_git(start, "rev-parse", "--show-toplevel") or b"").decode().strip()
        if top and (Path(top) / "implementations").is_dir():
            return Path(top)
    raise UsageError("comparing revisions works inside a clone of kembench")


def tree(revision: str | None) -> Tree:
    """None is the working tree, with its uncommitted changes."""
    root = repository()
    if revision is None:
        return Tree(revision=WORKING_TREE, folder=root / "implementations")
    named = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if not named:
        raise UsageError(f"{revision!r} is not a revision of {root}; a shallow clone may need `git fetch`")
    commit = named.decode().strip()

    def unpack(draft: Path) -> None:
        archive = _git(root, "archive", commit, "implementations")
        if not archive:
            raise UsageError(f"revision {revision} has no implementations folder")
        draft.mkdir()
        command = ["tar", "-x", "--no-same-owner", "--strip-components=1", "-C", str(draft)]
        if subprocess.run(command, input=archive, check=False).returncode:
            raise KembenchError(f"cannot unpack revision {revision} in {draft.parent}")

    folder = cache.provide(Settings().cache_dir / "revisions" / commit, unpack)
    return Tree(revision=commit[:12], folder=folder)

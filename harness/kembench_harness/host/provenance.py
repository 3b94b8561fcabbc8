"""The software that a run was made with, and the commit of the code that it measured."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from kembench_harness import confinement
from kembench_results.format.model import Commit, Environment, one_line
from kembench_results.settings import checkout

# The host and the path of `git@host:path`, `ssh://git@host:22/path` and `https://user:token@host/path`.
_REMOTE = re.compile(r"(?:\w+://)?(?:[^/]*@)?([\w-]+(?:\.[\w-]+)+)(?::\d+/|[:/])([\w.+-]+(?:/[\w.~+-]+)*)/?")
# A partial clone fetches what it lacks, through programs that a folder from someone else may configure.
_NO_FETCH = {"GIT_ALLOW_PROTOCOL": "none"}


def git(folder: Path, *arguments: str | Path, env: Mapping[str, str] | None = None) -> str | None:
    """Returns what git prints, or None if it fails or is not installed."""
    return _output(["git", "-C", str(folder), *map(str, arguments)], env)


def _output(command: list[str], env: Mapping[str, str] | None = None) -> str | None:
    # A hook sets these for its own repository, which may not be the one that is meant.
    own = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")}
    try:
        done = subprocess.run(command, capture_output=True, env={**own, **(env or {})}, check=False)
    except OSError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout).rstrip("\n")


def repositories(place: Path) -> list[Path]:
    """Returns the folders of the git repositories around a file or folder, the innermost first."""
    real = place.resolve()
    return [folder for folder in (real, *real.parents) if (folder / ".git").exists()]


def _inspect(root: Path, *arguments: str | Path) -> str | None:
    """Runs git confined, since a folder that someone sent may configure programs for it to call."""
    command = ["git", "-C", str(root), "--no-optional-locks", "-c", "core.fsmonitor=", *map(str, arguments)]
    if platform.system() != "Linux":
        return _output(command)
    common = root / (git(root, "rev-parse", "--git-common-dir") or ".git")
    borrowed = common / "objects/info/alternates"
    read = [root, common, Path.home() / ".gitconfig", Path.home() / ".config/git", Path("/etc/gitconfig")]
    read += (
        [common / "objects" / line for line in borrowed.read_text().splitlines()] if borrowed.exists() else []
    )
    return _output(confinement.confined(command, read=filter(Path.exists, read)))


def tracks(root: Path, folders: Iterable[Path]) -> bool:
    """Whether the repository has any file of these folders."""
    asked = ("-c", "core.fsmonitor=", "--literal-pathspecs", "ls-files", "--")
    return bool(git(root, *asked, *folders, env=_NO_FETCH))


def _is_dirty(root: Path, folders: Iterable[Path]) -> bool:
    """Whether a tracked file has changed, or one of the folders has a new one."""
    if (status := _inspect(root, "status", "--porcelain", "-z", "--untracked-files=all")) is None:
        return True
    changes = ((line[:2], root / line[3:]) for line in status.split("\0") if line)
    return any(state != "??" or any(map(path.is_relative_to, folders)) for state, path in changes)


def branch(root: Path, revision: str) -> str:
    """Returns the branch from which a revision such as `origin/main~3` starts, if it names one."""
    start = re.sub(r"[~^].*", "", revision)
    full = git(root, "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", start) or ""
    if named := re.fullmatch(r"refs/(?:heads|remotes/[^/]+)/(.+)", full):
        return one_line(named[1])
    return one_line(os.environ.get("CI_COMMIT_BRANCH", "")) if start == "HEAD" else ""


def describe(root: Path, revision: str) -> Commit | None:
    """Returns the commit that a revision names, or None if it names none."""
    asked = ("rev-list", "--first-parent", "--timestamp", "--end-of-options", f"{revision}^{{commit}}", "--")
    if not (line := (git(root, *asked, env=_NO_FETCH if revision == "HEAD" else None) or "").splitlines()):
        return None
    seconds, name = line[0].split()
    remote = _REMOTE.fullmatch(git(root, "config", "--get", "remote.origin.url") or "")
    return Commit(
        id=name,
        branch=branch(root, revision),
        committed=datetime.fromtimestamp(int(seconds), UTC),
        depth=len(line),
        repository=f"https://{remote[1]}/{remote[2].removesuffix('.git')}" if remote else "",
    )


def working_tree(root: Path, folders: Iterable[Path]) -> Commit | None:
    """Returns the commit that is checked out, if the repository holds the code in `folders`."""
    places = [place for place in map(Path.resolve, folders) if place.is_relative_to(root)]
    if not places or not tracks(root, places) or not (head := describe(root, "HEAD")):
        return None
    # GitHub's and GitLab's jobs check a proposal out without its branch.
    proposal = os.environ.get("GITHUB_HEAD_REF") or os.environ.get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "")
    state = {"branch": one_line(proposal) or head.branch, "pull_request": bool(proposal)}
    return head.model_copy(update=state | {"dirty": _is_dirty(root, places)})


def commit() -> str:
    """Returns kembench's own commit, with `-dirty` if code that is measured or that measures differs."""
    root = checkout()
    if not root or not (root / ".git").exists() or not (head := git(root, "rev-parse", "HEAD")):
        return ""
    changed = git(root, "--no-optional-locks", "status", "--porcelain", "implementations", "harness")
    return head + ("-dirty" if changed else "")


def environment(openssl: str) -> Environment:
    try:
        system = platform.freedesktop_os_release().get("PRETTY_NAME", "")
    except OSError:
        system = ""
    kernel = f"{os.uname().sysname} {os.uname().release}"
    return Environment(
        kembench=version("kembench"),
        system=one_line(f"{system}, {kernel}" if system else kernel),
        openssl=openssl,
        # The runner image's launcher passes these, since the container has neither git nor Docker.
        commit=commit() or one_line(os.environ.get("KEMBENCH_COMMIT", "")),
        image=one_line(os.environ.get("KEMBENCH_IMAGE", "")),
    )

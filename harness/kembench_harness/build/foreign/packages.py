"""Fetches the packages that a build pins, and then runs the build confined and without a network."""

import hashlib
import os
import re
import shutil
import subprocess
import tomllib
from collections.abc import Sequence
from pathlib import Path

from kembench_harness.build.foreign import needs, workspace
from kembench_harness.build.foreign.workspace import Workspace
from kembench_harness.catalog.foreign import files
from kembench_harness.catalog.libraries import Package
from kembench_harness.host import system
from kembench_results.errors import KembenchError

GO = re.compile(r"\bgo\s")
FETCH_SECONDS = 900
HOSTLESS_LOCK = "crates.lock"


def build(
    copy: Workspace, line: str, folder: Path, shown: str, strangers: bool = False, **variables: str
) -> str:
    """Runs a build command in the copy of `folder`, and returns its output. Errors call it `shown`."""
    import ninja

    program, tools = Path(ninja.BIN_DIR, "ninja").resolve(), copy.scratch / "tools"
    tools.mkdir()
    (tools / "ninja").symlink_to(program)
    search_path = {"PATH": f"{os.environ.get('PATH', os.defpath)}{os.pathsep}{tools}"}
    fetched = _fetch(copy, folder, line, strangers)
    status, log = copy.run(line, folder, {**search_path, **variables, **fetched}, [program, *_go_root(line)])
    if status:
        raise KembenchError(f"{shown} failed: {workspace.complaint(log)}\n{log}")
    return log


def unpack(package: Package, target: Path) -> None:
    """Unpacks a crate, which cargo fetches from whichever registry or mirror it is set up to use."""
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")

    def fetched() -> dict[str, Path]:
        found = home.glob(f"registry/cache/*/{package.crate}-{package.version}.crate")
        return {hashlib.sha256(path.read_bytes()).hexdigest(): path for path in found}

    if package.sha256 not in (found := fetched()):
        run_tool(["cargo", "info", "--registry=crates-io", f"{package.crate}@{package.version}"])
        found = fetched()
    if package.sha256 not in found:
        got = f"has SHA-256 {' or '.join(found)}" if found else f"is not in {home}/registry/cache"
        raise KembenchError(
            f"the crate {package.crate} {package.version} {got}, not the pinned {package.sha256}"
        )
    # tar keeps the members inside the folder. Python's tarfile can do so only from 3.11.4 on.
    target.mkdir()
    crate = str(found[package.sha256].absolute())
    run_tool(["tar", "-xf", crate, "-C", str(target), "--strip-components=1", "--no-same-owner"])


def _go_root(line: str) -> list[Path]:
    """Returns the folder of Go's own packages, which may lie apart from the program on the PATH."""
    return [Path(run_tool(["go", "env", "GOROOT"]).strip())] if GO.search(line) else []


def _fetch(copy: Workspace, folder: Path, line: str, strangers: bool) -> dict[str, str]:
    """Downloads the packages that a lock file pins. Returns the variables that lead the build to them."""
    home, here = copy.scratch / "home", copy.inside(folder)
    if re.search(r"\bcargo\b", line):
        if (here / HOSTLESS_LOCK).is_file() and not strangers:
            _complete_lock(here)
        if not (here / "Cargo.lock").is_file():
            require("cargo")
            return {"CARGO_NET_OFFLINE": "true"}
        if strangers and any("crates.io" not in source for source in _sources(here / "Cargo.lock")):
            raise KembenchError("its Cargo.lock names packages that are not from Rust's own registry")
        vendor = ["cargo", "vendor", "--locked", "--respect-source-config", "--manifest-path"]
        (home / ".cargo").mkdir()
        settings = run_tool([*vendor, str(here / "Cargo.toml"), str(copy.scratch / "crates")])
        (home / ".cargo" / "config.toml").write_text(settings if "[source" in settings else "")
        return {"CARGO_NET_OFFLINE": "true"}
    if GO.search(line):
        require("go")
        variables = {"GOMODCACHE": str(copy.scratch / "modules"), "GOTOOLCHAIN": "local", "GOWORK": "off"}
        variables["GOFLAGS"] = "-modcacherw -buildvcs=false"
        if files.text_of(here / "go.sum"):
            run_tool(
                ["go", "-C", str(here), "mod", "download"],
                variables | {"GOVCS": "*:off"} if strangers else variables,
            )
        return variables | {"GOPROXY": "off", "CGO_ENABLED": "1", "CC": "cc"}
    return {}


def _complete_lock(folder: Path) -> None:
    """Writes Cargo.lock from one that names no registry. A throwaway one says what cargo calls its own."""
    run_tool(["cargo", "generate-lockfile", "--manifest-path", str(folder / "Cargo.toml")])
    packages = tomllib.loads(files.text_of(folder / "Cargo.lock"))["package"]
    registry = next(one["source"] for one in packages if "source" in one)
    pinned = files.text_of(folder / HOSTLESS_LOCK)
    (folder / "Cargo.lock").write_text(pinned.replace('"REGISTRY"', f'"{registry}"'))


def _sources(lock: Path) -> list[str]:
    try:
        packages = tomllib.loads(files.text_of(lock)).get("package", [])
        return [
            re.sub(r"^registry\+\S*/rust-lang/(crates\.io)-index$|.*", r"\1", one["source"])
            for one in packages
            if "source" in one
        ]
    except (tomllib.TOMLDecodeError, TypeError) as error:
        raise KembenchError(f"Cargo.lock: {error}") from None


def require(tool: str) -> None:
    if not shutil.which(tool):
        advice = (
            system.install_cargo() if tool == "cargo" else system.install({"go": "golang"}.get(tool, tool))
        )
        raise needs.Needs(f"needs {tool}: {advice}")


def run_tool(command: Sequence[str], variables: dict[str, str] | None = None) -> str:
    """Runs a package manager's command that starts no code of the project's, and so may use the network.

    It runs in the root folder, since a project's own settings could make it start a program.
    """
    require(command[0])
    try:
        done = subprocess.run(
            command,
            cwd="/",
            env=os.environ | (variables or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=FETCH_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise KembenchError(f"`{' '.join(command[:2])}` took more than {FETCH_SECONDS} s") from None
    if done.returncode:
        raise KembenchError(
            f"`{' '.join(command[:2])}` failed: {workspace.complaint(done.stderr)}\n{done.stderr}"
        )
    return done.stdout

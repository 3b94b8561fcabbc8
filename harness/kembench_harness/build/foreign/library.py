"""Runs the command that builds a manifest's library, confined, and again whenever its inputs change."""

import os
import re
import shutil
import subprocess
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path

from kembench_harness import cache
from kembench_harness.build import graph, inputs
from kembench_harness.build.foreign import needs, project, workspace
from kembench_harness.build.foreign.workspace import Workspace
from kembench_harness.build.planner import Planner
from kembench_harness.catalog.foreign import files
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.origin import Origin
from kembench_harness.host import machine, system
from kembench_results.errors import KembenchError

TOOLS = ("cc", "c++", "cargo", "rustc", "go", "make", "cmake", "meson")
GO = re.compile(r"\bgo\s")
FETCH_SECONDS = 900


def built(
    steps: Planner, subject: Implementation, origin: Origin, say: Callable[[str], None]
) -> tuple[list[Path], list[Path], str]:
    """Returns the libraries in the cache, the files that they were made from, and the digest of those."""
    paths = [path for path in project.inputs(steps, subject, origin) if path not in origin.archives]
    paths = files.named_by_code([path for path in paths if path not in subject.manifests], subject.build)
    names = [os.path.relpath(path, origin.folder) for path in (*origin.archives, *paths)]
    digest = graph.digest(subject.build, names, project.digest(paths))

    def make(draft: Path) -> None:
        say(f"Running `{subject.build}` in a copy")
        with workspace.copy_of(paths) as copy:
            variables = _fetch(copy, origin.folder, subject.build, strangers=steps.within is not None)
            status, log = copy.run(subject.build, origin.folder, variables, _go_root(subject.build))
            if status:
                raise KembenchError(f"`{subject.build}` failed: {workspace.complaint(log)}\n{log}")
            for place, library in enumerate(origin.archives):
                made = copy.inside(library)
                if not made.is_file() or not made.resolve().is_relative_to(copy.top):
                    raise KembenchError(f"`{subject.build}` did not make {names[place]}\n{log}")
                (draft / str(place)).mkdir(parents=True)
                shutil.copyfile(made, draft / str(place) / library.name)

    tools = [inputs.stamp(path) for path in map(shutil.which, TOOLS) if path]
    key = graph.digest(digest, tools, _rust_version(subject.build), sorted(machine.features()))
    folder = cache.provide(steps.cache / f"made-{key[:32]}", make)
    return [folder / str(place) / path.name for place, path in enumerate(origin.archives)], paths, digest


def _rust_version(line: str) -> str:
    """The compiler on the PATH is only rustup's stand-in, which an update leaves as it is."""
    return run_tool(["rustc", "--version"]) if "cargo" in line and shutil.which("rustc") else ""


def _go_root(line: str) -> list[Path]:
    """Returns the folder of Go's own packages, which may lie apart from the program on the PATH."""
    return [Path(run_tool(["go", "env", "GOROOT"]).strip())] if GO.search(line) else []


def _fetch(copy: Workspace, folder: Path, line: str, strangers: bool) -> dict[str, str]:
    """Downloads the packages that a lock file pins. Returns the variables that lead the build to them."""
    home, here = copy.scratch / "home", copy.inside(folder)
    if re.search(r"\bcargo\b", line):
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

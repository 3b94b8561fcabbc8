"""Builds the code that works with any KEM but needs OpenSSL, which the worker itself does not link."""

from functools import cache
from pathlib import Path

from kembench_harness.build import graph, selection, stage
from kembench_harness.build.planner import Planner
from kembench_harness.build.subject import Built, Subject
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog import manifest
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.progress import Progress
from kembench_harness.worker import Binary
from kembench_results import owned
from kembench_results.errors import KembenchError
from kembench_results.settings import shipped


@cache
def _implementation(name: str) -> Implementation:
    path = shipped("harness/driver") / "extensions" / "extensions.toml"
    return next(one for one in manifest.expand(path, shipped("implementations")) if one.variant == name)


def build(name: str, toolchain: Toolchain, progress: Progress) -> Built:
    """Builds an extension for a worker's `extend`. A failure is returned with its reason."""
    subject = Subject(_implementation(name), toolchain)
    if reason := selection.unavailable(subject.implementation, toolchain):
        subject = subject.refused("unsupported", reason)
    return stage.build([subject], progress)[0]


def write_module(kem: Built, group: str, code_point: int, folder: Path, progress: Progress) -> Path:
    """Writes GROUP.so, a provider for any OpenSSL 3 program, and beside it the builds that it loads."""
    assert kem.binary
    defines = {"GROUP_NAME": f'"{group}"', "GROUP_CODE_POINT": code_point}
    module = _implementation("module").model_copy(update={"defines": defines})
    if reason := selection.unavailable(module, kem.toolchain):
        raise KembenchError(f"the provider {reason}")
    planner = Planner()
    objects = planner.plan(module, kem.toolchain, progress.say).step.inputs
    # A build's own link would hide OSSL_provider_init. The builds keep pointers into it, so it must stay.
    libraries = [f"-l{name}" for name in module.libraries]
    step = planner.link(".so", kem.toolchain, ["-shared", "-Wl,-z,nodelete"], objects, libraries)
    graph.make([step], progress)
    if step.log:
        raise KembenchError(f"cannot build the provider:\n{step.log}")

    builds = _places(kem.binary, Path(f"{group}.builds"), "kem")
    files = {str(place): source for source, place in builds} | {f"{group}.so": step.output}
    owned.write_folder(folder, files, f"provider {group}")
    return folder / f"{group}.so"


def _places(binary: Binary, folder: Path, stem: str) -> list[tuple[Path, Path]]:
    """Returns the files of a build and its members, each with the place where module.c looks for it."""
    members = (_places(member, folder, f"{stem}.{i}") for i, member in enumerate(binary.members))
    return [(binary.path, folder / f"{stem}.so"), *(pair for pairs in members for pair in pairs)]

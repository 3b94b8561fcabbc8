"""The runner image, built from the very code that is running, and its optional layer of libraries."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.build import providers
from kembench_harness.catalog import libraries
from kembench_harness.host import machine, provenance, system
from kembench_results.errors import KembenchError, UsageError, unknown
from kembench_results.format.model import one_line
from kembench_runners.places.container.engine import ContainerSettings, Engine
from kembench_runners.protocol import own_code

_DESCRIPTION = '--format={{.Id}} {{index .Config.Labels "kembench.commit"}}'


@dataclass(frozen=True)
class RunnerImage:
    id: str
    commit: str


def runner_image(engine: Engine, settings: ContainerSettings, say: Callable[[str], None]) -> RunnerImage:
    """Builds the image unless the engine has one of these sources, or KEMBENCH_RUNNER_IMAGE names one."""
    if settings.runner_image:
        if found := _find(engine, settings.runner_image):
            return found
        raise UsageError(
            f"KEMBENCH_RUNNER_IMAGE is {settings.runner_image}, but the engine has no such image"
        )
    files, commit = dict(own_code.files()), provenance.commit()
    arguments = {"KEMBENCH_COMMIT": commit}
    if base := _libraries_image(engine, settings, files, say):
        arguments["RUNNER_BASE"] = base
    tag = tag_for(files, base or settings.base_image)
    if not (found := _find(engine, tag)):
        say(f"Building the image {tag}; the first one takes a few minutes")
        found = _build(engine, settings, tag, "runner", files, arguments)
    # Its files are those of this commit, even if it was built for an earlier one.
    return RunnerImage(found.id, commit)


def tag_for(files: dict[str, Path], base_image: str | None) -> str:
    return f"kembench-runner:{own_code.digest(files, base_image)}"


def _libraries_image(
    engine: Engine, settings: ContainerSettings, files: dict[str, Path], say: Callable[[str], None]
) -> str | None:
    """Builds the libraries' image, if any is asked for. A change to kembench does not change its tag."""
    names = sorted(set(settings.container_libraries.replace(",", " ").split()))
    if not names:
        return None
    for name in names:
        if name not in libraries.names():
            raise unknown("library in KEMBENCH_CONTAINER_LIBRARIES:", name, libraries.names())
    built = [name for name in names if name != "openssl"]
    copied = providers.openssl_files() if "openssl" in names else {}
    copied = {f"openssl/{name}": path for name, path in copied.items()}
    below = {name: files[name] for name in ("requirements.txt", "docker/Dockerfile")}
    salt = (
        settings.base_image,
        [providers.build_digest(name) for name in built],
        sorted(machine.features()),
    )
    tag = f"kembench-libraries:{own_code.digest(below | copied, salt)}"
    if not _find(engine, tag):
        say(f"Building the image {tag} with {', '.join(names)}; each takes a few minutes, once")
        _build(engine, settings, tag, "libraries", files | copied, {"LIBRARIES": " ".join(built)})
    return tag


def _find(engine: Engine, reference: str) -> RunnerImage | None:
    done = engine.call("image", "inspect", _DESCRIPTION, "--", reference)
    if done.returncode != 0:
        return None
    digest, _, commit = done.stdout.strip().partition(" ")
    return RunnerImage(f"sha256:{digest.removeprefix('sha256:')}", one_line(commit.replace("<no value>", "")))


def _build(
    engine: Engine,
    settings: ContainerSettings,
    tag: str,
    target: str,
    files: dict[str, Path],
    arguments: dict[str, str],
) -> RunnerImage:
    if not engine.podman and engine.call("buildx", "version").returncode != 0:
        raise KembenchError(f"building the runner image needs Docker's buildx plugin: {system.BUILDX}")
    given = {**arguments, "BASE_IMAGE": settings.base_image, "PIP_INDEX_URL": settings.pip_index_url}
    options = [f"--build-arg={name}={value}" for name, value in given.items() if value]
    if settings.build_network != "default":
        options.append(f"--network={settings.build_network}")
    if settings.ca_bundle:
        if not settings.ca_bundle.is_file():
            raise UsageError(f"KEMBENCH_CA_BUNDLE is {settings.ca_bundle}, which is not a file")
        options.append(f"--secret=id=ca_bundle,src={settings.ca_bundle.absolute()}")
    # Podman's cache does not notice that a mounted file has changed, but it does notice an argument.
    options.append(f"--build-arg=SOURCES={own_code.digest(files)}")
    options.append("--layers" if engine.podman else "--progress=plain")
    with tempfile.TemporaryDirectory(prefix="kembench-image-") as folder:
        for name, path in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, Path(folder, name))
        done = subprocess.run(
            [
                engine.program,
                "build",
                f"--tag={tag}",
                f"--target={target}",
                *options,
                "-f=docker/Dockerfile",
                ".",
            ],
            cwd=folder,
            env={**os.environ, "DOCKER_BUILDKIT": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            check=False,
        )
    if done.returncode != 0 or not (found := _find(engine, tag)):
        tail = "\n".join(done.stdout.splitlines()[-40:])
        raise KembenchError(
            f"the image {tag} did not build:\n{tail}\nWithout a registry, or behind a proxy, "
            "see KEMBENCH_BASE_IMAGE, KEMBENCH_BUILD_NETWORK and KEMBENCH_CA_BUNDLE in docs/containers.md"
        )
    return found

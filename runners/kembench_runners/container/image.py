"""The runner image, built from the very code that is running: a checkout or an installed wheel."""

import hashlib
import os
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

from kembench_results.errors import KembenchError, UsageError
from kembench_results.settings import shipped
from kembench_runners.container.engine import ContainerSettings, docker

REPOSITORY = "kembench-runner"
_LEFT_OUT = ("__pycache__", "_data", "target", "tests")


def image_id(settings: ContainerSettings, say: Callable[[str], None]) -> str:
    """Builds the image unless the engine has one of these sources, or KEMBENCH_RUNNER_IMAGE names one."""
    if settings.runner_image:
        if found := _find(settings.runner_image):
            return found
        raise UsageError(f"KEMBENCH_RUNNER_IMAGE is {settings.runner_image}, but Docker has no such image")
    files = dict(context())
    tag = tag_for(files, settings.base_image)
    if found := _find(tag):
        return found
    say(f"Building the image {tag}; the first one takes a few minutes")
    return _build(tag, files, settings)


def tag_for(files: dict[str, Path], base_image: str | None) -> str:
    digest = hashlib.sha256(repr(base_image).encode())
    for name, path in files.items():
        digest.update(os.fsencode(name) + hashlib.sha256(path.read_bytes()).digest())
    return f"{REPOSITORY}:{digest.hexdigest()[:16]}"


def context() -> Iterator[tuple[str, Path]]:
    """Each file that the wheel is made of, by its name in a checkout."""
    wheel = tomllib.loads(shipped("pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    roots = {name: shipped(name) for name in wheel["force-include"]}
    for name in wheel["packages"]:
        spec = find_spec(name.rpartition("/")[2])
        assert spec and spec.origin
        roots[name] = Path(spec.origin).parent
    for name, root in roots.items():
        if root.is_file():
            yield name, root
        for folder, folders, files in os.walk(root):
            folders[:] = sorted(each for each in folders if each[0] != "." and each not in _LEFT_OUT)
            for path in sorted(Path(folder, each) for each in files if each[0] != "."):
                if path.is_file():
                    yield f"{name}/{path.relative_to(root)}", path


def _find(reference: str) -> str | None:
    done = docker("image", "inspect", "--format={{.Id}}", "--", reference)
    return done.stdout.strip() if done.returncode == 0 else None


def _build(tag: str, files: dict[str, Path], settings: ContainerSettings) -> str:
    options = [f"--tag={tag}", "--target=runner", "--progress=plain", f"--network={settings.build_network}"]
    if settings.base_image:
        options.append(f"--build-arg=BASE_IMAGE={settings.base_image}")
    if settings.ca_bundle:
        if not settings.ca_bundle.is_file():
            raise UsageError(f"KEMBENCH_CA_BUNDLE is {settings.ca_bundle}, which is not a file")
        options.append(f"--secret=id=ca_bundle,src={settings.ca_bundle.absolute()}")
    if settings.pip_index_url:
        options.append(f"--build-arg=PIP_INDEX_URL={settings.pip_index_url}")
    with tempfile.TemporaryDirectory(prefix="kembench-image-") as folder:
        for name, path in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, Path(folder, name))
        done = subprocess.run(
            ["docker", "build", *options, "--file=docker/Dockerfile", "."],
            cwd=folder,
            env={**os.environ, "DOCKER_BUILDKIT": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            check=False,
        )
    if done.returncode != 0 or not (found := _find(tag)):
        tail = "\n".join(done.stderr.splitlines()[-40:])
        raise KembenchError(
            f"the runner image did not build:\n{tail}\nWithout a registry, or behind a proxy, "
            "see KEMBENCH_BASE_IMAGE, KEMBENCH_BUILD_NETWORK and KEMBENCH_CA_BUNDLE in docs/containers.md"
        )
    return found

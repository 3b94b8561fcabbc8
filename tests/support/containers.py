"""The Docker engine and the images that the container tests share."""

import fcntl
import os
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from support.tools import lacking, need

ROOT = Path(__file__).parents[2]
OFFICIAL = {"KEMBENCH_BASE_IMAGE": "debian:bookworm-slim", "KEMBENCH_POSTGRES_IMAGE": "postgres:15-bookworm"}


def docker(*arguments, check=True, env=None):
    done = subprocess.run(
        ["docker", *map(str, arguments)], capture_output=True, text=True, env={**os.environ, **(env or {})}
    )
    assert not check or done.returncode == 0, f"{done.args}\n{done.stdout}\n{done.stderr[-6000:]}"
    return done


def containers_of(pid):
    """The names of the containers, in any state, that this kembench process started."""
    return docker(
        "ps", "--all", "--format={{.Names}}", f"--filter=name=^kembench-[a-z]+-{pid}-"
    ).stdout.split()


@contextmanager
def _alone():
    """Test processes wait for the one that makes an image."""
    with Path(tempfile.gettempdir(), f"kembench-test-images-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@cache
def base_image(variable):
    """The one that the variable names, the official one if it has been pulled, or else a stand-in."""
    need("docker")
    if docker("info", check=False).returncode:
        lacking("needs a running Docker engine")
    if docker("buildx", "version", check=False).returncode:
        lacking("needs Docker's buildx plugin")
    wanted = os.environ.get(variable) or OFFICIAL[variable]
    if docker("image", "inspect", wanted, check=False).returncode == 0:
        return wanted
    if os.geteuid():
        lacking(f"needs `docker pull {wanted}`, or root to make a stand-in")
    need("debootstrap")
    script = [ROOT / "scripts/stand-in-images.sh", *(["debian"] if variable == "KEMBENCH_BASE_IMAGE" else [])]
    with _alone():
        done = subprocess.run(script, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-6000:]
    return dict(line.split("=") for line in done.stdout.split())[variable]


@cache
def runner_image():
    """Its id. Built as `kembench run --docker` builds it."""
    from kembench_runners.places.container import image
    from kembench_runners.places.container.engine import ContainerSettings, Engine

    settings = ContainerSettings(base_image=base_image("KEMBENCH_BASE_IMAGE"))
    with _alone():
        return image.runner_image(Engine.find(), settings, print).id

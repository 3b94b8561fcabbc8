"""The Python packages that the harness needs on another machine, which may have no pip and no network.

Those installed here are copied if they fit that machine. The others are fetched here, for it.
"""

import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections.abc import Callable
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from packaging import tags
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from kembench_harness.cache import provide
from kembench_results.errors import KembenchError
from kembench_results.settings import Settings, shipped
from kembench_runners.protocol.wire import Greeting

# The service, the database and the terminal stay here.
NOT_SENT = {
    *(
        "alembic",
        "fastapi",
        "fastapi-offline",
        "httpx",
        "jinja2",
        "limits",
        "matplotlib",
        "plotly",
        "procrastinate",
    ),
    *("psycopg", "rich", "sqlalchemy", "typer", "uvicorn"),
}
_MANYLINUX_2014 = 17


@cache
def _needed() -> dict[str, metadata.Distribution]:
    waiting: list[str] = tomllib.loads(shipped("pyproject.toml").read_text())["project"]["dependencies"]
    found: dict[str, metadata.Distribution] = {}
    while waiting:
        wanted = Requirement(waiting.pop())
        name = canonicalize_name(wanted.name)
        applies = not wanted.marker or wanted.marker.evaluate({"extra": ""})
        if applies and name not in found and name not in NOT_SENT:
            found[name] = metadata.distribution(name)
            waiting += found[name].requires or []
    return dict(sorted(found.items()))


def platforms(machine: Greeting) -> list[str]:
    """Returns the platforms of the wheels that run there, the best first."""
    if not machine.glibc:
        return [f"musllinux_1_{minor}_{machine.architecture}" for minor in (2, 1)]
    newest = int(machine.glibc.split(".")[1])
    names = [f"manylinux_2_{minor}" for minor in range(newest, _MANYLINUX_2014 - 1, -1)]
    return [f"{name}_{machine.architecture}" for name in [*names, "manylinux2014"]]


def name_for(machine: Greeting) -> str:
    versions = [(name, installed.version) for name, installed in _needed().items()]
    identity = (versions, machine.abi, machine.architecture, machine.glibc)
    return f"packages-{hashlib.sha256(repr(identity).encode()).hexdigest()[:16]}"


def archive_for(machine: Greeting, say: Callable[[str], None]) -> bytes:
    """Packs the packages, once for each kind of machine. Programs are in the archive's `bin`."""

    def make(draft: Path) -> None:
        with tarfile.open(draft, "w:gz", compresslevel=1, dereference=True) as archive:
            for name, installed in _needed().items():
                if fits(installed, machine):
                    _copy(installed, archive)
                else:
                    say(f"Fetching {name} for Python {_version(machine)} on {machine.architecture}")
                    _fetch(name, installed.version, machine, archive)

    return provide(Settings().cache_dir / "libraries" / f"{name_for(machine)}.tar.gz", make).read_bytes()


def fits(installed: metadata.Distribution, machine: Greeting) -> bool:
    accepted = {
        *tags.cpython_tags(machine.python, [machine.abi], platforms(machine)),
        *tags.compatible_tags(machine.python, None, platforms(machine)),
    }
    lines = (installed.read_text("WHEEL") or "").splitlines()
    own = {tag for line in lines if line.startswith("Tag:") for tag in tags.parse_tag(line[4:].strip())}
    pythons = Requirement(f"python{''.join(installed.metadata.get_all('Requires-Python', []))}").specifier
    return bool(own & accepted and installed.files) and f"{_version(machine)}.99" in pythons


def _version(machine: Greeting) -> str:
    return ".".join(map(str, machine.python))


def _wanted(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if {"__pycache__", "tests"} & set(Path(entry.name).parts) else entry


def _copy(installed: metadata.Distribution, archive: tarfile.TarFile) -> None:
    for file in installed.files or ():
        if ".." not in file.parts:
            archive.add(file.locate(), str(file), filter=_wanted)
        elif file.parent.name == "bin":
            archive.add(file.locate(), f"bin/{file.name}")


def _fetch(name: str, version: str, machine: Greeting, archive: tarfile.TarFile) -> None:
    """Adds the version that is installed here, or else the newest that has a wheel for that machine."""
    pip = [sys.executable, "-m", "pip"] if find_spec("pip") else [shutil.which("pip3") or "pip"]
    options = ["--no-deps", "--only-binary=:all:", "--disable-pip-version-check"]
    options += [f"--python-version={_version(machine)}", "--implementation=cp", f"--abi={machine.abi}"]
    options += [f"--platform={platform}" for platform in platforms(machine)]

    def call(command: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        words = [*pip, command, *options, *arguments]
        try:
            return subprocess.run(words, input="", capture_output=True, errors="replace", check=False)
        except FileNotFoundError:
            raise KembenchError(f"fetching {name} for another machine needs pip here") from None

    for requirement in (f"{name}=={version}", name):
        with tempfile.TemporaryDirectory(prefix="kembench-package-") as folder:
            # An older pip's `install` holds Requires-Python against the Python here; `download` does not.
            if (done := call("download", f"--dest={folder}", requirement)).returncode == 0:
                wheel, target = str(next(Path(folder).glob("*.whl"))), f"--target={folder}/files"
                done = call(
                    "install", "--no-index", "--no-compile", "--ignore-requires-python", target, wheel
                )
            if done.returncode == 0:
                archive.add(f"{folder}/files", ".", filter=_wanted)
                return
    cause = "\n".join(done.stderr.strip().splitlines()[-3:])
    raise KembenchError(
        f"cannot fetch {name} for Python {_version(machine)} on {platforms(machine)[0]}; "
        f"this machine must reach a package index once for each kind of machine:\n{cause}"
    )

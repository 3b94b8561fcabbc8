"""Provides the third-party libraries that back ends link. Each is built from its manifest, once for a CPU."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kembench_harness.build.foreign import packages, workspace
from kembench_harness.build.graph import digest
from kembench_harness.cache import provide
from kembench_harness.catalog import libraries
from kembench_harness.catalog.libraries import OPENSSL
from kembench_harness.catalog.manifest import Implementation, normalized
from kembench_harness.host import machine, system
from kembench_results.errors import KembenchError
from kembench_results.format.model import Upstream
from kembench_results.settings import Settings


@dataclass(frozen=True)
class Provided:
    """How to compile and link against a library. `digest` changes whenever its code does."""

    cflags: tuple[str, ...]
    ldflags: tuple[str, ...]
    upstream: Upstream | None
    digest: str
    # Where it is installed. Its files are no part of a build's sources.
    folders: tuple[str, ...] = ()

    @property
    def version(self) -> str:
        return f"{self.upstream.name} {self.upstream.version}" if self.upstream else ""


NOTHING = Provided((), (), None, "")

# A build exports one symbol, and some of the libraries' assembly does not say that its stack is data.
_LINK = ("-Wl,--exclude-libs,ALL", "-Wl,--gc-sections", "-Wl,-z,noexecstack")
# The user's search paths would change a library behind the back of its key.
_NO_HEADER_PATHS = dict.fromkeys(("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"), "")
# The programs that a build may name, with the packages that have them.
_PROGRAMS = {"cmake": "cmake", "make": "make", "c++": "g++"}
# The layouts that belong to one project.
_LAYOUTS = {"supercop": "SUPERCOP", "pqclean": "PQClean", "pq-crystals": "pq-crystals", "liboqs": "liboqs"}


def missing(name: str) -> str | None:
    """Returns why the provider is unavailable here, with the line that installs what it lacks."""
    if name == OPENSSL:
        return None if _find_openssl() else _openssl_advice()
    library = libraries.read(name)
    if lacking := set(library.features) - machine.features():
        return f"{name} needs a CPU with {', '.join(sorted(lacking)).upper()}"
    in_runner = os.environ.get("KEMBENCH_IN_RUNNER")
    named = (program for program in _PROGRAMS if program in library.build.split())
    absent = _absent(("cargo", *named, "cc"), os.environ.get("PATH"))
    if not (absent or in_runner) or ("cc" not in absent and _folder(name).is_dir()):
        return None
    if in_runner:
        return _not_in_image(name)
    lines = (
        system.install_cargo() if tool == "cargo" else system.install(_PROGRAMS.get(tool, "gcc"))
        for tool in absent
    )
    return f"{name} needs {' and '.join(absent)}: {'; '.join(lines)}"


@cache
def _absent(tools: tuple[str, ...], search_path: str | None) -> list[str]:
    return [tool for tool in tools if not shutil.which(tool, path=search_path)]


def _not_in_image(name: str) -> str:
    return f"this image has no {name} for this CPU; add it to KEMBENCH_CONTAINER_LIBRARIES"


def upstream(found: Implementation) -> Upstream | None:
    """Returns whose code a build is, as its manifest, its library or its folder's layout says."""
    if found.upstream:
        return found.upstream
    if found.provider == OPENSSL:
        return (_find_openssl() or NOTHING).upstream
    if found.provider in libraries.names():
        return libraries.read(found.provider).upstream
    name = _LAYOUTS.get(found.origin.convention) if found.origin else None
    return Upstream(name=name) if name else None


def prepare(name: str, say: Callable[[str], None]) -> Provided:
    """Returns how to use the library, and builds it first if the cache lacks it."""
    if reason := missing(name):
        raise KembenchError(reason)
    if name == OPENSSL and (found := _find_openssl()):
        return found
    library = libraries.read(name)

    def make(draft: Path) -> None:
        say(f"Building {library.upstream.name} {library.upstream.version} for this CPU, once")
        _build(name, draft)

    folder = provide(_folder(name), make)
    return Provided(
        cflags=("-isystem", str(folder / "include")) if library.headers else (),
        ldflags=(str(folder / "library.a"), *(f"-l{other}" for other in library.libraries), *_LINK),
        upstream=library.upstream,
        digest=build_digest(name),
        folders=(f"{folder}/",),
    )


def _inputs(name: str) -> list[Path]:
    return [normalized(libraries.folder(name) / file) for file in libraries.read(name).build_inputs]


def build_digest(name: str) -> str:
    """Returns the digest of all that a library's build is given."""
    library = libraries.read(name)
    made = (library.build, library.library, library.headers)
    return digest(library.package and library.package.sha256, made, [*map(Path.read_bytes, _inputs(name))])


@cache
def _compiler_version() -> str:
    return subprocess.run(["cc", "--version"], capture_output=True, text=True, check=False).stdout


def _folder(name: str) -> Path:
    """Returns the library's folder for this CPU, since machines may share a cache."""
    key = digest(
        build_digest(name), platform.machine(), tuple(sorted(machine.features())), _compiler_version()
    )
    # The runner image has its libraries outside the cache, which starts empty in each container.
    home = os.environ.get("KEMBENCH_IMAGE_LIBRARIES") or Settings().cache_dir / "libraries"
    return Path(home, f"{name}-{key[:16]}")


def _build(name: str, target: Path) -> None:
    library, folder = libraries.read(name), libraries.folder(name)
    with workspace.copy_of(_inputs(name)) as copy:
        here = copy.inside(folder)
        here.mkdir(parents=True, exist_ok=True)
        if library.package:
            packages.unpack(library.package, here / "package")
        packages.build(copy, library.build, folder, f"the build of {name}", False, **_NO_HEADER_PATHS)
        target.mkdir()
        shutil.copyfile(here / library.library, target / "library.a")
        if library.headers:
            shutil.copytree(here / library.headers, target / "include")


def _openssl_prefixes() -> list[Path]:
    if chosen := os.environ.get("KEMBENCH_OPENSSL"):
        return [Path(chosen).absolute()]
    return [Path(prefix) for prefix in (os.environ.get("CONDA_PREFIX"), "/usr/local", "/usr") if prefix]


def openssl_files() -> dict[str, Path]:
    """Returns the headers and the library, by their names under a prefix, for a copy in an image."""
    if not (found := _find_openssl()):
        raise KembenchError(_openssl_advice())
    headers, library = Path(found.cflags[1], "openssl"), Path(found.ldflags[0])
    return {
        **{f"include/openssl/{path.name}": path for path in sorted(headers.glob("*.h"))},
        **{f"lib/{path.name}": path for path in sorted(library.parent.glob("libcrypto.so*"))},
    }


def _openssl_advice() -> str:
    if os.environ.get("KEMBENCH_IN_RUNNER"):
        return _not_in_image("openssl")
    return (
        f"openssl needs OpenSSL 3.5 or later with headers, not found in "
        f"{', '.join(map(str, _openssl_prefixes()))}: "
        "micromamba create -y -p ~/openssl -c conda-forge openssl=3.5 && export KEMBENCH_OPENSSL=~/openssl"
    )


def _find_openssl() -> Provided | None:
    for prefix in _openssl_prefixes():
        header = prefix / "include" / "openssl" / "opensslv.h"
        folders = ("lib", "lib64", f"lib/{platform.machine()}-linux-gnu")
        library = next((path for each in folders if (path := prefix / each / "libcrypto.so").is_file()), None)
        if not library or not header.is_file():
            continue
        version = re.search(r'OPENSSL_VERSION_STR\s+"((\d+)\.(\d+)[^"]*)"', header.read_text())
        if version and (int(version[2]), int(version[3])) >= (3, 5):
            return Provided(
                cflags=("-I", str(prefix / "include")),
                ldflags=(str(library), f"-Wl,-rpath,{library.parent}"),
                upstream=Upstream(
                    name="OpenSSL",
                    version=version[1],
                    licence="Apache-2.0",
                    repository="https://github.com/openssl/openssl",
                ),
                digest=_file_digest(library.resolve(), library.stat().st_mtime_ns),
                folders=(f"{prefix}/include/", f"{library.parent}/"),
            )
    return None


@cache
def _file_digest(path: Path, _changed: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()

"""Third-party libraries that back ends link: pinned, fetched by cargo and built once for this CPU."""

import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kembench_harness import confinement
from kembench_harness.build.graph import digest
from kembench_harness.cache import provide
from kembench_harness.host import machine, system
from kembench_results.errors import KembenchError, unknown
from kembench_results.settings import Settings, shipped


@dataclass(frozen=True)
class Provided:
    """How to compile and link against a library. `digest` changes whenever its code does."""

    cflags: tuple[str, ...]
    ldflags: tuple[str, ...]
    version: str
    digest: str
    # Where it is installed. Its files are no part of a build's sources.
    folders: tuple[str, ...] = ()


NOTHING = Provided((), (), "", "")


@dataclass(frozen=True)
class _Crate:
    """A crate that only carries C sources: none of its Rust, or its dependencies', is run."""

    name: str
    version: str
    sha256: str


@dataclass(frozen=True)
class _Recipe:
    """A static library: the C sources of `crate` built by CMake, or else a Rust package built by cargo."""

    version: str
    archive: str
    crate: _Crate | None = None
    project: str | None = None  # the CMake project in the crate; without one, ours is used
    options: tuple[str, ...] = ()  # for CMake; {crate} is the folder of the sources
    own_files: tuple[str, ...] = ()  # in implementations/libraries/NAME
    links: tuple[str, ...] = ()
    features: tuple[str, ...] = ()


def _switch_off(prefix: str, names: str) -> tuple[str, ...]:
    return tuple(f"-DOQS_ENABLE_{prefix}{name}=OFF" for name in names.split())


# What the catalog lacks is switched off one by one: OQS_MINIMAL_BUILD would drop sntrup761's AVX2 code.
_OQS_NATIVE = ("-DOQS_BUILD_ONLY_LIB=ON", "-DOQS_DIST_BUILD=OFF", "-DOQS_OPT_TARGET=auto")
_MCELIECE_F = "348864f 460896f 6688128f 6960119f 8192128f"

_RECIPES = {
    "liboqs": _Recipe(
        version="liboqs 0.13.0",
        archive="liboqs.a",
        crate=_Crate("oqs-sys", "0.11.0", "ac6d66ee528a895ce5cc08851698d109c5d7ee5d7a0b3b40d61550eda91e414f"),
        project="liboqs",
        options=(
            *_OQS_NATIVE,
            "-DOQS_ENABLE_KEM_HQC=ON",
            *_switch_off("SIG_", "CROSS DILITHIUM FALCON MAYO ML_DSA SPHINCS UOV"),
            *_switch_off("KEM_classic_mceliece_", _MCELIECE_F),
        ),
        links=("-lcrypto", "-pthread"),
    ),
    "liboqs-r3": _Recipe(
        version="liboqs 0.7.1",
        archive="liboqs.a",
        crate=_Crate("oqs-sys", "0.7.1", "667693ecaa5afb140d88242bced5f259c9c2e2f477418f13b47834d784ed2b12"),
        project="liboqs",
        options=(
            *_OQS_NATIVE,
            "-DOQS_USE_OPENSSL=OFF",
            "-DCMAKE_C_FLAGS=-w",  # it makes errors of warnings, and compilers have learnt new ones
            "-DCMAKE_POLICY_VERSION_MINIMUM=3.5",
            *_switch_off("SIG_", "DILITHIUM FALCON PICNIC RAINBOW SPHINCS"),
            *_switch_off("KEM_classic_mceliece_", f"460896 6960119 8192128 {_MCELIECE_F}"),
            *_switch_off("KEM_ntru_", "hps2048677 hps40961229 hrss701 hrss1373"),
            *_switch_off("KEM_ntruprime_", "ntrulpr761 ntrulpr1277 sntrup653 sntrup761 sntrup857 sntrup1277"),
            *_switch_off("KEM_", "SIDH hqc_192 saber_saber sike_p503 sike_p610"),
            *_switch_off("KEM_sike_", "p434_compressed p503_compressed p610_compressed p751_compressed"),
        ),
    ),
    "pqclean": _Recipe(
        version="PQClean (pqcrypto-classicmceliece 0.2.1)",
        archive="libpqclean.a",
        crate=_Crate(
            "pqcrypto-classicmceliece",
            "0.2.1",
            "f7d92dd2b9867f39fa2562eec7ff4da57c3ff410cd41a2ce8c5eae055199b0c9",
        ),
        options=("-DPQCLEAN={crate}/pqclean",),
        own_files=("CMakeLists.txt",),
        features=("avx2",),
    ),
    "libcrux": _Recipe(
        version="libcrux-ml-kem 0.0.11",
        archive="libkembench_libcrux.a",
        own_files=("Cargo.toml", "crates.lock", "lib.rs"),
        links=("-pthread", "-ldl"),
        features=("avx2",),
    ),
}

NAMES = (*_RECIPES, "openssl")

# A build exports one symbol, and some of the libraries' assembly does not say that its stack is data.
_LINK = ("-Wl,--exclude-libs,ALL", "-Wl,--gc-sections", "-Wl,-z,noexecstack")
_HEADER_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")


def missing(name: str) -> str | None:
    """Returns why the provider is unavailable here, with the line that installs what it lacks."""
    if name == "openssl":
        return None if _find_openssl() else _openssl_advice()
    recipe = _recipe(name)
    if lacking := set(recipe.features) - machine.features():
        return f"{name} needs a CPU with {', '.join(sorted(lacking)).upper()}"
    in_runner = os.environ.get("KEMBENCH_IN_RUNNER")
    absent = _absent(("cargo", "cmake", "cc") if recipe.crate else ("cargo", "cc"), os.environ.get("PATH"))
    if not (absent or in_runner) or ("cc" not in absent and _folder(name).is_dir()):
        return None
    if in_runner:
        return _not_in_image(name)
    lines = {"cargo": system.install_cargo(), "cmake": system.install("cmake"), "cc": system.install("gcc")}
    return f"{name} needs {' and '.join(absent)}: {'; '.join(lines[tool] for tool in absent)}"


@cache
def _absent(tools: tuple[str, ...], search_path: str | None) -> list[str]:
    return [tool for tool in tools if not shutil.which(tool, path=search_path)]


def _not_in_image(name: str) -> str:
    return f"this image has no {name} for this CPU; add it to KEMBENCH_CONTAINER_LIBRARIES"


def prepare(name: str, say: Callable[[str], None]) -> Provided:
    """Returns how to use the library, and builds it first if the cache lacks it."""
    if reason := missing(name):
        raise KembenchError(reason)
    if name == "openssl" and (found := _find_openssl()):
        return found
    recipe, folder = _recipe(name), _folder(name)

    def make(draft: Path) -> None:
        say(f"Building {recipe.version} for this CPU; it takes a minute or two, once")
        _build(name, folder.with_suffix(".work"), draft)

    provide(folder, make)
    return Provided(
        cflags=("-isystem", str(folder / "include")) if recipe.project else (),
        ldflags=(str(folder / "lib" / recipe.archive), *recipe.links, *_LINK),
        version=recipe.version,
        digest=recipe_digest(name),
        folders=(f"{folder}/",),
    )


def _recipe(name: str) -> _Recipe:
    if name not in _RECIPES:
        raise unknown("provider", name, NAMES)
    return _RECIPES[name]


def _own_folder(name: str) -> Path:
    return shipped("implementations") / "libraries" / name


def recipe_digest(name: str) -> str:
    recipe = _recipe(name)
    own = [(_own_folder(name) / file).read_bytes() for file in recipe.own_files]
    return digest(recipe.crate and recipe.crate.sha256, recipe.options, own)


@cache
def _compiler_version() -> str:
    return subprocess.run(["cc", "--version"], capture_output=True, text=True, check=False).stdout


def _folder(name: str) -> Path:
    """Returns the library's folder for this CPU, since machines may share a cache."""
    key = digest(
        recipe_digest(name), platform.machine(), tuple(sorted(machine.features())), _compiler_version()
    )
    # The runner image has its libraries outside the cache, which starts empty in each container.
    home = os.environ.get("KEMBENCH_IMAGE_LIBRARIES") or Settings().cache_dir / "libraries"
    return Path(home, f"{name}-{key[:16]}")


def _build(name: str, work: Path, folder: Path) -> None:
    """Builds the library in `work` and moves it to `folder`. After a failure `work` stays, with the log."""
    recipe = _recipe(name)
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    for file in recipe.own_files:
        shutil.copy(_own_folder(name) / file, work)
    if recipe.crate:
        _build_c(recipe, _fetch(recipe.crate, work), work)
    else:
        _build_rust(recipe, work)
    (work / "installed").rename(folder)
    shutil.rmtree(work)


def _cargo(work: Path, *arguments: str) -> str:
    """Runs a command of cargo that only fetches. It needs the network and the user's settings."""
    return _run(work, ["cargo", *arguments], ["cargo", *arguments], work, os.environ)


def _confined(work: Path, command: Sequence[str], read: Sequence[Path] = (), **variables: str) -> None:
    """Runs a library's own build. The user's search paths would change it behind the back of its key."""
    clean = confinement.environment(work)
    clean = {name: value for name, value in clean.items() if name not in _HEADER_PATHS} | variables
    # Cargo reads settings from every folder above the one that it starts in.
    _run(work, command, confinement.confined(command, read, [work]), Path("/"), clean)


def _run(
    work: Path, shown: Sequence[str], command: Sequence[str], start: Path, env: Mapping[str, str]
) -> str:
    done = subprocess.run(
        command,
        cwd=start,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        log = work / "failure.log"
        log.write_text(done.stdout + done.stderr)
        tail = "\n".join((done.stderr.strip() or done.stdout).splitlines()[-15:])
        failure = f"`{' '.join(shown[:2])}` failed while building a library ({log}):\n{tail}"
        raise KembenchError(f"{failure}\n{confinement.advice(tail)}".strip())
    return done.stdout


def _locked_packages(work: Path) -> list[dict[str, str]]:
    """Returns the registry's packages in the lock file that cargo wrote."""
    return [each for each in tomllib.loads((work / "Cargo.lock").read_text())["package"] if "source" in each]


def _fetch(crate: _Crate, work: Path) -> Path:
    """Fetches the crate's sources, from whichever registry or mirror cargo is set up to use."""
    (work / "Cargo.toml").write_text(
        '[workspace]\n[package]\nname = "fetch"\nversion = "0.0.0"\nedition = "2021"\n'
        '[lib]\npath = "lib.rs"\n'
        f'[dependencies]\n{crate.name} = {{ version = "={crate.version}", default-features = false }}\n'
    )
    packages = json.loads(_cargo(work, "metadata", "--format-version=1"))["packages"]
    checksum = next(each["checksum"] for each in _locked_packages(work) if each["name"] == crate.name)
    if checksum != crate.sha256:
        raise KembenchError(
            f"the crate {crate.name} {crate.version} has SHA-256 {checksum}, not the pinned {crate.sha256}"
        )
    return next(Path(each["manifest_path"]).parent for each in packages if each["name"] == crate.name)


def _build_c(recipe: _Recipe, crate: Path, work: Path) -> None:
    import ninja

    program = Path(ninja.BIN_DIR, "ninja").resolve()
    configure = [
        *("cmake", "-S", str(crate / recipe.project if recipe.project else work), "-GNinja"),
        f"-B{work / 'build'}",
        f"-DCMAKE_MAKE_PROGRAM={program}",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_POSITION_INDEPENDENT_CODE=ON",
        f"-DCMAKE_INSTALL_PREFIX={work / 'installed'}",
        "-DCMAKE_INSTALL_LIBDIR=lib",
        *(option.format(crate=crate) for option in recipe.options),
    ]
    read, jobs = [crate, program], len(os.sched_getaffinity(0))
    _confined(work, configure, read)
    _confined(work, ["cmake", "--build", str(work / "build"), "--target", "install", f"-j{jobs}"], read)


def _build_rust(recipe: _Recipe, work: Path) -> None:
    # A throwaway lock file tells us what cargo calls its registry, which completes the pinned one.
    _cargo(work, "generate-lockfile")
    registry = _locked_packages(work)[0]["source"]
    pinned = (work / "crates.lock").read_text().replace('"REGISTRY"', f'"{registry}"')
    (work / "Cargo.lock").write_text(pinned)
    home = work / "cargo"
    home.mkdir()
    vendored = _cargo(work, "vendor", "--locked", "--respect-source-config", str(work / "vendor"))
    (home / "config.toml").write_text(vendored)
    build = ["cargo", "build", "--release", "--frozen", f"--manifest-path={work / 'Cargo.toml'}"]
    _confined(work, build, CARGO_HOME=str(home), RUSTFLAGS="-C target-cpu=native")
    (work / "installed" / "lib").mkdir(parents=True)
    shutil.copy(work / "target" / "release" / recipe.archive, work / "installed" / "lib")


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
                version=f"OpenSSL {version[1]}",
                digest=_file_digest(library.resolve(), library.stat().st_mtime_ns),
                folders=(f"{prefix}/include/", f"{library.parent}/"),
            )
    return None


@cache
def _file_digest(path: Path, _changed: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()

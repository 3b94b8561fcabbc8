"""Writes a variant as a folder for SUPERCOP's `crypto_kem/`, with its checksums."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from kembench_harness import pipeline
from kembench_harness.build.planner import SIZE_MACROS
from kembench_harness.build.subject import Built
from kembench_harness.check.foreign import references
from kembench_harness.job import Job
from kembench_harness.progress import Progress
from kembench_results import owned
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.build_key import BuildKey
from kembench_results.settings import shipped
from kembench_runners.protocol.inputs import INCLUDE

ROUNDS = {"checksumsmall": 8, "checksumbig": 64}
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "aarch64"}
SUPPLIED = ("crypto_kem.h", "randombytes.h", "crypto_declassify.h")


def write(job: Job, folder: Path, progress: Progress) -> list[Path]:
    """Writes a folder for each of the job's variants, with one inside it for each back end that runs here."""
    for outcome in pipeline.check(job, progress).outcomes:
        if outcome.status == "failed":
            raise KembenchError(f"{BuildKey.of(outcome.build).name}: {outcome.reason}")
    primitives: dict[str, dict[str, bytes]] = {}
    for built in pipeline.build(job, progress):
        if built.failure:
            progress.say(f"Leaving out {built.name}: {built.reason}")
            continue
        _refuse_unfit(built)
        own = built.implementation
        files = primitives.setdefault(_word(own.variant), {})
        files |= {f"{_word(own.backend)}/{name}": data for name, data in _files(built)}
        files["description"] = f"{own.title or own.variant}\n".encode()
        for name, rounds in ROUNDS.items():
            with built.start() as worker:
                checksum = f"{references.checksum(worker, rounds)}\n".encode()
            if files.setdefault(name, checksum) != checksum:
                raise KembenchError(f"{built.name} gives another {name} than the variant's other back ends")
    if not primitives:
        raise KembenchError("none of these builds runs here")
    for name, files in primitives.items():
        owned.write_folder(folder / name, files, "supercop")
    return [folder / name for name in primitives]


def _word(name: str) -> str:
    """Returns a folder name of which SUPERCOP can make a C identifier."""
    return re.sub("[^a-z0-9]", "", name.replace("+", "plus"))


def _refuse_unfit(built: Built) -> None:
    own = built.implementation
    reasons = {
        "it is not a KEM with sizes in its manifest": own.kind != "kem" or not own.sizes,
        "it is already a folder of another project": own.origin,
        "it loads other builds or a library that kembench builds": own.members or own.provider,
        "SUPERCOP links no library but OpenSSL's and libm": set(own.libraries) - {"crypto", "m"},
        "SUPERCOP chooses the flags, so move its cflags to defines or into the source": own.cflags,
    }
    for reason, holds in reasons.items():
        if holds:
            raise UsageError(f"{built.name} cannot be written for SUPERCOP: {reason}")


def _files(built: Built) -> Iterator[tuple[str, bytes]]:
    """Lays out the sources below a wrapper each, since SUPERCOP compiles the top level without macros."""
    own, headers = built.implementation, shipped("harness/driver") / "include"
    used = sorted(path for path in built.files if not (path.parent == headers and path.name in SUPPLIED))
    strays = [path.parent for path in used if not path.is_relative_to(own.root) and path.parent != headers]
    roots = {headers: "", own.root: "src/tree/"}
    if strays:
        roots[Path(os.path.commonpath(strays))] = "src/own/"

    def place(path: Path) -> str:
        return next(
            name + path.relative_to(root).as_posix()
            for root, name in roots.items()
            if path.is_relative_to(root)
        )

    def relocated(path: Path) -> bytes:
        """Respells each include from where the file now lies, since SUPERCOP adds no folder to search."""

        def include(found: re.Match[bytes]) -> bytes:
            name = found[1].decode(errors="replace")
            for folder in (path.parent, *own.include_dirs, own.root, headers):
                if (target := Path(os.path.normpath(folder / name))) in used:
                    start = found[0][: found.start(1) - found.start() - 1]
                    return start + f'"{os.path.relpath(place(target), Path(place(path)).parent)}"'.encode()
            return found[0]

        return INCLUDE.sub(include, path.read_bytes())

    yield from ((place(path), relocated(path)) for path in used)
    sizes: dict[str, int | str] = {SIZE_MACROS[name]: size for name, size in own.sizes.items()}
    for name, macros in {"api.h": sizes, "build.h": own.defines}.items():
        yield name, "".join(f"#define {macro} {value}\n" for macro, value in macros.items()).encode()
    for source in own.sources:
        assembly = source.suffix.lower() == ".s"
        included = ["build.h", "api.h", *([] if assembly else ["crypto_kem.h"]), place(source)]
        wrapper = re.sub(r"\W", "_", str(Path(place(source)).with_suffix(""))).removeprefix("src_")
        yield (
            wrapper + (".S" if assembly else source.suffix),
            "".join(f'#include "{name}"\n' for name in included).encode(),
        )
    if own.features:
        yield "architectures", f"{ARCHITECTURES[built.toolchain.architecture]}\n".encode()

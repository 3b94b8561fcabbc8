"""Names the functions at addresses in a binary, inlined ones included."""

import re
import shutil
import subprocess
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kembench_harness import confinement
from kembench_harness.build import elf
from kembench_harness.host import system
from kembench_results.errors import KembenchError

# Intrinsics and the C library's wrappers are inline functions too, but a reader counts them to the caller.
SYSTEM_HEADER = re.compile(r"/usr/include/|.*/lib(64)?/(gcc|clang|llvm)[^ ]*/include/")
# What the compiler adds to the name of a function that it has split or specialised.
CLONE = re.compile(r"(\.(constprop|isra|part|cold|lto_priv|llvm)(\.\d+)?)+$|\(.*")


class Function(NamedTuple):
    name: str
    file: str = ""


def require_tools() -> None:
    if not shutil.which("addr2line"):
        raise KembenchError(f"a profile needs addr2line: {system.install('binutils')}")


def locate(binary: Path, addresses: Collection[int]) -> dict[int, tuple[Function, ...]]:
    """Returns for each address its function, and then those that it was inlined into."""
    nameless: tuple[Function, ...] = (Function(f"[{binary.name}]"),)
    if (exported := _exported_only(binary)) is not None:
        return {
            address: next(((Function(name),) for name, code in exported if address in code), nameless)
            for address in addresses
        }
    command = ["addr2line", "--addresses", "--functions", "--inlines", "--demangle", "--exe", str(binary)]
    done = subprocess.run(
        confinement.confined(command, read=[binary]),
        input="".join(f"{address:#x}\n" for address in addresses),
        capture_output=True,
        errors="replace",
        check=False,
    )
    found = dict.fromkeys(addresses, nameless)
    for address, answer in re.findall(r"^0x(\w+)\n((?:(?!0x).*\n)*)", done.stdout, re.M):
        lines = answer.splitlines()
        chain = [
            Function(CLONE.sub("", name), place.rpartition(":")[0])
            for name, place in zip(lines[::2], lines[1::2], strict=False)
            if name != "??"
        ]
        own = tuple(function for function in chain if not SYSTEM_HEADER.match(function.file))
        found[int(address, 16)] = own or tuple(chain[-1:]) or nameless
    return found


@cache
def _exported_only(binary: Path) -> list[tuple[str, range]] | None:
    """Returns the functions of a stripped library, where addr2line would name the nearest, or else None."""
    if not binary.is_file():
        return []
    if any(elf.symbols(binary)):
        return None
    return [(one.name, one.addresses) for one in elf.symbols(binary, ".dynsym")]

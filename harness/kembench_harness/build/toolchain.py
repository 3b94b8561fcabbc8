"""A compiler with its flags: what it is, what it targets and how to run what it builds."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kembench_harness.catalog import architectures
from kembench_harness.host import machine, system
from kembench_harness.job import Compiler
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import one_line
from kembench_results.redaction import without_paths

DEFAULT_FLAGS = "-O3"
SWEEP_COMPILERS = ("gcc", "clang")
SWEEP_LEVELS = ("-O2", "-O3", "-Os")
SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-omit-frame-pointer")
# Turns on the assertions of implementations/lattice/ranges.h.
ASSERTIONS = ("-DKB_DEBUG=1",)
# Where the compiler's name for a feature is not the kernel's.
FEATURE_FLAGS = {
    "bmi1": "-mbmi",
    "sse4_1": "-msse4.1",
    "sse4_2": "-msse4.2",
    "pclmulqdq": "-mpclmul",
    "pni": "-msse3",
    "sha_ni": "-msha",
    "abm": "-mlzcnt",
}
# Compilers offer the other extensions of AArch64 only from Armv8.2 on.
ARMV8_0_EXTENSIONS = {"aes", "sha2", "crc", "lse", "rdma"}


@dataclass(frozen=True)
class Toolchain:
    name: str
    command: tuple[str, ...]
    flags: tuple[str, ...]
    version: str
    target: str
    sanitize: bool = False

    @property
    def architecture(self) -> str:
        return self.target.partition("-")[0]

    @property
    def native(self) -> bool:
        return self.architecture == machine.architecture()

    @property
    def all_flags(self) -> tuple[str, ...]:
        return self.flags + (SANITIZERS + ASSERTIONS if self.sanitize else ())

    def feature_flags(self, features: tuple[str, ...]) -> tuple[str, ...]:
        if self.architecture == "aarch64":
            return _aarch64_flags(features)
        if self.architecture != "x86_64":
            return ()
        return tuple(FEATURE_FLAGS.get(name, "-m" + name.replace("_", "")) for name in features)

    def lacks(self, features: tuple[str, ...]) -> str | None:
        """Returns why code that needs these CPU features cannot run, if it cannot."""
        emulated = architectures.AARCH64_FEATURES if self.architecture == "aarch64" else ()
        present = machine.features() if self.native else emulated
        if missing := [name for name in features if name not in present]:
            return f"{'this CPU' if self.native else self.architecture} lacks {', '.join(missing)}"
        return None

    def offers(self, feature: str) -> bool:
        """Returns whether the CPU has the feature, and the user's flags leave it on."""
        off = ("-mno-" + flag.removeprefix("-m") for flag in self.feature_flags((feature,)))
        return not self.lacks((feature,)) and not any(flag in self.flags for flag in off)

    def emulator(self) -> tuple[str, ...]:
        """Returns what to put before a program of this toolchain to run it."""
        if self.native:
            return ()
        program = f"qemu-{self.architecture}"
        if not shutil.which(program):
            raise KembenchError(f"{self.name} builds for {self.architecture}: {system.install('qemu-user')}")
        libc = Path(_ask(self.command, "-print-file-name=libc.so.6")).resolve()
        return (program, "-L", str(libc.parents[1]))


def _aarch64_flags(features: tuple[str, ...]) -> tuple[str, ...]:
    """Returns one -march that names all the extensions, which have no flags of their own."""
    extensions = {architectures.AARCH64_FEATURES.get(name, name) for name in features} - {""}
    if not extensions:
        return ()
    base = "armv8-a" if extensions <= ARMV8_0_EXTENSIONS else "armv8.2-a"
    return ("-march=" + "+".join([base, *sorted(extensions)]),)


def default_compiler() -> str:
    found = os.environ.get("CC") or next(filter(shutil.which, ("gcc", "clang", "cc")), None)
    if not found:
        raise KembenchError(f"no C compiler found: {system.install('build-essential', 'libssl-dev')}")
    return found


def _words(compiler: Compiler) -> tuple[tuple[str, ...], tuple[str, ...]]:
    cc = compiler.cc or default_compiler()
    cflags = DEFAULT_FLAGS if compiler.cflags is None else compiler.cflags
    try:
        return tuple(shlex.split(cc)) or ("",), tuple(shlex.split(cflags))
    except ValueError as error:
        raise UsageError(f"cannot read the compiler line {cc} {cflags}: {error}") from None


def name_of(compiler: Compiler) -> str:
    """Returns the name that tables show, such as `gcc -O3`. A compiler off the PATH gets a short hash."""
    (program, *rest), flags = _words(compiler)
    short = Path(program).name
    if short != program and shutil.which(short) != program:
        short += "@" + hashlib.sha256(program.encode()).hexdigest()[:4]
    name = one_line(without_paths(shlex.join([short, *rest, *flags])))
    if len(name) > 200:
        raise UsageError("a compiler line may have at most 200 characters")
    return name


def resolve(compiler: Compiler, sanitize: bool = False) -> Toolchain:
    command, flags = _words(compiler)
    if not shutil.which(command[0]):
        raise UsageError(f"compiler {command[0]!r} not found; install it, as with: {system.install('clang')}")
    name = name_of(compiler)
    # The compiler runs in a scratch folder.
    command = (str(Path(command[0]).absolute()), *command[1:]) if "/" in command[0] else command
    version = one_line(_ask(command, "--version").partition("\n")[0])
    targeting = (flag for flag in flags if flag.startswith("--target="))
    return Toolchain(name, command, flags, version, _ask((*command, *targeting), "-dumpmachine"), sanitize)


@cache
def _ask(command: tuple[str, ...], question: str) -> str:
    done = subprocess.run([*command, question], capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise UsageError(f"{shlex.join(command)} is not a C compiler: {question} failed")
    return done.stdout.strip()


@cache
def openssl_version(command: tuple[str, ...]) -> str:
    """Returns the version of OpenSSL whose headers this compiler finds, or nothing."""
    done = subprocess.run(
        [*command, "-E", "-P", "-x", "c", "-"],
        input="#include <openssl/opensslv.h>\nOPENSSL_VERSION_TEXT\n",
        capture_output=True,
        text=True,
        check=False,
    )
    found = re.search(r'"(OpenSSL [^"]*)"', done.stdout) if done.returncode == 0 else None
    return found[1] if found else ""

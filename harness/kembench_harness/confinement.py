"""Runs other people's code, and the tools that read it, so that it reaches only the files that it needs.

driver/confine/ applies the rules, with Landlock and seccomp. docs/confinement.md describes them.
"""

import functools
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kembench_harness import cache
from kembench_results.errors import KembenchError
from kembench_results.settings import Settings, shipped

# Of /etc, only what holds no secret.
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store"),
    *("/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/localtime", "/etc/os-release"),
    *("/etc/ssl/openssl.cnf", "/etc/pki/tls/openssl.cnf", "/etc/crypto-policies", "/etc/clang"),
    *("/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/sys/vm", "/proc/sys/crypto"),
    *("/sys/devices/system/cpu", "/sys/kernel/mm", "/dev/urandom", "/dev/random"),
)
# What lies beside a toolchain's `bin`. All of `share` would be too much: ~/.local/share holds the database.
TOOLCHAIN_PARTS = (
    *("lib", "lib64", "libexec", "include", "*-linux-*", "share/cmake*"),
    *("pkg", "versions", "version", "pyvenv.cfg"),
)
# The variables that steer compilers and loaders to the user's own folders.
SEARCH_PATHS = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "LD_RUN_PATH"),
    *("COMPILER_PATH", "GCC_EXEC_PREFIX", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "GOROOT", "RUSTUP_HOME"),
)
# The first is driver/denied.c's.
_DENIED = re.compile(
    r"^kembench denied: (reading|writing) (.+)|^.*(?:kembench denied|ermission denied).*", re.M
)
_PATH = re.compile(r"(?<![\w.])(?:\.\./|/)[^\s:'\"`\u2018\u2019,()]+")


def confined(
    command: Sequence[str], read: Iterable[Path] = (), write: Iterable[Path] = (), tools: bool = True
) -> list[str]:
    """Returns the command that runs `command` confined, or `command` itself where that is `missing`.

    It may read the system, `read` and what the user allows, and with `tools` the toolchains on the PATH.
    It may write only in `write`, and has no network. Relative paths start from the command's folder.
    """
    launcher, reason = _launcher(Settings())
    if reason:
        return list(command)
    program = shutil.which(command[0]) if os.sep not in command[0] else command[0]
    readable = [*always_readable(tools), *read]
    if program and Path(program).is_absolute():
        readable += _installation(Path(program))
    rules = [*(("-r", path) for path in dict.fromkeys(readable)), *(("-w", path) for path in write)]
    return [launcher, *(str(word) for rule in rules for word in rule), "--", *command]


def always_readable(tools: bool) -> list[Path]:
    """Returns what any confined tool may read, or any worker."""
    named = SEARCH_PATHS if tools else ("LD_LIBRARY_PATH", "OPENSSL_CONF", "OPENSSL_MODULES")
    allowed = os.pathsep.join(filter(None, (Settings().allow, *map(os.environ.get, named))))
    toolchains = _toolchains(os.environ.get("PATH", "")) if tools else ()
    return [*_existing(SYSTEM), *_folders(allowed), *toolchains]


def environment(scratch: Path) -> dict[str, str]:
    """Returns the variables of a confined tool: those that steer it, and no token or password."""
    names = (name for name in os.environ if name in ("PATH", *SEARCH_PATHS) or name.startswith("NIX_"))
    kept = {name: os.environ[name] for name in names}
    # These tools look for themselves in the true home folder.
    homes = {"RUSTUP_HOME": Path.home() / ".rustup", "PYENV_ROOT": Path.home() / ".pyenv"}
    found = {name: str(folder) for name, folder in homes.items() if folder.is_dir()}
    return found | kept | {"HOME": str(scratch), "TMPDIR": str(scratch), "LC_ALL": "C", "CCACHE_DISABLE": "1"}


def missing() -> str:
    """Returns why nothing is confined here, or nothing."""
    return _launcher(Settings())[1]


def advice(log: str) -> str:
    """Returns a sentence on the first denied access in a log and how to allow it, or nothing."""
    if not (line := _DENIED.search(log)) or missing():
        return ""
    lifted = "KEMBENCH_CONFINE=0 lifts that for code that you trust"
    words, paths = line[1] or _PATH.sub("", line[0]), [line[2]] if line[2] else _PATH.findall(line[0])
    if re.search(r"socket|connect|dial|resolve|network", words, re.I):
        return f"confinement denied it the network; {lifted}"
    if not paths:
        return f"confinement may have denied it an access; {lifted}"
    path = os.path.normpath(paths[-1])
    if re.search(r"creat|writ|touch|remove|output", words, re.I):
        return f"confinement denied it writing {path}; {lifted}"
    return (
        f"confinement denied it reading {path}; to allow that, name the file or its folder in KEMBENCH_ALLOW"
    )


def _launcher(settings: Settings) -> tuple[str, str]:
    """The program that confines, and why it cannot be used, if it cannot."""
    if not settings.confine:
        return "", "KEMBENCH_CONFINE turns confinement off"
    if not _host_compiler():
        return "", "there is no C compiler"
    path, state = _build_launcher(settings.cache_dir)
    if state != _state(path):
        _build_launcher.cache_clear()
        _build_launcher(settings.cache_dir)
    return str(path), _kernel_lacks(path)


def _state(path: Path) -> object:
    """Changes when the file does, and costs less than its hash."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_ctime_ns
    return None


@functools.cache
def _kernel_lacks(launcher: Path) -> str:
    done = subprocess.run([launcher, "--"], capture_output=True, text=True, check=False)
    return done.stderr.removeprefix("kembench: ").strip() or "the kernel refused it" * bool(done.returncode)


def _host_compiler() -> str | None:
    return _first_program(os.environ.get("PATH", ""), "cc", "gcc", "clang", os.environ.get("CC", ""))


@functools.cache
def _first_program(path: str, *names: str) -> str | None:
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


@functools.cache
def _build_launcher(cache_dir: Path) -> tuple[Path, object]:
    files = sorted(shipped("harness/driver/confine").glob("*.[ch]"))
    name = hashlib.sha256(
        b"".join([os.uname().machine.encode(), Path(__file__).read_bytes(), *map(Path.read_bytes, files)])
    ).hexdigest()

    def compile_(draft: Path) -> None:
        # A first run waits for this, and one compiler call is the quickest.
        *others, last = (str(file) for file in files if file.suffix == ".c")
        sources = [*(word for other in others for word in ("-include", other)), last]
        # It starts sooner if it is static, but not every system has a static C library.
        for linking in (["-static"], []):
            command = [str(_host_compiler()), *linking, "-o", str(draft), *sources]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
            if not done.returncode:
                return
        raise KembenchError(f"cannot build the program that confines others:\n{done.stderr}")

    path = cache.provide(cache_dir / "builds" / f"{name[:32]}.confine", compile_)
    return path, _state(path)


@functools.cache
def _existing(names: tuple[str, ...]) -> tuple[Path, ...]:
    """Without those that are links into another, as /bin is to /usr/bin."""
    found = [Path(name) for name in names if Path(name).exists()]
    return tuple(path for path in found if set(found).isdisjoint(path.resolve().parents))


def _folders(search_path: str) -> Iterator[Path]:
    return (Path(name).expanduser().absolute() for name in search_path.split(os.pathsep) if name)


@functools.cache
def _toolchains(search_path: str) -> tuple[Path, ...]:
    folders = (Path(name) for name in search_path.split(os.pathsep) if Path(name).is_absolute())
    return (Path.home() / ".rustup", *(part for folder in folders for part in _toolchain(folder)))


@functools.cache
def _installation(program: Path) -> tuple[Path, ...]:
    """The program, and the toolchain that it belongs to, also where it is named through a link."""
    return (program, *_toolchain(program.parent), *_toolchain(program.resolve().parent))


def _toolchain(folder: Path) -> list[Path]:
    """A folder of programs with what they need. Any other folder may hold the user's work, and gives none."""
    if folder.name not in ("bin", "sbin", "shims") or folder.resolve().is_relative_to("/usr"):
        return []
    parts = (path for part in TOOLCHAIN_PARTS for path in folder.parent.glob(part))
    return [folder, *parts] if folder.is_dir() else []

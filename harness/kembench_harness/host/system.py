"""The operating system: whether it can measure, and how it installs what is missing."""

import platform
import shutil
import subprocess
from functools import cache

from kembench_results.errors import UsageError

# By the family in /etc/os-release: the command, and the packages whose names differ from Debian's.
_INSTALLERS = {
    "debian": ("sudo apt install", {}),
    "fedora": (
        "sudo dnf install",
        {
            "build-essential": "gcc make",
            "g++": "gcc-c++",
            "libssl-dev": "openssl-devel",
            "libgmp-dev": "gmp-devel",
            "libntl-dev": "ntl-devel",
            "libsodium-dev": "libsodium-devel",
            "docker.io": "moby-engine",
        },
    ),
    "arch": (
        "sudo pacman -S",
        {
            "build-essential": "base-devel",
            "g++": "gcc",
            "libssl-dev": "openssl",
            "libgmp-dev": "gmp",
            "libntl-dev": "ntl",
            "libsodium-dev": "libsodium",
            "docker.io": "docker",
            "cargo": "rust",
        },
    ),
    "alpine": (
        "doas apk add",
        {
            "build-essential": "build-base linux-headers",
            "libssl-dev": "openssl-dev",
            "libgmp-dev": "gmp-dev",
            "qemu-user": "qemu-aarch64",
            "docker.io": "docker",
        },
    ),
    "macos": ("brew install", {"docker.io": "--cask docker"}),
}
# Debian 12 has no package of it, and `docker.io` comes without it.
BUILDX = "install the package docker-buildx, or docker-buildx-plugin from Docker's own repository"


def require_linux() -> None:
    if (name := platform.system()) != "Linux":
        raise UsageError(
            f"kembench builds and measures on Linux, and this is {'macOS' if name == 'Darwin' else name}. "
            "Add --on ssh://HOST to use a Linux machine that you can log in to, or --docker to use a "
            "container. Tables, exports and the dashboard work here."
        )


@cache
def without_aslr() -> tuple[str, ...]:
    """What starts a program at fixed addresses, where that is allowed.

    Debian 12's ASan crashes or loops in about one start of four on a kernel that randomizes
    32 bits of an address, as Ubuntu 24.04's does, also inside a container.
    """
    prefix = ("setarch", platform.machine(), "--addr-no-randomize")
    if (
        shutil.which("setarch")
        and not subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode
    ):
        return prefix
    return ()


def install(*packages: str) -> str:
    """The line that installs these Debian packages, or their counterparts, on this system."""
    for family in _families():
        if family in _INSTALLERS:
            command, names = _INSTALLERS[family]
            return " ".join([command, *(names.get(package, package) for package in packages)])
    return f"install what Debian calls {' '.join(packages)}"


def install_cargo() -> str:
    """A cargo that reads lock files of format 4. Debian 12's usual one is too old, and it has no rustup."""
    if "debian" not in _families():
        return install("cargo")
    if platform.freedesktop_os_release().get("VERSION_CODENAME") == "bookworm":
        return install("cargo-web")
    return f"{install('rustup')} && rustup default stable"


def _families() -> list[str]:
    if platform.system() == "Darwin":
        return ["macos"]
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return []
    return [release["ID"], *release.get("ID_LIKE", "").split()]

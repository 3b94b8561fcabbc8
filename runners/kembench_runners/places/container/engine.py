"""The engine, Docker or Podman: its settings, what it can enforce, and how it confines a container."""

import json
import os
import platform
import resource
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from kembench_harness import confinement
from kembench_harness.host import machine
from kembench_harness.host.cores import read_fact
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import one_line
from kembench_results.settings import shipped
from kembench_runners.protocol.wire import SCRATCH

USER = "10001:10001"
ANSWER_SECONDS = 120
STORE_BYPASS = Path("/sys/devices/system/cpu/vulnerabilities/spec_store_bypass")
# Each compiler takes memory and processes, and the limits do not grow with the machine.
MAX_CORES = 8
# The cgroup controllers that the limits need, by the names in Docker's `info`.
_CONTROLLERS = {"MemoryLimit": "memory", "PidsLimit": "pids", "CPUSet": "cpuset"}


class ContainerSettings(BaseSettings):
    """The containers' limits and image, from KEMBENCH_* variables."""

    model_config = SettingsConfigDict(env_prefix="KEMBENCH_", env_ignore_empty=True)

    container_memory_mib: int = Field(4096, ge=256, le=1 << 24)
    container_processes: int = Field(1024, ge=32, le=1 << 22)
    container_seconds: float = Field(4 * 3600, gt=0, le=1e7)
    runner_image: str | None = None
    base_image: str | None = None
    build_network: str = "default"
    pip_index_url: str | None = None
    ca_bundle: Path | None = None
    container_libraries: str = ""
    in_runner: bool = False

    @classmethod
    def read(cls) -> "ContainerSettings":
        try:
            return cls()
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(f"KEMBENCH_{str(first['loc'][0]).upper()}: {first['msg']}") from None


def _call(program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=ANSWER_SECONDS,
            start_new_session=True,  # A second Ctrl-C must not stop the removal of a container.
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise KembenchError(f"`{program} {arguments[0]}` gave no answer in {ANSWER_SECONDS} s") from None


def _info(program: str) -> dict[str, Any]:
    done = _call(program, "info", "--format", "{{json .}}")
    try:
        info: dict[str, Any] = json.loads(done.stdout)
    except ValueError:
        info = {}
    if not info.get("NCPU") and "host" not in info:
        cause = " ".join(info.get("ServerErrors") or []) or done.stderr
        raise KembenchError(f"cannot reach the {program.title()} engine: {one_line(cause, 300)}")
    return info


@dataclass(frozen=True)
class Engine:
    """A container engine. `podman` is a field, since many systems install Podman as `docker`."""

    program: str
    podman: bool
    cpus: int

    @classmethod
    def find(cls, program: str = "docker") -> "Engine":
        """Finds the engine, or else Podman. One that would ignore a limit is refused."""
        found = next((each for each in (program, "podman") if shutil.which(each)), None)
        if not found:
            raise KembenchError(f"containers need the `{program}` command, which is not on the PATH")
        info = _info(found)
        host = info.get("host")
        if host:
            # Without root, Podman lists the controllers of cgroup v1, though it cannot use them.
            usable = host.get("cgroupVersion") == "v2" or not host.get("security", {}).get("rootless")
            kept = (host.get("cgroupControllers") or []) if usable else []
        else:
            kept = [name for key, name in _CONTROLLERS.items() if info.get(key)]
        if absent := [name for name in _CONTROLLERS.values() if name not in kept]:
            raise KembenchError(
                f"{'Podman' if host else 'the Docker engine'} cannot enforce limits without the cgroup "
                f"controllers {', '.join(absent)}; a rootless engine needs cgroup v2 with them delegated"
            )
        return cls(found, bool(host), int(host["cpus"] if host else info["NCPU"]))

    def call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return _call(self.program, *arguments)

    @property
    def _is_here(self) -> bool:
        """Whether the engine uses this kernel. Docker Desktop has a VM, with its own numbers for CPUs."""
        return platform.system() == "Linux" and self.cpus == os.cpu_count()

    def cores(self) -> list[int]:
        """Returns the cores on which to compile and check."""
        return sorted(os.sched_getaffinity(0) if self._is_here else range(self.cpus))[-MAX_CORES:]

    def measuring_cpu(self, wanted: int | None) -> int:
        if self._is_here:
            return machine.choose_cpu(wanted)
        if wanted is not None and wanted >= self.cpus:
            raise UsageError(f"--cpu {wanted}: the container engine has only CPUs 0 to {self.cpus - 1}")
        return self.cpus - 1 if wanted is None else wanted

    def run_command(
        self, name: str, cpus: Sequence[int], settings: ContainerSettings, timed: bool
    ) -> list[str]:
        """Returns `docker run` up to the image. It mounts nothing, and only the scratch is writable."""
        memory = settings.container_memory_mib
        profile = "unconfined" if timed and self._filter_slows() else shipped("docker") / "seccomp.json"
        return [
            *(self.program, "run", "--rm", "--interactive", "--init", "--pull=never", "--log-driver=none"),
            f"--name={name}",
            "--network=none",
            "--ipc=none",
            "--read-only",
            f"--user={USER}",
            "--cap-drop=ALL",
            "--security-opt=no-new-privileges",
            f"--security-opt=seccomp={profile}",
            f"--memory={memory}m",
            f"--memory-swap={memory}m",
            f"--pids-limit={settings.container_processes}",
            "--ulimit=core=0",
            f"--cpuset-cpus={','.join(map(str, cpus))}",
            f"--tmpfs={SCRATCH}:exec,mode=1777,size={memory // 2}m",
            f"--workdir={SCRATCH}",
            f"--env=HOME={SCRATCH}",
            f"--env=KEMBENCH_HOME={SCRATCH / 'home'}",
            *(self._podman_options() if self.podman else []),
        ]

    def _filter_slows(self) -> bool:
        """Whether the engine's filter would turn speculative store bypass off, and ours can take its place.

        That is so before Linux 5.16, and runc before 1.2 refuses the flag against it. The filter with which
        kembench confines compilers and workers has the flag.
        """
        return self._is_here and "seccomp" in read_fact(STORE_BYPASS) and not confinement.missing()

    def _podman_options(self) -> list[str]:
        """Returns options that stop Podman adding writable folders, passing proxies and raising limits."""
        options = ["--read-only-tmpfs=false", "--http-proxy=false"]
        for name, limit in (("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC)):
            if self._is_here and (most := resource.getrlimit(limit)[1]) != resource.RLIM_INFINITY:
                # Podman lowers its own limit of processes to the kernel's pid_max, which is rarely less.
                options.append(f"--ulimit={name}={min(most, 32768)}")
        return options

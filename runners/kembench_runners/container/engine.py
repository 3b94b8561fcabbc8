"""The Docker engine: its settings, what it can enforce, and the command that starts a confined container."""

import json
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import one_line
from kembench_results.settings import shipped
from kembench_runners.protocol.wire import SCRATCH

USER = "10001:10001"
ANSWER_SECONDS = 120


class ContainerSettings(BaseSettings):
    """Read from KEMBENCH_* variables."""

    model_config = SettingsConfigDict(env_prefix="KEMBENCH_", env_ignore_empty=True)

    container_memory_mib: int = Field(4096, ge=256, le=1 << 24)
    container_processes: int = Field(1024, ge=32, le=1 << 22)
    container_seconds: float = Field(4 * 3600, gt=0, le=1e7)
    runner_image: str | None = None
    base_image: str | None = None
    build_network: str = "default"
    pip_index_url: str | None = None
    ca_bundle: Path | None = None
    in_runner: bool = False

    @classmethod
    def read(cls) -> "ContainerSettings":
        try:
            return cls()
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(f"KEMBENCH_{str(first['loc'][0]).upper()}: {first['msg']}") from None


def docker(*arguments: str) -> subprocess.CompletedProcess[str]:
    if not shutil.which("docker"):
        raise KembenchError("containers need the `docker` command, which is not on the PATH")
    try:
        return subprocess.run(
            ["docker", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=ANSWER_SECONDS,
            start_new_session=True,  # A second Ctrl-C must not stop the removal of a container.
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise KembenchError(f"`docker {arguments[0]}` gave no answer in {ANSWER_SECONDS} s") from None


def engine_cpus() -> int:
    """How many CPUs the engine has. One that would ignore our limits, as rootless ones may, is refused."""
    done = docker("info", "--format", "{{json .}}")
    try:
        info = json.loads(done.stdout)
    except ValueError:
        info = {}
    if not info.get("NCPU"):
        cause = " ".join(info.get("ServerErrors") or []) or done.stderr
        raise KembenchError(f"cannot reach the Docker engine: {one_line(cause, 300)}")
    controllers = {"MemoryLimit": "memory", "PidsLimit": "pids", "CPUSet": "cpuset"}
    if absent := [name for key, name in controllers.items() if not info.get(key)]:
        raise KembenchError(
            f"the Docker engine cannot enforce limits without the cgroup controllers {', '.join(absent)}; "
            "a rootless engine needs them delegated"
        )
    return int(info["NCPU"])


def confined(name: str, cpus: Sequence[int], settings: ContainerSettings) -> list[str]:
    """`docker run` up to the image. Nothing of the host is mounted, and only the scratch is writable."""
    memory = settings.container_memory_mib
    return [
        *("docker", "run", "--rm", "--interactive", "--init", "--pull=never", "--log-driver=none"),
        f"--name={name}",
        "--network=none",
        "--ipc=none",
        "--read-only",
        f"--user={USER}",
        "--cap-drop=ALL",
        "--security-opt=no-new-privileges",
        f"--security-opt=seccomp={shipped('docker') / 'seccomp.json'}",
        f"--memory={memory}m",
        f"--memory-swap={memory}m",
        f"--pids-limit={settings.container_processes}",
        "--ulimit=core=0",
        f"--cpuset-cpus={','.join(map(str, cpus))}",
        f"--tmpfs={SCRATCH}:exec,size={memory // 2}m",
        f"--workdir={SCRATCH}",
        f"--env=HOME={SCRATCH}",
        f"--env=KEMBENCH_HOME={SCRATCH / 'home'}",
        "--env=KEMBENCH_WITHOUT",
    ]

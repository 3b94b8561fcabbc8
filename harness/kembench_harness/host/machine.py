"""This machine: what it is, and what state it is in."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from kembench_harness.host import cores, system
from kembench_harness.host.cores import CPUS, read_fact
from kembench_harness.host.lock import exclusive as exclusive
from kembench_results.errors import UsageError
from kembench_results.format.model import Machine, one_line

STATUS = Path("/proc/self/status")
# The rest of /proc/cpuinfo's flags change with the kernel and the microcode, and would rename the machine.
INSTRUCTION_SETS = (
    *("sse", "ssse", "avx", "bmi", "aes", "vaes", "pclmul", "vpclmul", "sha", "gfni", "adx", "fma", "popcnt"),
    *("asimd", "pmull", "sve", "crc32"),
)


def cpuinfo() -> dict[str, str]:
    """The first processor's entry in /proc/cpuinfo."""
    return cores.cpuinfo(0)


def features() -> frozenset[str]:
    """Returns the CPU's features. KEMBENCH_WITHOUT hides some, as on a CPU that lacks them."""
    own = cpuinfo()
    return _without(own.get("flags") or own.get("Features", ""), os.environ.get("KEMBENCH_WITHOUT", ""))


@cache
def _without(present: str, hidden: str) -> frozenset[str]:
    return frozenset(present.split()) - set(hidden.replace(",", " ").split())


def architecture() -> str:
    return platform.machine()


def emulated() -> bool:
    """Whether this runs under QEMU, where the kernel describes another CPU or names the emulator."""
    foreign = "flags" in cpuinfo() and architecture() not in ("x86_64", "i686")
    foreign |= "CPU implementer" in cpuinfo() and not architecture().startswith(("aarch64", "arm"))
    return foreign or "QEMU TCG" in cpuinfo().get("model name", "")


def choose_cpu(wanted: int | None) -> int:
    """Returns the CPU to measure on: by default the last fast one, as the first takes most interrupts."""
    system.require_linux()
    allowed = sorted(os.sched_getaffinity(0))
    if wanted is not None and wanted not in allowed:
        raise UsageError(f"--cpu {wanted}: this process may use only CPUs {', '.join(map(str, allowed))}")
    return cores.fastest(allowed)[-1] if wanted is None else wanted


def conditions(cpu: int) -> dict[str, str]:
    virtual = "hypervisor" in features() or bool(read_fact(Path("/sys/hypervisor/type")))
    hidden = "unknown"
    turbo = {"0": "on", "1": "off"}.get(read_fact(CPUS / "intel_pstate/no_turbo"))
    turbo = turbo or {"1": "on", "0": "off"}.get(read_fact(CPUS / "cpufreq/boost"))
    # A guest that sees no sibling may still share its core with another guest.
    smt = {"1": "on", "0": hidden if virtual else "off"}.get(read_fact(CPUS / "smt/active"))
    return {
        "turbo": turbo or hidden,
        "SMT": smt or hidden,
        "governor": read_fact(CPUS / f"cpu{cpu}/cpufreq/scaling_governor") or hidden,
        "hypervisor": "yes" if virtual else "no" if architecture() == "x86_64" else hidden,
        "ASLR": {"0": "off", "": hidden}.get(read_fact(Path("/proc/sys/kernel/randomize_va_space")), "on"),
        "store bypass": _store_bypass(),
    }


def _store_bypass() -> str:
    """Returns whether a worker will have speculative store bypass. It turns that on unless forced."""
    found = re.search(r"^Speculation_Store_Bypass:\s*(.*)", read_fact(STATUS), re.M)
    if not found or found[1] == "unknown":
        return "unknown"
    return "off" if found[1] in ("thread force mitigated", "globally mitigated") else "on"


def describe(cpu: int, label: str = "") -> Machine:
    core, found = cores.core(cpu), conditions(cpu)
    # That slows ML-KEM by up to a quarter, so such figures are those of another machine.
    slowed = ", speculative store bypass off" if found["store bypass"] == "off" else ""
    return Machine(
        cpu=one_line(core.name, 200 - len(slowed)) + slowed,
        architecture=architecture(),
        microarchitecture=core.microarchitecture,
        features=tuple(sorted(flag for flag in features() if flag.startswith(INSTRUCTION_SETS))),
        label=label,
        conditions=found,
    )


@contextmanager
def pinned(*cpus: int) -> Iterator[None]:
    """Keeps this process on these CPUs. On a worker's own it sleeps, and leaves the sibling thread idle."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)

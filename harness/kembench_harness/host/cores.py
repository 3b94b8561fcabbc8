"""One core of this machine: its name, its kind where the CPU has two, and what its counters need."""

import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CPUINFO = Path("/proc/cpuinfo")
CPUS = Path("/sys/devices/system/cpu")
STAT = Path("/proc/stat")
PMUS = Path("/sys/bus/event_source/devices")
HIDDEN_KIND = "kind of core hidden"

# Family 6, by model.
INTEL_HYBRID = {
    "Alder Lake": (0x97, 0x9A),
    "Raptor Lake": (0xB7, 0xBA, 0xBF),
    "Meteor Lake": (0xAA, 0xAC),
    "Lunar Lake": (0xBD,),
    "Arrow Lake": (0xB5, 0xC5, 0xC6),
    "Panther Lake": (0xCC,),
    "Wildcat Lake": (0xD5,),
}
# Atom and Xeon Phi cores with AVX2, whose multiplication is slower than the Core line's.
INTEL_SMALL = {
    "Knights Landing": (0x57,),
    "Knights Mill": (0x85,),
    "Sierra Forest": (0xAF,),
    "Grand Ridge": (0xB6,),
    "Alder Lake-N": (0xBE,),
    "Clearwater Forest": (0xDD,),
}
INTEL_LARGE = {
    "Sandy Bridge": (0x2A, 0x2D),
    "Ivy Bridge": (0x3A, 0x3E),
    "Haswell": (0x3C, 0x3F, 0x45, 0x46),
    "Broadwell": (0x3D, 0x47, 0x4F, 0x56),
    "Skylake": (0x4E, 0x5E),
    "Skylake-SP or Cascade Lake": (0x55,),
    "Kaby Lake or Coffee Lake": (0x8E, 0x9E),
    "Comet Lake": (0xA5, 0xA6),
    "Ice Lake": (0x6A, 0x6C, 0x7D, 0x7E),
    "Tiger Lake": (0x8C, 0x8D),
    "Rocket Lake": (0xA7,),
    "Sapphire Rapids": (0x8F,),
    "Emerald Rapids": (0xCF,),
    "Granite Rapids": (0xAD, 0xAE),
}
# By implementer and part.
ARM = {
    (0x41, 0xD03): "Cortex-A53",
    (0x41, 0xD05): "Cortex-A55",
    (0x41, 0xD08): "Cortex-A72",
    (0x41, 0xD0B): "Cortex-A76",
    (0x41, 0xD0C): "Neoverse N1",
    (0x41, 0xD40): "Neoverse V1",
    (0x41, 0xD41): "Cortex-A78",
    (0x41, 0xD49): "Neoverse N2",
    (0x41, 0xD4F): "Neoverse V2",
    (0x61, 0x022): "Apple M1 Icestorm",
    (0x61, 0x023): "Apple M1 Firestorm",
    (0x61, 0x032): "Apple M2 Blizzard",
    (0x61, 0x033): "Apple M2 Avalanche",
}
# The instructions that a core can issue in a cycle, where both of its hardware threads share that.
ISSUE_WIDTHS = {
    4: (
        "Sandy Bridge",
        "Ivy Bridge",
        "Haswell",
        "Broadwell",
        "Skylake",
        "Kaby Lake or Coffee Lake",
        "Comet Lake",
    ),
    5: ("Tiger Lake", "Rocket Lake", "Zen", "Zen+", "Zen 2"),
    6: ("Sapphire Rapids", "Emerald Rapids", "Granite Rapids", "Alder Lake", "Raptor Lake", "Meteor Lake"),
}
# After a pause, some Intel cores run wide vector code at a quarter of its speed, which the scalar probes
# cannot see. On Ice Lake that begins within 1 ms, if at all. Zen needs only its caches filled.
WARM_UP_NS, SHORT_WARM_UP_NS = 3_000_000, 500_000
WARM_UPS_NS = {"Ice Lake": 1_000_000} | dict.fromkeys(("Zen 3", "Zen 4", "Zen 5"), SHORT_WARM_UP_NS)
WITHOUT_SMT = ("Lunar Lake", "Arrow Lake", "Panther Lake", "Wildcat Lake", "Sierra Forest", "Alder Lake-N")


@dataclass(frozen=True)
class Core:
    """`name` is part of the machine's key, so each kind of core has its own figures and quiet level."""

    name: str
    microarchitecture: str
    # Empty where all cores are alike.
    kind: str = ""
    # Cycles of a dependent 64-bit multiplication, where they are known.
    multiply_latency: int | None = None
    # The type that perf_event needs to count on this kind of core.
    pmu: int = 0
    # After this long, wide vector code runs at its steady speed.
    warm_up_ns: int = WARM_UP_NS


def read_fact(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


@cache
def _entries(path: Path) -> list[dict[str, str]]:
    return [
        {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in entry.split("\n"))}
        for entry in read_fact(path).split("\n\n")
    ]


def cpuinfo(cpu: int) -> dict[str, str]:
    """The processor's entry in /proc/cpuinfo, or else the first."""
    entries = _entries(CPUINFO)
    return next((entry for entry in entries if entry.get("processor") == str(cpu)), entries[0])


def _cpus_of(folder: Path, name: str = "cpus") -> set[int]:
    """Reads a list such as 0-11,16."""
    spans = (part.split("-") for part in read_fact(folder / name).split(",") if part)
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


def siblings(cpu: int) -> list[int]:
    """Returns the other hardware threads of the CPU's core, as far as this system sees them."""
    return sorted(_cpus_of(CPUS / f"cpu{cpu}/topology", "thread_siblings_list") - {cpu})


def apart_from(cpu: int) -> list[int]:
    """Returns the usable CPUs that are known to be on other cores. A hypervisor may hide that."""
    if "hypervisor" in cpuinfo(cpu).get("flags", "").split() and not siblings(cpu):
        return []
    return sorted(os.sched_getaffinity(0) - {cpu, *siblings(cpu)})


def like(cpu: int, cpus: Iterable[int]) -> int | None:
    """Returns the last of the CPUs that is of this one's kind and is not its sibling."""
    others = sorted(set(cpus) - {cpu, *siblings(cpu)}, reverse=True)
    return next((other for other in others if core(other) == core(cpu)), None)


def busy_and_idle(cpus: Sequence[int]) -> tuple[int, int]:
    """Returns the clock ticks that these CPUs have spent working and idle since boot."""
    lines = (line.split() for line in read_fact(STAT).splitlines()) if cpus else ()
    own = [list(map(int, line[1:9])) for line in lines if line[0] in [f"cpu{cpu}" for cpu in cpus]]
    idle = sum(sum(ticks[3:5]) for ticks in own)
    return sum(map(sum, own)) - idle, idle


def issue_width(microarchitecture: str) -> int | None:
    name = microarchitecture.partition(",")[0]
    return next((width for width, names in ISSUE_WIDTHS.items() if name in names), None)


def single_threaded(microarchitecture: str) -> bool:
    """Whether this kind of core has one hardware thread, and so never a neighbour."""
    name, _, kind = microarchitecture.partition(", ")
    return name in (*ARM.values(), *WITHOUT_SMT) or kind.endswith("E-core")


def _capacity(cpu: int) -> int:
    return int(read_fact(CPUS / f"cpu{cpu}/cpu_capacity") or 0)


def fastest(cpus: Sequence[int]) -> list[int]:
    """Returns those of the CPUs whose cores are of the fastest kind."""
    large = _cpus_of(PMUS / "cpu_core")
    if chosen := [cpu for cpu in cpus if cpu in large]:
        return chosen
    most = max(map(_capacity, cpus))
    return [cpu for cpu in cpus if _capacity(cpu) == most]


def has_counters() -> bool:
    return any(pmu.name.startswith(("cpu", "arm", "apple_")) for pmu in PMUS.glob("*"))


def core(cpu: int) -> Core:
    info = cpuinfo(cpu)
    kinds = [pmu for pmu in PMUS.glob("*") if pmu.name.startswith(("cpu_", "armv", "apple_"))]
    pmu = next((pmu for pmu in kinds if len(kinds) > 1 and cpu in _cpus_of(pmu)), None)
    kind, latency, numbers, known = "", None, "", ""
    # Cloud CPUs often have only a brand for a name; the numbers tell the generations apart.
    if "cpu family" in info:
        family, model = int(info["cpu family"]), int(info.get("model", 0))
        numbers = f" (family {family}, model {info.get('model', '?')})"
        if info.get("vendor_id") == "AuthenticAMD":
            known = _zen(family, model)
            latency = 3 if known else None
        elif info.get("vendor_id") == "GenuineIntel" and family == 6:
            known = _named(model, INTEL_HYBRID | INTEL_SMALL | INTEL_LARGE)
            kind = _intel_kind(cpu, model, info)
            large = "avx" in info.get("flags", "").split() and not _named(model, INTEL_SMALL)
            latency = 3 if large and kind in ("", "P-core") else None
    elif "CPU part" in info:
        numbers = f" (implementer {info.get('CPU implementer', '?')}, part {info['CPU part']})"
        known = ARM.get((int(info.get("CPU implementer", "0"), 0), int(info["CPU part"], 0)), "")
    guess = "" if known and "model name" in info else _by_features()
    if not known:
        # A hypervisor may hide the newest features.
        known = f"{guess} or later" if "hypervisor" in info.get("flags", "").split() else guess
    suffix = f", {kind}" if kind else ""
    name = f"{info.get('model name') or guess}{numbers}{suffix}"
    pmu_type = int(read_fact(pmu / "type") or 0) if pmu else 0
    return Core(name, known + suffix, kind, latency, pmu_type, WARM_UPS_NS.get(known, WARM_UP_NS))


def _by_features() -> str:
    import archspec.cpu

    return str(archspec.cpu.host().name)


def _named(model: int, names: Mapping[str, tuple[int, ...]]) -> str:
    return next((name for name, models in names.items() if model in models), "")


def _zen(family: int, model: int) -> str:
    if family == 0x17:
        return "Zen 2" if model >= 0x30 else "Zen+" if model in (0x08, 0x18) else "Zen"
    if family == 0x19:
        return "Zen 4" if model >> 4 in (0x1, 0x6, 0x7, 0x8, 0x9, 0xA) else "Zen 3"
    if family == 0x1A:
        return "Zen 6" if model >> 4 in (0x5, 0x8, 0x9, 0xA, 0xC) or 0xD8 <= model <= 0xEF else "Zen 5"
    return ""


def _intel_kind(cpu: int, model: int, info: dict[str, str]) -> str:
    if cpu in _cpus_of(PMUS / "cpu_core"):
        return "P-core"
    if cpu in _cpus_of(PMUS / "cpu_atom"):
        return "E-core"
    if cpu in _cpus_of(PMUS / "cpu_lowpower"):
        return "low-power E-core"
    # Some chips of a hybrid model have only P-cores, and bare Linux then shows one plain PMU.
    shown_alike = "hypervisor" not in info.get("flags", "").split() and (PMUS / "cpu").exists()
    return HIDDEN_KIND if _says_hybrid() or (_named(model, INTEL_HYBRID) and not shown_alike) else ""


def _says_hybrid() -> bool:
    """Returns whether the CPU reports two kinds of core, in bit 15 of EDX in CPUID leaf 7."""
    if platform.machine() == "x86_64":
        # It maps executable memory, which a sandbox may forbid.
        with suppress(ImportError, OSError):
            from archspec.vendor.cpuid.cpuid import CPUID

            return bool(CPUID()(7, 0)[3] >> 15 & 1)
    return False

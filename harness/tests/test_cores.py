"""Laptops with two kinds of core, in a made-up /proc and /sys."""

import os

import pytest

from kembench_harness.host import cores, machine
from kembench_results.format.model import Counter, machine_key

FLAGS = "sse avx avx2"


@pytest.fixture
def host(tmp_path, monkeypatch):
    def make(entries, files=()):
        text = "\n\n".join(
            "\n".join(f"{key}\t: {value}" for key, value in {"processor": cpu, **entry}.items())
            for cpu, entry in enumerate(entries)
        )
        for name, content in {"cpuinfo": text, **dict(files)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(len(entries))))

    for name, path in (("CPUINFO", "cpuinfo"), ("CPUS", "cpus"), ("PMUS", "pmus")):
        monkeypatch.setattr(cores, name, tmp_path / path)
    monkeypatch.setattr(cores, "_says_hybrid", lambda: False)
    return make


def x86(vendor, family, model, flags=FLAGS):
    return {"vendor_id": vendor, "cpu family": family, "model": model, "model name": "Chip", "flags": flags}


def test_a_hybrid_intel_laptop_is_measured_on_a_p_core_and_says_which(host):
    pmus = {"cpu_core/cpus": "0-3", "cpu_core/type": 4, "cpu_atom/cpus": "4-6,7", "cpu_atom/type": 10}
    host([x86("GenuineIntel", 6, 0x9A)] * 8, {f"pmus/{name}": text for name, text in pmus.items()})
    assert machine.choose_cpu(None) == 3
    large, small = cores.core(3), cores.core(7)
    assert (large.microarchitecture, large.multiply_latency, large.pmu) == ("Alder Lake, P-core", 3, 4)
    assert (small.microarchitecture, small.multiply_latency, small.pmu) == ("Alder Lake, E-core", None, 10)
    counter = Counter(kind="timer", name="rdtsc")
    assert len({machine_key(machine.describe(cpu), counter) for cpu in (0, 3, 4, 7)}) == 2


def test_a_second_core_is_of_the_same_kind_and_no_sibling(host):
    files = {"pmus/cpu_core/cpus": "0-3", "pmus/cpu_core/type": 4, "pmus/cpu_atom/cpus": "4-7"}
    files |= {"pmus/cpu_atom/type": 10, "cpus/cpu3/topology/thread_siblings_list": "2-3"}
    host([x86("GenuineIntel", 6, 0x9A)] * 8, files)
    assert cores.like(3, range(8)) == 1
    assert cores.like(3, range(2, 8)) is None


def test_a_virtual_machine_that_hides_the_kinds_gets_no_estimated_cycles(host):
    host([x86("GenuineIntel", 6, 0xBA, f"{FLAGS} hypervisor")] * 4)
    core = cores.core(3)
    assert core.multiply_latency is None
    assert core.name.endswith("kind of core hidden")


def test_a_chip_of_a_hybrid_model_with_only_p_cores_is_plain(host):
    host([x86("GenuineIntel", 6, 0x97)] * 4, {"pmus/cpu/type": 4})
    assert cores.core(3) == cores.Core("Chip (family 6, model 151)", "Alder Lake", "", 3, 0)


def test_big_little_takes_the_highest_capacity_and_describes_that_core(host):
    little, big = ({"CPU implementer": "0x41", "CPU part": part} for part in ("0xd05", "0xd0b"))
    files = {f"cpus/cpu{cpu}/cpu_capacity": value for cpu, value in enumerate((400, 1024, 1024, 400))}
    for name, cpus, type in (("armv8_cortex_a55", "0,3", 8), ("armv8_cortex_a76", "1-2", 9)):
        files |= {f"pmus/{name}/cpus": cpus, f"pmus/{name}/type": type}
    host([little, big, big, little], files)
    assert machine.choose_cpu(None) == 2
    assert (cores.core(2).microarchitecture, cores.core(2).pmu) == ("Cortex-A76", 9)
    assert cores.core(2).name != cores.core(3).name


def test_apples_counters_are_found(host):
    host([{}], {"pmus/software/type": 1})
    assert not cores.has_counters()
    host([{}], {"pmus/apple_firestorm_pmu/type": 8})
    assert cores.has_counters()


@pytest.mark.parametrize(
    ("vendor", "family", "model", "name"),
    [
        ("AuthenticAMD", 23, 49, "Zen 2"),
        ("AuthenticAMD", 25, 1, "Zen 3"),
        ("AuthenticAMD", 25, 17, "Zen 4"),
        ("AuthenticAMD", 25, 97, "Zen 4"),
        ("AuthenticAMD", 26, 2, "Zen 5"),
        ("GenuineIntel", 6, 106, "Ice Lake"),
        ("GenuineIntel", 6, 207, "Emerald Rapids"),
    ],
)
def test_microarchitectures_have_the_names_that_people_use(host, vendor, family, model, name):
    host([x86(vendor, family, model, f"{FLAGS} hypervisor")])
    described = machine.describe(0)
    assert described.microarchitecture == name
    assert described.cpu == f"Chip (family {family}, model {model})"

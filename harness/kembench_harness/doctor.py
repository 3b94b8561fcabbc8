"""Looks at what decides the quality of this machine's figures, and names the smallest fix for each."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kembench_harness import confinement
from kembench_harness.build import stage as building
from kembench_harness.build import toolchain
from kembench_harness.catalog import Catalog
from kembench_harness.host import cores, machine, system
from kembench_harness.job import Compiler
from kembench_harness.measure import counters
from kembench_harness.measure.calibration import QuietLevel
from kembench_harness.measure.slices import SliceRequest, as_row
from kembench_harness.progress import Progress
from kembench_harness.worker import Worker
from kembench_results.analysis import screening
from kembench_results.errors import KembenchError
from kembench_results.format.model import Machine, Method

LISTEN_SECONDS = 1.5


@dataclass(frozen=True)
class Diagnosis:
    topic: str
    found: str
    fix: str = ""


def examine(wanted_cpu: int | None, progress: Progress) -> list[Diagnosis]:
    cpu = machine.choose_cpu(wanted_cpu)
    host = machine.describe(cpu)
    lacking = sorted(
        {one.backend for one in Catalog().select(["*/*"]) if set(one.features) - machine.features()}
    )
    diagnoses = [
        Diagnosis("CPU", f"{host.cpu}, {host.microarchitecture}; measuring on CPU {cpu}", _core_fix(cpu)),
        Diagnosis(
            "Features",
            " ".join(host.features),
            f"None: these back ends need others and are unsupported: {', '.join(lacking)}."
            if lacking
            else "",
        ),
    ]
    try:
        diagnoses += _measuring(host, cpu, progress)
    except KembenchError as error:
        diagnoses.append(Diagnosis("Counter", "not tested", str(error)))
    return [*diagnoses, *_conditions(host, cpu), *_compilers(), _confinement(), _docker()]


def _confinement() -> Diagnosis:
    if not (reason := confinement.missing()):
        return Diagnosis("Confinement", "Landlock and seccomp")
    fix = "It needs a C compiler, and Linux 5.13 with Landlock on. Else use --docker for a stranger's code."
    return Diagnosis("Confinement", f"none: {reason}", fix)


def _core_fix(cpu: int) -> str:
    kind = cores.core(cpu).kind
    if kind == cores.HIDDEN_KIND:
        return "The host may move this CPU between P-cores and E-cores. Pin it there, or boot Linux itself."
    return "Papers give the figures of a P-core; choose one with --cpu." if kind.endswith("E-core") else ""


def _measuring(host: Machine, cpu: int, progress: Progress) -> list[Diagnosis]:
    command = building.plain_worker(progress)
    with machine.exclusive(progress), machine.pinned(cpu):
        instrument = counters.choose(command, cpu)
        slices = []
        with Worker(command, None, timeout=60) as worker:
            instrument.attach(worker)
            end = time.monotonic() + LISTEN_SECONDS
            while time.monotonic() < end:
                # An empty call, repeated for about as long as a real slice.
                slices += SliceRequest("", batch=200_000, scale=instrument.scale, slices=16).take(worker)[0]
    level = QuietLevel(host, instrument)
    level.observe(slices)
    method = Method(quiet_level=level.current())
    level.save()
    row = as_row(slices, build=0, operation="idle")
    share = float(screening.quiet(row, instrument.counter, method).mean())

    counter = instrument.counter
    unit = screening.units(row, counter)[0]
    found = f"{counter.name}, in {unit}; step {counter.step:g}, overhead {counter.overhead:g}"
    found += "".join(f"; not {kind} ({why})" for kind, why in instrument.rejected.items())
    quieter = "Stop other work, try another --cpu, or raise --budget." if share < 0.5 else ""
    return [
        Diagnosis("Counter", found, _counter_fix(instrument.rejected.get("perf", ""))),
        Diagnosis("Quiet slices", f"{share:.0%} of {len(slices)}", quieter),
    ]


def _counter_fix(refusal: str) -> str:
    if not refusal:
        return ""
    if "multiplexed" in refusal or "taken away" in refusal:
        return "Stop other profilers, and: sudo sysctl kernel.nmi_watchdog=0"
    if not cores.has_counters():
        return "Counted cycles need bare metal, or a virtual machine that exposes its counters."
    if int(cores.read_fact(Path("/proc/sys/kernel/perf_event_paranoid")) or 0) > 2:
        return "For counted cycles: sudo sysctl kernel.perf_event_paranoid=2"
    return "For counted cycles, allow perf_event_open in this container; `kembench run --docker` does."


def _conditions(host: Machine, cpu: int) -> Iterator[Diagnosis]:
    intel = (cores.CPUS / "intel_pstate/no_turbo").exists()
    switch = (
        f"1 | sudo tee {cores.CPUS}/intel_pstate/no_turbo"
        if intel
        else f"0 | sudo tee {cores.CPUS}/cpufreq/boost"
    )
    fixes = {
        ("turbo", "on"): f"For a steady clock: echo {switch}",
        ("SMT", "on"): f"For more quiet slices: echo off | sudo tee {cores.CPUS}/smt/control",
        ("hypervisor", "yes"): "None needed: the probes screen out other guests.",
        ("ASLR", "off"): "So that launches vary the layout: sudo sysctl kernel.randomize_va_space=2",
    }
    for name, state in host.conditions.items():
        fix = fixes.get((name, state), "")
        if name == "governor" and state not in ("performance", "unknown"):
            fix = f"echo performance | sudo tee {cores.CPUS}/cpu{cpu}/cpufreq/scaling_governor"
        yield Diagnosis(name[0].upper() + name[1:], state, fix)


def _compilers() -> Iterator[Diagnosis]:
    openssl = ""
    for name in toolchain.SWEEP_COMPILERS:
        if shutil.which(name):
            found = toolchain.resolve(Compiler(cc=name))
            openssl = openssl or toolchain.openssl_version(found.command)
            yield Diagnosis(name, found.version)
        else:
            yield Diagnosis(name, "not found", system.install(name))
    yield Diagnosis("OpenSSL", openssl or "no headers", "" if openssl else system.install("libssl-dev"))


def _docker() -> Diagnosis:
    if not shutil.which("docker"):
        if shutil.which("podman"):
            return Diagnosis("Docker", "not found; --docker uses Podman")
        return Diagnosis("Docker", "not found", f"For --docker: {system.install('docker.io')}")
    question = ["docker", "version", "--format", "{{.Server.Version}}"]
    try:
        done = subprocess.run(question, capture_output=True, text=True, timeout=10, check=False)
    except subprocess.TimeoutExpired:
        return Diagnosis("Docker", "the engine does not answer", "sudo systemctl restart docker")
    if done.returncode == 0:
        if subprocess.run(["docker", "buildx", "version"], capture_output=True, check=False).returncode:
            return Diagnosis(
                "Docker", f"engine {done.stdout.strip()}, without buildx", f"For --docker, {system.BUILDX}"
            )
        return Diagnosis("Docker", f"engine {done.stdout.strip()}")
    if "permission denied" in done.stderr.lower():
        return Diagnosis("Docker", "no permission", 'sudo usermod -aG docker "$USER", then log in again')
    return Diagnosis("Docker", "the engine is not running", "sudo systemctl start docker")

"""Builds of each back end of the tree's schemes. On other machines, those for AArch64 run under qemu."""

from dataclasses import replace
from functools import cache

import pytest

from kembench_harness import pipeline
from kembench_harness.host import machine
from kembench_harness.job import Compiler, Job, Selection
from support.tools import lacking, need

CROSS_CC = "aarch64-linux-gnu-gcc"
# The first traps on the SHA3 extension, so passing there shows that `neon` does without it.
EMULATED_CPUS = {"neon": "cortex-a72", "neon-sha3": "max"}
# UBSan and the assertions, which need no shadow memory from the emulator.
EMULATED_SANITIZERS = "-O2 -DKB_DEBUG=1 -fsanitize=undefined -fno-sanitize-recover=all"


def emulated(backend):
    return backend in EMULATED_CPUS and machine.architecture() != "aarch64"


def marks(backend):
    """Cross-compiling and emulating take too long for every test in `make test`."""
    return [pytest.mark.full] if emulated(backend) else []


@cache
def built(variant, backend, sanitize=False, paths=()):
    job = Job(selections=(Selection(selectors=(f"{variant}/{backend}",)),), paths=paths, sanitize=sanitize)
    if emulated(backend):
        need(CROSS_CC, "qemu-aarch64")
        compiler = Compiler(cc=CROSS_CC, cflags=EMULATED_SANITIZERS if sanitize else None)
        job = job.model_copy(update={"compilers": (compiler,), "sanitize": False})
    (subject,) = pipeline.build(job)
    if subject.failure == "unsupported":
        (lacking if emulated(backend) else pytest.skip)(subject.reason)
    assert not subject.failure, subject.log or subject.reason
    return on_cpu(subject, EMULATED_CPUS[backend]) if emulated(backend) else subject


def on_cpu(subject, cpu):
    """The last -cpu counts."""
    *qemu, worker = subject.worker_command
    return replace(subject, worker_command=(*qemu, "-cpu", cpu, worker))

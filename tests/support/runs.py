"""Seeded synthetic runs, labelled as such. The same arguments give the same bytes."""

import zlib
from datetime import UTC, datetime, timedelta

import numpy as np

from kembench_results.format import runfile
from kembench_results.format.model import (
    Build,
    Check,
    Compilation,
    Counter,
    Environment,
    Machine,
    Method,
    Row,
    Run,
    Sizes,
    Variant,
)

START = datetime(2025, 1, 1, tzinfo=UTC)
VARIANTS = ("ml-kem-512", "ml-kem-768", "ml-kem-1024")
OPERATIONS = ("keygen", "encaps", "decaps")
# The core runs 1.25 cycles a tick: the chain probe's 3,000 cycles read 2,400.
CHAIN_CYCLES, CHAIN_TICKS, WIDE_TICKS = 3000, 2400, 1200


def cost(variant, backend, operation):
    """The true cost in cycles that a row's samples scatter around."""
    base = 100_000 + zlib.crc32(f"{variant} {operation}".encode()) % 200_000
    return base if backend == "ref" else base // 4


def synthetic_run(
    seed=0,
    *,
    variants=VARIANTS,
    backends=("ref", "avx2"),
    operations=OPERATIONS,
    toolchains=("gcc -O3",),
    cpu="Synthetic CPU",
    cost=cost,
    failures=None,
    launches=6,
    slices=3,
    calls=4,
    **fields,
):
    """`seed` hours after START. `failures` maps (variant, backend) to "failed" or "unsupported".

    `slices` is per launch and `calls` per slice; other keywords replace fields of the Run.
    """
    random = np.random.default_rng(seed)
    count = launches * slices
    builds, rows = [], []
    for variant in variants:
        for backend in backends:
            for toolchain in toolchains:
                failure = (failures or {}).get((variant, backend))
                for operation in operations:
                    if failure:
                        row = {"failure": failure, "reason": f"synthetic reason for being {failure}"}
                    else:
                        ticks = cost(variant, backend, operation) * CHAIN_TICKS / CHAIN_CYCLES
                        row = {
                            "samples": np.rint(ticks * random.normal(1, 0.003, count * calls)).astype(int),
                            "launch": np.repeat(np.arange(launches), slices),
                            "calls": np.full(count, calls),
                            "chain_before": CHAIN_TICKS + random.integers(-2, 3, count),
                            "chain_after": CHAIN_TICKS + random.integers(-2, 3, count),
                            "wide_before": WIDE_TICKS + random.integers(-2, 3, count),
                            "wide_after": WIDE_TICKS + random.integers(-2, 3, count),
                            "off_cpu": np.zeros(count, dtype=int),
                        }
                    rows.append(Row(build=len(builds), operation=operation, **row))
                builds.append(_build(variant, backend, toolchain, failure))
    described = {
        "created": START + timedelta(hours=seed),
        "origin": "synthetic",
        "machine": Machine(cpu=cpu, architecture="x86_64", features=("avx2", "bmi2")),
        "counter": Counter(kind="timer", name="rdtsc", hertz=2.4e9, chain_cycles=CHAIN_CYCLES),
        "environment": Environment(kembench="0.1.0", commit=random.bytes(20).hex()),
        "method": Method(quiet_level=WIDE_TICKS / CHAIN_TICKS),
        "variants": {name: _variant(name) for name in variants},
        "builds": builds,
        "rows": rows,
    }
    return Run(**described | fields)


def synthetic_file(seed=0, **options):
    return runfile.pack(synthetic_run(seed, **options))


def full_run(seed=0, *, times=1, **options):
    """400 rows of 2,304 samples, as a run of the whole catalog has, `times` over."""
    shape = {
        "variants": [f"synthetic-{number}" for number in range(50 * times)],
        "operations": (*OPERATIONS, "check-pk"),
        "launches": 12,
        "slices": 12,
        "calls": 16,
    }
    return synthetic_run(seed, **shape | options)


def _variant(name):
    size = 800 + zlib.crc32(name.encode()) % 800
    sizes = Sizes(pk=size, sk=2 * size, ct=size - 32, ss=32)
    return Variant(title=name.upper(), sizes=sizes, level=3, security="IND-CCA")


def _build(variant, backend, toolchain, failure):
    outcome = {None: "passed", "failed": "failed", "unsupported": "skipped"}[failure]
    return Build(
        variant=variant,
        backend=backend,
        toolchain=Compilation(name=toolchain, version="12.2.0", flags="-O3"),
        source_digest=f"{zlib.crc32(f'{variant} {backend}'.encode()):08x}",
        checks=(Check(name="known-answers", outcome=outcome),),
    )

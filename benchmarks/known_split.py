"""How far the profile of a toy is from its true split, with each compiler."""

import sys
from pathlib import Path

from common import show
from kembench_harness import pipeline
from kembench_harness.job import Compiler, Job
from kembench_results.analysis import shares

TRUE = {"hashing": 0.50, "arithmetic": 0.30, "packing": 0.15, "other": 0.05}
MOST = 0.02

if __name__ == "__main__":
    folder = Path(__file__).parent / "workloads" / "known-split"
    compilers = tuple(Compiler(cc=name) for name in sys.argv[1:] or ("gcc", "clang"))
    met = True
    for build in pipeline.measure(Job(paths=(folder,), compilers=compilers, profile=True)).builds:
        found = shares.by_part(build, "split")
        worst = max(abs(share.value - TRUE.get(share.part, 0)) for share in found)
        figure = ", ".join(f"{share.part} {share.value:.1%}" for share in found if share.value)
        met &= show(
            build.toolchain.name, f"{figure}; off by {worst:.1%}", f"at most {MOST:.0%}", worst <= MOST
        )
    sys.exit(not met)

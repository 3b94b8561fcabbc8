"""Container against host: how far the figures differ, and how much time a warm `--docker` run adds."""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import common
from common import show
from kembench_results import analysis
from kembench_results.format import runfile
from kembench_results.format.model import Run

MOST_DIFFERENCE = 0.02
MOST_SECONDS = 5.0
# With a fixed budget both sides measure for equally long, so the rest of the time is overhead.
FIXED = ("--effort", "thorough", "--budget", "1")


def measure(docker: bool, *arguments: str) -> tuple[Run, float]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run.json.gz")
        place = ["--docker"] if docker else []
        seconds = common.seconds("run", *arguments, *place, "--cc", "gcc", "--out", out)
        return runfile.read(out).run, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("selectors", nargs="*", default=["ml-kem-768/ref", "ml-kem-768/avx2"])
    parser.add_argument("--pairs", type=int, default=3, help="runs on each side")
    options = parser.parse_args()

    host, inside = (measure(docker, *options.selectors, *FIXED)[0] for docker in (False, True))
    same = [build.binary_digest for build in host.builds] == [build.binary_digest for build in inside.builds]
    print(f"Host: {host.builds[0].toolchain.version}\nContainer: {inside.builds[0].toolchain.version}")
    print(f"The machine code is {'the same' if same else 'NOT the same, so the compilers are compared too'}.")

    figures: dict[str, dict[bool, list[float]]] = defaultdict(lambda: {False: [], True: []})
    seconds: dict[bool, list[float]] = {False: [], True: []}
    noisy = 0
    for pair in range(options.pairs):
        for docker in (False, True) if pair % 2 else (True, False):
            seconds[docker].append(measure(docker, *options.selectors, *FIXED)[1])
            for result in analysis.analyse(measure(docker, *options.selectors)[0]):
                noisy += result.figures.status == "noisy"
                if result.figures.median:
                    name = f"{result.build.variant}/{result.build.backend} {result.row.operation}"
                    figures[f"{name} ({result.figures.unit})"][docker].append(result.figures.median)

    differences = []
    for name, sides in figures.items():
        if not all(sides.values()):
            sys.exit(f"{name} was measured on one side only")
        outside, within = median(sides[False]), median(sides[True])
        differences.append(within / outside - 1)
        print(f"{name}: host {outside:,.0f}, container {within:,.0f}, {differences[-1]:+.2%}")
    print(f"Medians of {options.pairs} alternating runs on each side; noisy rows among them: {noisy}.")
    worst = max(map(abs, differences))
    added = median(seconds[True]) - median(seconds[False])
    met = [
        show(
            "Largest difference", f"{worst:.2%}", f"at most {MOST_DIFFERENCE:.0%}", worst <= MOST_DIFFERENCE
        ),
        show(
            "A warm --docker run adds", f"{added:.1f} s", f"at most {MOST_SECONDS:g} s", added <= MOST_SECONDS
        ),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

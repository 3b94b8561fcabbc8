"""A container, or a login to this machine, against the host: how far the figures differ, and the time added.

`--on loopback` starts an sshd of its own, which needs root.
"""

import argparse
import os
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

MOST_DIFFERENCE = {"container": 0.02, "login": 0.01}
MOST_SECONDS = 5.0
# With a fixed budget both sides measure for equally long, so the rest of the time is overhead.
FIXED = ("--effort", "thorough", "--budget", "1")


def measure(on: str, *arguments: str) -> tuple[Run, float]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run.json.gz")
        seconds = common.seconds("run", *arguments, "--on", on, "--cc", "gcc", "--out", out)
        return runfile.read(out).run, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("selectors", nargs="*", default=["ml-kem-768/ref", "ml-kem-768/avx2"])
    parser.add_argument("--pairs", type=int, default=3, help="runs on each side")
    parser.add_argument("--on", default="docker", help="docker, podman, loopback, or this machine's address")
    options = parser.parse_args()
    if options.on != "loopback":
        return compare(options.on, options.selectors, options.pairs)
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.lab import Lab

    with Lab() as lab:
        os.environ.update(lab.environment)
        return compare("ssh://lab", options.selectors, options.pairs)


def compare(there: str, selectors: list[str], pairs: int) -> int:
    places = ("local", there)
    host, inside = (measure(on, *selectors, *FIXED)[0] for on in places)
    same = [build.binary_digest for build in host.builds] == [build.binary_digest for build in inside.builds]
    print(f"Host: {host.builds[0].toolchain.version}\n{there}: {inside.builds[0].toolchain.version}")
    print(f"The machine code is {'the same' if same else 'NOT the same, so the compilers are compared too'}.")

    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: {on: [] for on in places})
    seconds: dict[str, list[float]] = {on: [] for on in places}
    noisy = 0
    for pair in range(pairs):
        for on in places if pair % 2 else reversed(places):
            seconds[on].append(measure(on, *selectors, *FIXED)[1])
            for result in analysis.analyse(measure(on, *selectors)[0]):
                noisy += result.figures.status == "noisy"
                if result.figures.median:
                    name = f"{result.build.variant}/{result.build.backend} {result.row.operation}"
                    figures[f"{name} ({result.figures.unit})"][on].append(result.figures.median)

    differences = []
    for name, sides in figures.items():
        if not all(sides.values()):
            sys.exit(f"{name} was measured on one side only")
        outside, within = median(sides["local"]), median(sides[there])
        differences.append(within / outside - 1)
        print(f"{name}: host {outside:,.0f}, {there} {within:,.0f}, {differences[-1]:+.2%}")
    print(f"Medians of {pairs} alternating runs on each side; noisy rows among them: {noisy}.")
    worst = max(map(abs, differences))
    added = median(seconds[there]) - median(seconds["local"])
    most = MOST_DIFFERENCE["login" if "://" in there else "container"]
    met = [
        show("Largest difference", f"{worst:.2%}", f"at most {most:.0%}", worst <= most),
        show(
            f"A warm run on {there} adds",
            f"{added:.1f} s",
            f"at most {MOST_SECONDS:g} s",
            added <= MOST_SECONDS,
        ),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

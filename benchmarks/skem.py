"""SKEM's speed-up over the stateless combiner, and the combiner's own cost against n, from one run."""

import sys

from common import measured, measuring_options, show
from kembench_harness.job import Selection
from kembench_results import analysis
from kembench_results.analysis import Ratio
from kembench_results.errors import KembenchError
from kembench_results.format.model import Run

SIDES = ("encaps", "decaps")
SIZES = (2, 8, 64)
LEAST_SPEED_UP = 0.9  # times n
MOST_CYCLES = 5000
MOST_GROWTH = 0.10


def text(ratio: Ratio) -> str:
    interval = "" if ratio.low is None else f" ({ratio.low:.3f} to {ratio.high:.3f})"
    return f"{ratio.value:.3f}{interval}{', noisy' if ratio.noisy else ''}"


def report(run: Run, sets: list[str]) -> bool:
    results = {(result.build.variant, result.row.operation): result for result in analysis.analyse(run)}
    for result in results.values():
        if result.row.failure:
            raise KembenchError(f"{result.build.variant}: {result.row.reason}")

    def ratio(head: tuple[str, str], base: tuple[str, str]) -> Ratio:
        found = analysis.ratio([results[head].figures], [results[base].figures], run.method)
        assert found is not None
        return found

    met = []
    for name in sets:
        for side in SIDES:
            stateful = (f"skem-{name}-cpa", side)
            n = results[stateful].build.facts["members"]
            gain, least = ratio((f"skem-{name}-parallel", side), stateful), LEAST_SPEED_UP * n
            label = f"{name} (n = {n}), {side}, parallel over cpa"
            met.append(show(label, text(gain), f"at least {least:.1f}", gain.value >= least))
    for n in SIZES:
        own = results["skem-core", f"cpa-{n}"].figures
        cost = own.median or 0
        figure = f"{cost:,.0f} {own.unit}{', noisy' if own.status == 'noisy' else ''}"
        met.append(show(f"own cost, n = {n}", figure, f"under {MOST_CYCLES:,}", cost < MOST_CYCLES))
    growth = ratio(("skem-core", f"cpa-{SIZES[-1]}"), ("skem-core", f"cpa-{SIZES[0]}"))
    label = f"own cost, n = {SIZES[-1]} over n = {SIZES[0]}"
    met.append(show(label, text(growth), f"within {MOST_GROWTH:.0%}", abs(growth.value - 1) <= MOST_GROWTH))
    return all(met)


def main() -> int:
    parser = measuring_options(__doc__)
    parser.add_argument("sets", nargs="*", default=["basic"], help="basic, current, pqch1r3 or pqch5r3")
    parser.add_argument("--backend", choices=("ref", "avx2"), default="avx2")
    arguments = parser.parse_args()
    backend = arguments.backend
    modes = tuple(f"skem-{name}-{mode}/{backend}" for name in arguments.sets for mode in ("cpa", "parallel"))
    selections = (
        Selection(selectors=modes, operations=SIDES),
        Selection(selectors=(f"skem-core/{backend}",), operations=tuple(f"cpa-{n}" for n in SIZES)),
    )
    run = measured(arguments, selections)
    print(f"{run.machine.cpu}; {run.builds[0].toolchain.version}; back end {backend}")
    return not report(run, arguments.sets)


if __name__ == "__main__":
    sys.exit(main())

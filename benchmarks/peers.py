"""Our AVX2 back ends over the libraries', as ratios from one run.

Where a library checks a key inside the timed call, our `check-pk` or `check-sk` is added to our side.
Each ratio is against the library that we do worst against, which is never kinder than the fastest.
"""

import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from common import measured, measuring_options
from kembench_harness.job import Selection
from kembench_results import analysis
from kembench_results.analysis import Ratio, Result
from kembench_results.format.model import Run

OPERATIONS = ("keygen", "encaps", "decaps")
KEY_CHECKS = {"encaps": "check-pk", "decaps": "check-sk"}


@dataclass(frozen=True)
class Target:
    family: str
    variants: str
    operations: tuple[str, ...]
    peers: tuple[str, ...]
    each: float
    mean: float | None = None


TARGETS = (
    Target("kyber", "kyber-[0-9]*[0-9]", OPERATIONS, ("liboqs",), 1.00, 0.90),
    Target("ml-kem", "ml-kem-[0-9]*[0-9]", OPERATIONS, ("liboqs", "libcrux", "openssl"), 1.00, 0.85),
    Target("mceliece", "mceliece-[0-9]*", ("encaps", "decaps"), ("liboqs", "pqclean"), 1.00),
    Target("mceliece-keygen", "mceliece-[0-9]*", ("keygen",), ("liboqs", "pqclean"), 0.60),
)


@dataclass(frozen=True)
class Contest:
    ours: list[Result]
    peer: Result
    ratio: Ratio


def selections(target: Target) -> Iterator[Selection]:
    checks = tuple(KEY_CHECKS.values()) if target.family == "ml-kem" else ()
    yield Selection(selectors=(f"{target.variants}/avx2",), operations=target.operations + checks)
    peers = tuple(f"{target.variants}/{peer}" for peer in target.peers)
    yield Selection(selectors=peers, operations=target.operations)


def contests(run: Run, results: list[Result], target: Target) -> Iterator[list[Contest]]:
    """For each variant and operation, one contest per library that was measured, the hardest first."""
    rows = {(r.build.variant, r.build.backend, r.row.operation): r for r in results}
    for (variant, backend, operation), own in rows.items():
        if backend != "avx2" or operation not in target.operations:
            continue
        if not fnmatchcase(variant, target.variants):
            continue
        found = []
        for peer in filter(None, (rows.get((variant, name, operation)) for name in target.peers)):
            ours = [own]
            if peer.build.validates_inputs and operation in KEY_CHECKS:
                ours.append(rows[variant, backend, KEY_CHECKS[operation]])
            if ratio := analysis.ratio([r.figures for r in ours], [peer.figures], run.method):
                found.append(Contest(ours, peer, ratio))
        if found:
            yield sorted(found, key=lambda contest: -contest.ratio.value)


def verdict(value: float, limit: float) -> str:
    return f"at most {limit:.2f}: {'met' if value <= limit else 'MISSED'}"


def report(run: Run, targets: list[Target]) -> bool:
    """Prints a Markdown table, and says whether every target was measured and met."""
    results = analysis.analyse(run)
    print(f"{run.machine.cpu}; {run.builds[0].toolchain.version}; medians in {results[0].figures.unit}\n")
    print("| variant | operation | ours | library | theirs | ratio | 95% interval | other libraries |")
    print("|---|---|--:|---|--:|--:|---|---|")
    summary, met = [], True
    for target in targets:
        values = []
        for hardest, *others in contests(run, results, target):
            ratio, peer = hardest.ratio, hardest.peer
            interval = "none" if ratio.low is None else f"{ratio.low:.3f} to {ratio.high:.3f}"
            cells = (
                peer.build.variant,
                " + ".join(result.row.operation for result in hardest.ours),
                f"{sum(result.figures.median or 0 for result in hardest.ours):,.0f}",
                peer.build.backend,
                f"{peer.figures.median:,.0f}",
                f"{ratio.value:.3f}",
                interval + (" (noisy)" if ratio.noisy else ""),
                ", ".join(f"{other.peer.build.backend} {other.ratio.value:.2f}" for other in others),
            )
            print(f"| {' | '.join(cells)} |")
            values.append(ratio.value)
        if not values:
            summary.append(f"{target.family}: not measured")
            met = False
            continue
        worst, mean = max(values), statistics.geometric_mean(values)
        line = (
            f"{target.family}: worst {worst:.3f} ({verdict(worst, target.each)}), geometric mean {mean:.3f}"
        )
        summary.append(line + (f" ({verdict(mean, target.mean)})" if target.mean else ""))
        met &= worst <= target.each and mean <= (target.mean or target.each)
    absent = {f"{r.build.variant}/{r.build.backend}: {r.row.reason}" for r in results if r.row.failure}
    print("", *summary, *(f"not measured: {line}" for line in sorted(absent)), sep="\n")
    return met and not any(result.row.failure == "failed" for result in results)


def main() -> int:
    families = [target.family for target in TARGETS]
    parser = measuring_options(__doc__)
    parser.add_argument("--only", action="append", choices=families, help="may be repeated")
    arguments = parser.parse_args()
    targets = [target for target in TARGETS if target.family in (arguments.only or families)]
    run = measured(arguments, (selection for target in targets for selection in selections(target)))
    return not report(run, targets)


if __name__ == "__main__":
    sys.exit(main())

"""Our vector back end over other people's code, as ratios from one run.

The peers are the library back ends, or else the folders that you set against our variants, as in:

    --peer mceliece-348864=supercop/crypto_kem/mceliece348864/avx --cc gcc --cc clang

Each ratio is against the peer and compiler that we do worst against, which is never kinder than the fastest.
Where a peer checks a key inside the timed call, our side is the checked operation.
"""

import argparse
import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

from common import measured, measuring_options
from kembench_harness.catalog import Catalog
from kembench_harness.host import machine
from kembench_harness.job import Selection
from kembench_results import analysis
from kembench_results.analysis import Ratio, Result
from kembench_results.format.model import Build, Run
from kembench_results.format.work import CHECKED
from kembench_results.tables.cells import timed_work
from kembench_results.tables.view import work_of

OPERATIONS = ("keygen", "encaps", "decaps")


@dataclass(frozen=True)
class Target:
    family: str
    variants: str
    operations: tuple[str, ...]
    each: float
    mean: float | None = None
    backends: str = "*"

    def __str__(self) -> str:
        return f"{self.family} ({', '.join(self.operations)})"


TARGETS = (
    Target("kyber", "kyber-[0-9]*[0-9]", OPERATIONS, 1.00, 0.90),
    Target("ml-kem", "ml-kem-[0-9]*[0-9]", OPERATIONS, 0.70, 0.46, "avx512"),
    Target("ml-kem", "ml-kem-[0-9]*[0-9]", OPERATIONS, 1.00, 0.68, "avx2"),
    Target("ml-kem", "ml-kem-[0-9]*[0-9]", OPERATIONS, 1.00, 0.85, "neon"),
    Target("x25519", "x25519-dh", ("keygen",), 0.50, backends="avx512"),
    Target("x25519", "x25519-dh", ("encaps",), 0.65, backends="avx512"),
    Target("x25519", "x25519-dh", ("decaps",), 0.70, backends="avx512"),
    Target("mceliece", "mceliece-[0-9]*", ("encaps", "decaps"), 1.00),
    Target("mceliece-keygen", "mceliece-[0-9]*", ("keygen",), 0.60),
)


@dataclass(frozen=True)
class Contest:
    ours: Result
    peer: Result
    ratio: Ratio


def pairing(text: str) -> tuple[str, Path]:
    variant, _, folder = text.partition("=")
    if not folder or not any(fnmatchcase(variant, target.variants) for target in TARGETS):
        raise argparse.ArgumentTypeError("give one of our variants and a folder, as in ml-kem-768=DIR")
    return variant, Path(folder).expanduser().resolve()


def rivals_of(pairings: Sequence[tuple[str, Path]]) -> dict[str, str]:
    """Our variant for each build in the folders."""
    found = Catalog(paths=[folder for _, folder in pairings]).everything() if pairings else []
    rivals: dict[str, str] = {}
    for (variant, folder), one in product(pairings, found):
        if one.manifests[0].is_relative_to(folder) and rivals.setdefault(one.name, variant) != variant:
            sys.exit(
                f"{one.name} is set against {rivals[one.name]} and {variant}; give each a folder of its own"
            )
    return rivals


def selections(target: Target, backend: str, rivals: dict[str, str]) -> Iterator[Selection]:
    libraries = (one for one in Catalog().everything() if one.provider)
    ours, peers = (
        [target.variants],
        [one.name for one in libraries if fnmatchcase(one.variant, target.variants)],
    )
    if rivals:
        peers = [name for name, variant in rivals.items() if fnmatchcase(variant, target.variants)]
        ours = list(dict.fromkeys(rivals[name] for name in peers))
    if peers:
        selectors = (*(f"{variant}/{backend}" for variant in ours), *peers)
        yield Selection(selectors=selectors, operations=target.operations)


def competes(peer: Build, variant: str, rivals: dict[str, str]) -> bool:
    return rivals.get(f"{peer.variant}/{peer.backend}", peer.upstream and peer.variant) == variant


def contests(
    run: Run, results: list[Result], target: Target, backend: str, rivals: dict[str, str]
) -> Iterator[list[Contest]]:
    """For each variant and operation, one contest per peer and compiler, the hardest first.

    Our side has only the first compiler.
    """
    first = run.builds[0].toolchain.name
    rows = {
        (result.build.variant, work_of(result)): result
        for result in results
        if (result.build.backend, result.build.toolchain.name) == (backend, first)
    }
    for variant, operation in rows:
        if operation not in target.operations or not fnmatchcase(variant, target.variants):
            continue
        found = []
        for peer in results:
            alike = peer.row.operation in (operation, CHECKED.get(operation))
            if not alike or not competes(peer.build, variant, rivals):
                continue
            ours = rows.get((variant, work_of(peer)))
            if ours and (ratio := analysis.ratio([ours.figures], [peer.figures], run.method)):
                found.append(Contest(ours, peer, ratio))
        if found:
            yield sorted(found, key=lambda contest: -contest.ratio.value)


def named(peer: Build, run: Run) -> str:
    """Returns the build's name, with the compiler if there are several."""
    name = f"{peer.variant}/{peer.backend}"
    several = len({build.toolchain.name for build in run.builds}) > 1
    return f"{name} ({peer.toolchain.name})" if several else name


def verdict(value: float, limit: float) -> str:
    return f"at most {limit:.2f}: {'met' if value <= limit else 'MISSED'}"


def report(run: Run, targets: list[Target], backend: str, rivals: dict[str, str]) -> bool:
    """Prints a Markdown table, and says whether every target was measured and met."""
    results = analysis.analyse(run)
    compilers = "; ".join(dict.fromkeys(build.toolchain.version for build in run.builds))
    print(f"{run.machine.cpu}; {compilers}; medians in {results[0].figures.unit}\n")
    print("| variant | operation | ours | peer | theirs | ratio | 95% interval | other peers |")
    print("|---|---|--:|---|--:|--:|---|---|")
    summary, met = [], True
    described: dict[str, str] = {}
    for target in targets:
        values = []
        for hardest, *others in contests(run, results, target, backend, rivals):
            ratio, peer = hardest.ratio, hardest.peer
            interval = "none" if ratio.low is None else f"{ratio.low:.3f} to {ratio.high:.3f}"
            cells = (
                hardest.ours.build.variant,
                hardest.ours.row.operation,
                f"{hardest.ours.figures.median:,.0f}",
                named(peer.build, run),
                f"{peer.figures.median:,.0f}",
                f"{ratio.value:.3f}",
                interval + (" (noisy)" if ratio.noisy else ""),
                ", ".join(f"{named(other.peer.build, run)} {other.ratio.value:.2f}" for other in others),
            )
            print(f"| {' | '.join(cells)} |")
            values.append(ratio.value)
            described[named(peer.build, run)] = " ".join((timed_work(peer.build), *peer.build.notes)).strip()
        if not values:
            summary.append(f"{target}: not measured")
            met = False
            continue
        worst, mean = max(values), statistics.geometric_mean(values)
        line = f"{target}: worst {worst:.3f} ({verdict(worst, target.each)}), geometric mean {mean:.3f}"
        summary.append(line + (f" ({verdict(mean, target.mean)})" if target.mean else ""))
        met &= worst <= target.each and mean <= (target.mean or target.each)
    absent = {f"{r.build.variant}/{r.build.backend}: {r.row.reason}" for r in results if r.row.failure}
    summary += [f"{name}: {text}" for name, text in described.items() if text]
    print("", *summary, *(f"not measured: {line}" for line in sorted(absent)), sep="\n")
    return met and not any(result.row.failure == "failed" for result in results)


def main() -> int:
    families = list(dict.fromkeys(target.family for target in TARGETS))
    parser = measuring_options(__doc__)
    parser.add_argument("--only", action="append", choices=families, help="may be repeated")
    parser.add_argument(
        "--peer", action="append", type=pairing, default=[], metavar="VARIANT=DIR", help="likewise"
    )
    parser.add_argument("--cc", action="append", default=[], help="likewise; our side has the first")
    usual = "neon" if machine.architecture() == "aarch64" else "avx2"
    parser.add_argument("--backend", default=usual, choices=("avx2", "avx512", "neon"), help="ours")
    arguments = parser.parse_args()
    rivals = rivals_of(arguments.peer)
    targets = [
        target
        for target in TARGETS
        if target.family in (arguments.only or families) and fnmatchcase(arguments.backend, target.backends)
    ]
    if not targets:
        parser.error(f"the families that --only names have no target for {arguments.backend}")
    chosen = {target: list(selections(target, arguments.backend, rivals)) for target in targets}
    if not any(chosen.values()):
        parser.error("no --peer belongs to the families that --only names")
    wanted = (one for each in chosen.values() for one in each)
    run = measured(arguments, wanted, [folder for _, folder in arguments.peer], arguments.cc)
    return not report(run, [target for target in targets if chosen[target]], arguments.backend, rivals)


if __name__ == "__main__":
    sys.exit(main())

"""The lattice code's own figures, from one run: ML-KEM-768 on each back end and against its Keccak floor,
ML-KEM+ against ML-KEM, and the ciphers' keystream on AVX2 against portable C.

The floor is the cheapest mix of single and four-way permutations that covers all the permutations of an
operation and has a step for each link of its longest chain. It leaves out the rare fourth matrix block.
"""

import argparse
import sys
from pathlib import Path

import kembench
from kembench import jobs
from kembench.cli import bars
from kembench_harness.job import Job, Selection
from kembench_results import analysis
from kembench_results.errors import KembenchError
from kembench_results.format.model import Run

BACKENDS = ("ref", "avx2")
KEM, PLUS = "ml-kem-768", "ml-kem-plus-768-poly1305"
STREAMS = ("stream-forro", "stream-xote")
OPERATIONS = ("keygen", "encaps", "decaps")
PLUS_AT_MOST, KEYSTREAM_AT_LEAST = 0.35, 4.0
HASH_RATE, ENTRY_BLOCKS = 136, 3


class Medians:
    def __init__(self, run: Run) -> None:
        results = analysis.analyse(run)
        self.unit = results[0].figures.unit
        self.noisy = any(result.figures.status == "noisy" for result in results)
        self._found = {(r.build.variant, r.build.backend, r.row.operation): r.figures.median for r in results}

    def __call__(self, variant: str, backend: str, operation: str) -> float:
        if not (median := self._found.get((variant, backend, operation))):
            raise KembenchError(f"{variant}/{backend} {operation} was not measured")
        return median


def permutations(run: Run, operation: str) -> tuple[int, int]:
    """How many the operation needs, and how many of them must come one after another."""
    sizes = run.variants[KEM].sizes
    assert sizes
    facts = next(build.facts for build in run.builds if build.variant == KEM)
    hashed = (32 + sizes.ct if operation == "decaps" else sizes.pk) // HASH_RATE + 1
    total = (
        1 + hashed + ENTRY_BLOCKS * facts[f"{operation}-xof-absorb-calls"] + facts[f"{operation}-prf-calls"]
    )
    # G, a matrix entry, H(pk); H(pk), G, noise; J alone.
    return total, {"keygen": 1 + ENTRY_BLOCKS + hashed, "encaps": hashed + 2, "decaps": hashed}[operation]


def floor(total: int, chain: int, one: float, four: float) -> float:
    return min(wide * four + max(0, total - 4 * wide, chain - wide) * one for wide in range(total + 1))


def report(run: Run) -> bool:
    """Prints Markdown, and says whether the targets are met."""
    median = Medians(run)
    noise = "; some are noisy" if median.noisy else ""
    print(f"{run.machine.cpu}; {run.builds[0].toolchain.version}; medians in {median.unit}{noise}\n")
    costs = {b: [median("keccak-f1600", b, name) for name in ("permute", "permute-4")] for b in BACKENDS}
    print("| ML-KEM-768 | permutations | ref | floor | over floor | avx2 | floor | over floor | ref / avx2 |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for operation in OPERATIONS:
        total, chain = permutations(run, operation)
        cells = [operation, str(total)]
        for backend in BACKENDS:
            ours, least = median(KEM, backend, operation), floor(total, chain, *costs[backend])
            cells += [f"{ours:,.0f}", f"{least:,.0f}", f"{ours / least:.2f}"]
        cells.append(f"{median(KEM, 'ref', operation) / median(KEM, 'avx2', operation):.2f}")
        print(f"| {' | '.join(cells)} |")
    print()
    for backend, (one, four) in costs.items():
        print(f"Keccak-f[1600], {backend}: {one:,.0f} for one state, {four:,.0f} for four")

    verdicts = []
    for backend in BACKENDS:
        share = median(PLUS, backend, "decaps") / median(KEM, backend, "decaps")
        claim = f"{PLUS}/{backend} decapsulates in {share:.1%} of {KEM}'s time (at most {PLUS_AT_MOST:.0%}"
        verdicts.append((claim, share <= PLUS_AT_MOST))
    for stream in STREAMS:
        ref, avx2 = (median(stream, backend, "keystream-4096") for backend in BACKENDS)
        claim = f"{stream}: avx2 is {ref / avx2:.2f} times as fast as ref (at least {KEYSTREAM_AT_LEAST:g}"
        verdicts.append((claim, ref / avx2 >= KEYSTREAM_AT_LEAST))
    for claim, met in verdicts:
        print(f"{claim}: {'met' if met else 'MISSED'})")
    return all(met for _, met in verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--effort", choices=("quick", "default", "thorough"), default="default")
    parser.add_argument("--out", type=Path, help="where to write the run file")
    parser.add_argument("--run", help="report on this earlier run instead of measuring")
    arguments = parser.parse_args()
    if arguments.run:
        return not report(kembench.load(arguments.run))
    selections = (
        Selection(selectors=(KEM, "keccak-f1600", *STREAMS)),
        Selection(selectors=(PLUS,), operations=("decaps",)),
    )
    with bars.shown() as progress:
        executed = jobs.execute(
            Job(selections=selections, effort=arguments.effort), progress, out=arguments.out
        )
    return not report(executed.file.run)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KembenchError as error:
        sys.exit(str(error))

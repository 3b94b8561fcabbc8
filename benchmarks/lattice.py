"""The lattice code's own figures, from one run: ML-KEM-768 on each back end and against its Keccak floor,
ML-KEM+ against ML-KEM, and the ciphers' keystream on AVX2 against portable C.

The floor is the cheapest mix of single and four-way permutations that covers all the permutations of an
operation and has a step for each link of its longest chain. It leaves out the rare fourth matrix block.
"""

import sys

from common import measured, measuring_options, show
from kembench_harness.job import Selection
from kembench_results import analysis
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
            sys.exit(f"{variant}/{backend} {operation} was not measured")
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

    met = True
    for backend in BACKENDS:
        share = median(PLUS, backend, "decaps") / median(KEM, backend, "decaps")
        figure = f"{share:.1%} of {KEM}'s time"
        met &= show(f"{PLUS}/{backend} decaps", figure, f"at most {PLUS_AT_MOST:.0%}", share <= PLUS_AT_MOST)
    for stream in STREAMS:
        gain = median(stream, "ref", "keystream-4096") / median(stream, "avx2", "keystream-4096")
        figure = f"avx2 is {gain:.2f} times as fast as ref"
        met &= show(stream, figure, f"at least {KEYSTREAM_AT_LEAST:g}", gain >= KEYSTREAM_AT_LEAST)
    return met


if __name__ == "__main__":
    own = Selection(selectors=(KEM, "keccak-f1600", *STREAMS))
    plus = Selection(selectors=(PLUS,), operations=("decaps",))
    sys.exit(not report(measured(measuring_options(__doc__).parse_args(), (own, plus))))

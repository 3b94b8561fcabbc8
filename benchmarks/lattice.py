"""The lattice code's own figures, from one run: ML-KEM-768 on each back end and against its Keccak floor,
ML-KEM+ against ML-KEM, and the ciphers' keystream on AVX2 against portable C.

The floor is the cheapest mix of single, four-way and eight-way permutations that covers all those of an
operation and has a step for each link of its longest chain. It leaves out the rare fourth matrix block.
"""

import sys

from common import measured, measuring_options, show
from kembench_harness.job import Selection
from kembench_results import analysis
from kembench_results.format.model import Run

KEM, PLUS = "ml-kem-768", "ml-kem-plus-768-poly1305"
STREAMS = ("stream-forro", "stream-xote")
OPERATIONS = ("keygen", "encaps", "decaps")
PLUS_AT_MOST, KEYSTREAM_AT_LEAST = 0.35, 4.0
PERMUTATIONS = ("permute", "permute-4", "permute-8")
HASH_RATE, ENTRY_BLOCKS = 136, 3


class Medians:
    def __init__(self, run: Run) -> None:
        results = analysis.analyse(run)
        self.unit = results[0].figures.unit
        self.noisy = any(result.figures.status == "noisy" for result in results)
        self._found = {(r.build.variant, r.build.backend, r.row.operation): r.figures.median for r in results}
        self.backends = list(dict.fromkeys(key[1] for key, median in self._found.items() if median))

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


def floor(total: int, chain: int, one: float, four: float, eight: float) -> float:
    return min(
        eights * eight + fours * four + max(0, total - 8 * eights - 4 * fours, chain - eights - fours) * one
        for eights in range(total + 1)
        for fours in range(total + 1)
    )


def report(run: Run) -> bool:
    """Prints Markdown, and says whether the targets are met."""
    median = Medians(run)
    noise = "; some are noisy" if median.noisy else ""
    print(f"{run.machine.cpu}; {run.builds[0].toolchain.version}; medians in {median.unit}{noise}\n")
    print("| ML-KEM-768 | operation | permutations | median | floor | over floor |")
    print("|---|---|--:|--:|--:|--:|")
    costs = {b: [median("keccak-f1600", b, name) for name in PERMUTATIONS] for b in median.backends}
    for backend, cost in costs.items():
        for operation in OPERATIONS:
            total, chain = permutations(run, operation)
            ours, least = median(KEM, backend, operation), floor(total, chain, *cost)
            print(f"| {backend} | {operation} | {total} | {ours:,.0f} | {least:,.0f} | {ours / least:.2f} |")
    print()
    for backend, (one, four, eight) in costs.items():
        print(f"Keccak-f[1600], {backend}: {one:,.0f} for 1 state, {four:,.0f} for 4, {eight:,.0f} for 8")

    met = True
    for backend in median.backends:
        share = median(PLUS, backend, "decaps") / median(KEM, backend, "decaps")
        figure = f"{share:.1%} of {KEM}'s time"
        met &= show(f"{PLUS}/{backend} decaps", figure, f"at most {PLUS_AT_MOST:.0%}", share <= PLUS_AT_MOST)
    for stream in STREAMS:
        gain = median(stream, "ref", "keystream-4096") / median(stream, "avx2", "keystream-4096")
        figure = f"avx2 is {gain:.2f} times as fast as ref"
        met &= show(stream, figure, f"at least {KEYSTREAM_AT_LEAST:g}", gain >= KEYSTREAM_AT_LEAST)
    return met


if __name__ == "__main__":
    own = Selection(selectors=(KEM, *STREAMS))
    keccak = Selection(selectors=("keccak-f1600",), operations=PERMUTATIONS)
    plus = Selection(selectors=(PLUS,), operations=("decaps",))
    sys.exit(not report(measured(measuring_options(__doc__).parse_args(), (own, keccak, plus))))

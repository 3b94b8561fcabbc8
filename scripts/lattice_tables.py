"""Write the constant tables of the lattice code. Run it with no arguments from anywhere."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

LATTICE = Path(__file__).resolve().parent.parent / "implementations" / "lattice"
N = 256
R = 1 << 16

# The coefficient in each lane of the first of two shuffled vectors, by span; see avx2/ntt.c.
PAIRS_IN_LOW_HALF = {8: (0, 1, 2, 3), 4: (0, 4, 1, 5), 2: (0, 2, 4, 6)}
AVX2_LANES = {
    span: [16 * half + 2 * pair + odd for half in (0, 1) for pair in pairs for odd in (0, 1)]
    for span, pairs in PAIRS_IN_LOW_HALF.items()
}
AVX2_LANES[1] = list(range(0, 32, 2))
# The same for avx512/ntt.c.
AVX512_LANES = {span: [lane + lane // span * span for lane in range(32)] for span in (16, 8, 4, 2, 1)}

# The span of each multiplier of a block in neon/ntt.c, and the coefficient in each of its lanes.
TRANSPOSED = [8 * (lane // 2) for lane in range(8)]
BLOCK_LANES = [
    (16, [0] * 8),
    *((8, [half] * 8) for half in (0, 16)),
    (4, TRANSPOSED),
    *((2, [half + first for first in TRANSPOSED]) for half in (0, 4)),
    *((1, [half + first + 2 * (lane % 2) for lane, first in enumerate(TRANSPOSED)]) for half in (0, 4)),
]


def centred(value: int, modulus: int) -> int:
    return (value + modulus // 2) % modulus - modulus // 2


@dataclass(frozen=True)
class Ring:
    q: int
    root: int
    layers: int

    def zeta(self, index: int) -> int:
        return pow(self.root, int(f"{index:0{self.layers}b}"[::-1], 2), self.q)

    def times_r(self, value: int) -> int:
        return centred(value * R, self.q)

    def twiddle(self, span: int, coefficient: int, *, inverse: bool) -> int:
        zeta = self.zeta((N + coefficient) // (2 * span))
        return -pow(zeta, -1, self.q) if inverse else zeta

    @property
    def intt_scale(self) -> int:
        return self.times_r(pow(2, -self.layers, self.q))

    @property
    def factor_scales(self) -> list[int]:
        """R^2, and R^2 g for the linear coefficient of a residue modulo X^2 - g."""
        scales = [R] * N
        if 1 << self.layers < N:
            scales[1::2] = [R * self.root * self.zeta(pair) ** 2 for pair in range(N // 2)]
        return [self.times_r(scale) for scale in scales]

    def multiplier(self, values: Sequence[int]) -> str:
        over_q = [centred(value * pow(self.q, -1, R), R) for value in values]
        return f"{{{{{numbers(values)}}},\n     {{{numbers(over_q)}}}}}"

    def barrett_multiplier(self, values: Sequence[int]) -> str:
        values = [centred(value, self.q) for value in values]
        quotients = [((value << 16) + self.q) // (2 * self.q) for value in values]
        return f"{{{{{numbers(values)}}}, {{{numbers(quotients)}}}}}"


RINGS = (Ring(3329, 17, 7), Ring(7681, 62, 8))


def numbers(values: Iterable[int]) -> str:
    return ", ".join(map(str, values))


def rows(values: Sequence[int], width: int = 16) -> list[Sequence[int]]:
    return [values[start : start + width] for start in range(0, len(values), width)]


def array(declaration: str, items: Iterable[str]) -> str:
    return f"static const {declaration} = {{\n" + "".join(f"    {item},\n" for item in items) + "};\n"


def portable(ring: Ring) -> Iterator[str]:
    yield (
        "/* 1/q modulo R; R^2 and R / 2^layers modulo q. */\n"
        f"enum {{ Q_INVERSE = {centred(pow(ring.q, -1, R), R)}, R_SQUARED = {ring.times_r(R)}, "
        f"INTT_SCALE = {ring.intt_scale} }};\n"
    )
    zetas = [ring.times_r(ring.zeta(index)) for index in range(1 << ring.layers)]
    yield f"/* {ring.root}^rev{ring.layers}(i) R. */\n" + array(
        f"int16_t zetas[{len(zetas)}]", map(numbers, rows(zetas))
    )
    mirrored = [ring.times_r(-pow(ring.zeta(index), -1, ring.q)) for index in range(len(zetas))]
    yield "/* Minus their inverses, times R: each layer of zetas, backwards. */\n" + array(
        f"int16_t zetas_mirrored[{len(zetas)}]", map(numbers, rows(mirrored))
    )
    yield "/* R^2, times g where a residue modulo X^2 - g has its linear coefficient. */\n" + array(
        "int16_t factor_scales[N]", map(numbers, rows(ring.factor_scales))
    )


def x86(ring: Ring, lanes: dict[int, list[int]]) -> Iterator[str]:
    width = len(lanes[1])
    vectors = N // width
    spans = [span for span in lanes if span >= N >> ring.layers]
    yield f"enum {{ NARROW_LAYERS = {len(spans)} }};\n"
    for name, value in (("r_squared", ring.times_r(R)), ("intt_scale", ring.intt_scale)):
        yield f"static const multiplier {name} =\n    {ring.multiplier([value] * width)};\n"
    wide = (ring.multiplier([ring.times_r(ring.zeta(index))] * width) for index in range(vectors))
    yield array(f"multiplier wide_zetas[{vectors}]", wide)
    for name, inverse in (("forward", False), ("inverse", True)):
        blocks = (
            ",\n    ".join(
                ring.multiplier(
                    [ring.times_r(ring.twiddle(span, start + lane, inverse=inverse)) for lane in lanes[span]]
                )
                for span in spans
            )
            for start in range(0, N, 2 * width)
        )
        declaration = f"multiplier {name}_zetas[{vectors // 2}][NARROW_LAYERS]"
        yield array(declaration, (f"{{{block}}}" for block in blocks))
    if 1 << ring.layers < N:
        yield array(
            f"multiplier even_scales[{vectors}]", map(ring.multiplier, rows(ring.factor_scales, width))
        )


def neon(ring: Ring) -> Iterator[str]:
    block = [(span, lanes) for span, lanes in BLOCK_LANES if span >= N >> ring.layers]
    yield f"enum {{ BLOCK_ZETAS = {len(block)} }};\n"
    for name, value in (("times_r", R), ("intt_scale", pow(2, -ring.layers, ring.q))):
        yield f"static const multiplier {name} =\n    {ring.barrett_multiplier([value] * 8)};\n"
    for name, inverse in (("forward", False), ("inverse", True)):
        wide = (-pow(ring.zeta(index), -1, ring.q) if inverse else ring.zeta(index) for index in range(8))
        yield array(f"multiplier wide_{name}_zetas[8]", (ring.barrett_multiplier([z] * 8) for z in wide))
        blocks = (
            ",\n     ".join(
                ring.barrett_multiplier([ring.twiddle(span, start + lane, inverse=inverse) for lane in lanes])
                for span, lanes in block
            )
            for start in range(0, N, 32)
        )
        yield array(f"multiplier {name}_zetas[8][BLOCK_ZETAS]", (f"{{{text}}}" for text in blocks))
    if 1 << ring.layers < N:
        roots = [R * ring.root * ring.zeta(pair) ** 2 for pair in range(N // 2)]
        eights = (roots[start : start + 8] for start in range(0, N // 2, 8))
        yield array("multiplier roots_times_r[16]", map(ring.barrett_multiplier, eights))


def compaction() -> Iterator[str]:
    def shuffle(mask: int) -> str:
        kept = bytes(2 * lane + byte for lane in range(8) if mask >> lane & 1 for byte in (0, 1))
        high, low = divmod(int.from_bytes(kept, "little"), 1 << 64)
        return f"{{{low:#018x}, {high:#018x}}}"

    yield (
        "/* Entry m is the byte shuffle that moves the 16-bit lanes in the set m to the front. */\n"
        + array(
            "_Alignas(16) uint64_t compaction[256][2]",
            (f"{shuffle(mask)}, {shuffle(mask + 1)}" for mask in range(0, 256, 2)),
        )
    )


def headers() -> dict[Path, str]:
    """Each generated file and its text."""
    parts = {"compaction.h": compaction()}
    for ring in RINGS:
        parts[f"tables_{ring.q}.h"] = portable(ring)
        parts[f"avx2/twiddles_{ring.q}.h"] = x86(ring, AVX2_LANES)
        parts[f"avx512/twiddles_{ring.q}.h"] = x86(ring, AVX512_LANES)
        parts[f"neon/twiddles_{ring.q}.h"] = neon(ring)
    banner = "/* Generated by scripts/lattice_tables.py; do not edit. */\n/* clang-format off */\n"
    return {LATTICE / name: "\n".join([banner, *texts]) for name, texts in parts.items()}


if __name__ == "__main__":
    for path, text in headers().items():
        path.write_text(text)

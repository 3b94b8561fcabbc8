"""The functions of FIPS 202 on Keccak-p[1600] with any number of rounds, behind hashlib's names."""

from functools import partial
from types import SimpleNamespace

MASK = 2**64 - 1


def rotated(lane, bits):
    return (lane << bits % 64 | lane >> 64 - bits % 64) & MASK


def _constants():
    register = 1
    for _ in range(24):
        constant = 0
        for j in range(7):
            constant |= (register & 1) << 2**j - 1
            register = register << 1 ^ 0x171 * (register >> 7)
        yield constant


CONSTANTS = list(_constants())


def permute(state, rounds):
    a = {(i % 5, i // 5): int.from_bytes(state[8 * i : 8 * i + 8], "little") for i in range(25)}
    for constant in CONSTANTS[24 - rounds :]:
        c = [a[x, 0] ^ a[x, 1] ^ a[x, 2] ^ a[x, 3] ^ a[x, 4] for x in range(5)]
        a = {(x, y): lane ^ c[x - 1] ^ rotated(c[(x + 1) % 5], 1) for (x, y), lane in a.items()}
        b, x, y = {(0, 0): a[0, 0]}, 1, 0
        for t in range(24):
            b[y, (2 * x + 3 * y) % 5] = rotated(a[x, y], (t + 1) * (t + 2) // 2)
            x, y = y, (2 * x + 3 * y) % 5
        a = {(x, y): lane ^ ~b[(x + 1) % 5, y] & b[(x + 2) % 5, y] for (x, y), lane in b.items()}
        a[0, 0] ^= constant
    return b"".join(a[i % 5, i // 5].to_bytes(8, "little") for i in range(25))


def sponge(rounds, rate, pad, data, length):
    padded = bytearray(data + bytes([pad]) + bytes(-(len(data) + 1) % rate))
    padded[-1] |= 0x80
    state = bytes(200)
    for start in range(0, len(padded), rate):
        block = padded[start : start + rate].ljust(200, b"\0")
        state = permute(bytes(x ^ y for x, y in zip(state, block, strict=True)), rounds)
    out = state[:rate]
    while len(out) < length:
        state = permute(state, rounds)
        out += state[:rate]
    return out[:length]


def hashes(rounds):
    def function(rate, pad, **length):
        return lambda data: SimpleNamespace(digest=partial(sponge, rounds, rate, pad, data, **length))

    return SimpleNamespace(
        shake_128=function(168, 0x1F),
        shake_256=function(136, 0x1F),
        sha3_256=function(136, 6, length=32),
        sha3_512=function(72, 6, length=64),
    )

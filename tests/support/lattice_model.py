"""The lattice KEMs as their definitions state them: slow, direct, and sharing nothing with the C."""

import hashlib
import struct
from dataclasses import dataclass
from functools import cache

import numpy as np

N = 256
MASK = 0xFFFFFFFF


def encode(values, d):
    return np.packbits(
        (np.asarray(values)[:, None] >> np.arange(d) & 1).astype(np.uint8), bitorder="little"
    ).tobytes()


def decode(data, d):
    bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little").astype(np.int64)
    return bits.reshape(-1, d) @ (1 << np.arange(d))


def noise(data, eta):
    ones = decode(data, 1).reshape(N, 2, eta).sum(axis=2)
    return ones[:, 0] - ones[:, 1]


class Ring:
    """The NTT is evaluation: each residue of `degree` coefficients, at its own point."""

    def __init__(self, q, root, degree):
        self.q, self.degree, self.bits = q, degree, q.bit_length()
        count = N // degree
        width = count.bit_length() - 1
        self.points = [pow(root, 2 * int(f"{i:0{width}b}"[::-1], 2) + 1, q) for i in range(count)]
        self._forward = np.array([[pow(g, j, q) for j in range(count)] for g in self.points])
        inverses = [pow(g, -1, q) for g in self.points]
        self._inverse = (
            np.array([[pow(g, j, q) for g in inverses] for j in range(count)]) * pow(count, -1, q) % q
        )

    def ntt(self, f):
        return (self._forward @ np.reshape(f, (-1, self.degree))).ravel() % self.q

    def intt(self, f):
        return (self._inverse @ np.reshape(f, (-1, self.degree))).ravel() % self.q

    def product(self, a, b):
        if self.degree == 1:
            return a * b % self.q
        even = a[::2] * b[::2] + a[1::2] * b[1::2] * self.points
        return np.stack([even, a[::2] * b[1::2] + a[1::2] * b[::2]], axis=1).ravel() % self.q

    def dot(self, left, right):
        return sum(map(self.product, left, right)) % self.q

    def compress(self, f, d):
        if d == self.bits:
            return encode(f % self.q, d)
        return encode(((f % self.q << d) + self.q // 2) // self.q % (1 << d), d)

    def decompress(self, data, d):
        return decode(data, d) * self.q + (1 << d - 1) >> d

    def uniform(self, data):
        candidates = decode(data, 12) if self.bits == 12 else decode(data, 16) % (1 << 13)
        return candidates[candidates < self.q]


@cache
def ring(q):
    return {3329: lambda: Ring(3329, 17, 2), 7681: lambda: Ring(7681, 62, 1)}[q]()


@dataclass(frozen=True)
class Shake:
    kdf_is_sha3: bool = False

    def xof(self, rho, x, y, length):
        return hashlib.shake_128(rho + bytes([x, y])).digest(length)

    def prf(self, key, nonce, length):
        return hashlib.shake_256(key + bytes([nonce])).digest(length)

    def kdf(self, data):
        return hashlib.sha3_256(data).digest() if self.kdf_is_sha3 else hashlib.shake_256(data).digest(32)


@dataclass(frozen=True)
class Forro:
    xote: bool

    @staticmethod
    def init(key, iv):
        data = key[:16] + bytes(8) + b"voltadaa" + key[16:] + iv.ljust(8, b"\0") + b"sabranca"
        return list(struct.unpack("<16I", data))

    @staticmethod
    def permute(state, repeats=1):
        def rotated_sum(x, y, bits):
            word = x + y & MASK
            return (word << bits | word >> 32 - bits) & MASK

        s = list(state)
        for t, i in ((r % 2, i) for r in range(14) for i in range(4) for _ in range(repeats)):
            a, b, c, d, e = i, 4 + (i + t) % 4, 8 + (i + 2 * t) % 4, 12 + (i + 3 * t) % 4, (i + 3) % 4
            for added, by, mixed, rotated, bits in ((d, e, c, b, 10), (a, b, e, d, 27), (c, d, b, a, 8)):
                s[added] = s[added] + s[by] & MASK
                s[mixed] ^= s[added]
                s[rotated] = rotated_sum(s[rotated], s[mixed], bits)
        return s

    def generate(self, state, length):
        """Advances `state`."""
        out = b""
        while len(out) < length:
            for step in range(1 + self.xote):
                block = [*state[:4], state[4] + step & MASK, *state[5:]]
                out += struct.pack(
                    "<16I", *(x + y & MASK for x, y in zip(block, self.permute(block), strict=True))
                )
            counter = state[4] + (state[5] << 32) + 1 + self.xote
            state[4:6] = counter & MASK, counter >> 32 & MASK
        return out[:length]

    def xof(self, rho, x, y, length):
        return self.generate(self.permute(self.init(rho, bytes([x, y])), 1 + self.xote), length)

    def prf(self, key, nonce, length):
        return self.generate(self.init(key, bytes([nonce])), length)

    def kdf(self, data):
        halves = zip(self.init(data[:32], b""), self.init(data[32:], b"\1"), strict=True)
        return self.generate([x ^ y for x, y in halves], 32)


SUITES = {"shake": Shake(), "shake2018": Shake(True), "forro": Forro(False), "xote": Forro(True)}


def pieces(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def sha3_256(data):
    return hashlib.sha3_256(data).digest()


def sha3_512(data):
    return pieces(hashlib.sha3_512(data).digest(), 32)


class Scheme:
    def __init__(self, variant, **chosen):
        """`chosen` replaces eta1, eta2, du, dv or dt."""
        words = variant.split("-")
        self.k = k = next(int(word) for word in words if word.isdigit()) // 256
        self.old = words[0] == "kyber2018"
        self.suite_name = "shake2018" if self.old else words[-1] if words[-1] in SUITES else "shake"
        self.suite = SUITES[self.suite_name]
        self.plus = "plus" in words
        self.round3 = words[0] != "ml" or self.suite_name != "shake"
        self.ring = ring(7681 if self.old else 3329)
        self.eta1, self.eta2 = (7 - k, 7 - k) if self.old else (3 if k == 2 else 2, 2)
        self.du, self.dv = (11, 3) if self.old else (11, 5) if k == 4 else (10, 4)
        self.dt = 11 if self.old else 12
        vars(self).update(chosen)

    def matrix(self, rho):
        rows = range(self.k)
        return [[self.ring.uniform(self.suite.xof(rho, j, i, 768))[:N] for j in rows] for i in rows]

    def noise(self, seed, count, wide):
        etas = [self.eta1] * wide + [self.eta2] * (count - wide)
        return [noise(self.suite.prf(seed, n, 64 * eta), eta) for n, eta in enumerate(etas)]

    def keypair(self, d, z):
        r, k = self.ring, self.k
        rho, sigma = sha3_512(d if self.round3 else d + bytes([k]))
        hats = list(map(r.ntt, self.noise(sigma, 2 * k, 2 * k)))
        t = [(r.dot(row, hats[:k]) + e) % r.q for row, e in zip(self.matrix(rho), hats[k:], strict=True)]
        pk = (
            b"".join(r.compress(r.intt(f), self.dt) if self.dt < r.bits else encode(f, r.bits) for f in t)
            + rho
        )
        return pk, b"".join(encode(s, r.bits) for s in hats[:k]) + pk + sha3_256(pk) + z

    def uncompressed(self, pk, m, coins):
        """u and v."""
        r, k = self.ring, self.k
        fields = pieces(pk[:-32], 32 * self.dt)
        t = [r.ntt(r.decompress(f, self.dt)) if self.dt < r.bits else decode(f, r.bits) for f in fields]
        small = self.noise(coins, 2 * k + 1, k)
        y = list(map(r.ntt, small[:k]))
        columns = [*zip(*self.matrix(pk[-32:]), strict=True), t]
        *u, v = (r.intt(r.dot(column, y)) + e for column, e in zip(columns, small[k:], strict=True))
        return [f % r.q for f in u], (v + r.decompress(m, 1)) % r.q

    def encrypt(self, pk, m, coins):
        u, v = self.uncompressed(pk, m, coins)
        return b"".join(self.ring.compress(f, self.du) for f in u) + self.ring.compress(v, self.dv)

    def encapsulate(self, pk, random):
        """Not for ML-KEM+."""
        m = sha3_256(random) if self.round3 else random
        key, coins = sha3_512(m + sha3_256(pk))
        ct = self.encrypt(pk, m, coins)
        return ct, self.suite.kdf(key + sha3_256(ct)) if self.round3 else key

    def rejection_key(self, z, ct):
        if self.plus:
            return sha3_256(z + ct[-16:])
        return self.suite.kdf(z + sha3_256(ct)) if self.round3 else hashlib.shake_256(z + ct).digest(32)

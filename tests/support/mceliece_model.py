"""Classic McEliece one element at a time, as far as the tests need a second opinion."""

import struct
from functools import cached_property
from hashlib import shake_256

SETS = {
    "348864": (12, 3488, 64),
    "460896": (13, 4608, 96),
    "6688128": (13, 6688, 128),
    "6960119": (13, 6960, 119),
    "8192128": (13, 8192, 128),
}


def pack(elements):
    return struct.pack(f"<{len(elements)}H", *elements)


def unpack(data):
    return list(struct.unpack(f"<{len(data) // 2}H", data))


class Model:
    def __init__(self, name):
        self.m, self.n, self.t = SETS[name]
        self.q, self.rows = 2**self.m, self.m * self.t
        self.row_bytes, self.ct_bytes = (self.n - self.rows + 7) // 8, (self.rows + 7) // 8
        self.drawn = self.t if self.n == self.q else 2 * self.t

    @cached_property
    def logarithms(self):
        """Powers of z + 1, which generates both fields, and the inverse table."""
        modulus, powers = {12: 0x1009, 13: 0x201B}[self.m], [1]
        while len(powers) < self.q - 1:
            power = powers[-1] << 1 ^ powers[-1]
            powers.append(min(power, power ^ modulus))
        assert len(set(powers)) == self.q - 1
        return powers, {power: exponent for exponent, power in enumerate(powers)}

    def mul(self, a, b, exponent=1):
        """a b^exponent"""
        powers, logs = self.logarithms
        return a and b and powers[(logs[a] + exponent * logs[b]) % (self.q - 1)]

    def evaluate_monic(self, poly, x):
        value = 1
        for coefficient in reversed(poly):
            value = self.mul(value, x) ^ coefficient
        return value

    def point(self, i):
        return int(f"{i:0{self.m}b}"[::-1], 2)

    def expand(self, seed):
        """The numbers that order the field, beta and the next seed."""
        data = shake_256(b"\x40" + seed).digest(self.n // 8 + 4 * self.q + 2 * self.t + 32)[self.n // 8 :]
        beta = [b % self.q for b in unpack(data[4 * self.q : -32])]
        return struct.unpack_from(f"<{self.q}I", data), beta, data[-32:]

    def split_secret_key(self, sk):
        """delta, g, the control bits and s."""
        control = 40 + 2 * self.t
        s = control + (2 * self.m - 1) * self.q // 16
        return sk[:32], unpack(sk[40:control]), sk[control:s], sk[s : s + self.n // 8]

    def permutation(self, control):
        items = list(range(self.q))
        bits = (byte >> i & 1 for byte in control for i in range(8))
        for level in [*range(self.m), *reversed(range(self.m - 1))]:
            for low in (i for i in range(self.q) if not i >> level & 1):
                if next(bits):
                    items[low], items[low + 2**level] = items[low + 2**level], items[low]
        return items

    def column(self, g, alpha):
        """Of the parity-check matrix before elimination."""
        value, column = self.mul(1, self.evaluate_monic(g, alpha), -1), 0
        for i in range(self.t):
            column, value = column | value << self.m * i, self.mul(value, alpha)
        return column

    def vector(self, positions):
        return sum(1 << position for position in positions).to_bytes(self.n // 8, "little")

    def encode(self, pk, positions):
        e = sum(1 << position for position in positions)
        syndrome = e % 2**self.rows
        for i in range(self.rows):
            row = int.from_bytes(pk[i * self.row_bytes : (i + 1) * self.row_bytes], "little")
            syndrome ^= (row & e >> self.rows).bit_count() % 2 << i
        return syndrome.to_bytes(self.ct_bytes, "little")

    def encode_with_secret(self, sk, positions):
        """Positions from n on are the field elements that the support leaves out."""
        _, g, control, _ = self.split_secret_key(sk)
        pi, basis = self.permutation(control), {}

        def reduce(column, sources):
            while column.bit_length() in basis:
                other, others = basis[column.bit_length()]
                column, sources = column ^ other, sources ^ others
            return column, sources

        for j in range(self.rows):
            column, sources = reduce(self.column(g, self.point(pi[j])), 1 << j)
            basis[column.bit_length()] = column, sources
        total = 0
        for j in positions:
            total ^= self.column(g, self.point(pi[j]))
        return reduce(total, 0)[1].to_bytes(self.ct_bytes, "little")

    def recurrence(self, terms):
        """Massey's algorithm with divisions: the characteristic polynomial, without its leading 1."""
        current, previous, scale, length = [1] + [0] * len(terms), [1] + [0] * len(terms), 1, 0
        for k in range(len(terms)):
            previous, discrepancy = [0, *previous[:-1]], 0
            for i in range(length + 1):
                discrepancy ^= self.mul(current[i], terms[k - i])
            factor = self.mul(discrepancy, scale, -1)
            updated = [c ^ self.mul(factor, b) for c, b in zip(current, previous, strict=True)]
            if discrepancy and 2 * length <= k:
                previous, scale, length = current, discrepancy, k + 1 - length
            current = updated
        return current[length:0:-1]

"""Changes to a ciphertext or a secret key, and what dec makes of them."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kembench_harness.check.trial import Exchange
from kembench_harness.worker import Worker

# A lattice scheme's comparison is tested only by a change too small to alter the message. However
# coefficients are packed, bit 0 or bit 4 of a byte is usually such a one. None stands for several bits.
ROUNDS = (0, 4, None, 7, 2, 6, 1, 5, 3)
# The ends, where a vector loop leaves a remainder, come first in a round.
END_BYTES = 32
MIXED = 256


class Change(NamedTuple):
    """`mask` is XORed in at `offset`."""

    offset: int
    mask: bytes

    @property
    def places(self) -> list[int]:
        return [self.offset + index for index, byte in enumerate(self.mask) if byte]

    def of(self, data: bytes) -> bytes:
        end = self.offset + len(self.mask)
        changed = int.from_bytes(data[self.offset : end]) ^ int.from_bytes(self.mask)
        return data[: self.offset] + changed.to_bytes(len(self.mask)) + data[end:]

    def __str__(self) -> str:
        first, *rest = self.places
        if not rest:
            return f"byte {first}"
        return f"bytes {first} {'and' if len(rest) == 1 else 'to'} {rest[-1]}"


def noise(generator: random.Random, size: int) -> bytes:
    """Returns random bytes, none of which is zero."""
    return generator.randbytes(size).replace(b"\0", b"\x55")


def of_ciphertext(size: int) -> Iterator[Change]:
    """Yields changes that reach every bit, in a fixed order of which any start is a fair sample."""
    generator = random.Random(size)
    order = spread(size)
    for index in range(MIXED):
        yield _mixed(generator, index, order[index % size], size)
    for bit in ROUNDS:
        for place in order:
            yield Change(place, noise(generator, 1) if bit is None else bytes([1 << bit]))


def evenly(size: int) -> Iterator[int]:
    """Yields each number below `size`, in steps of the golden ratio, which fill evenly wherever they stop."""
    step = next(step for step in range(int(0.618 * size), 2 * size + 1) if math.gcd(step, size) == 1)
    return (index * step % size for index in range(size))


def spread(size: int) -> list[int]:
    """Returns each offset below `size`: evenly, but with those at both ends early."""
    even = list(evenly(size))
    ends = [place for index in range(min(END_BYTES, size)) for place in (size - 1 - index, index)]
    start = [place for pair in zip(ends, even, strict=False) for place in pair]
    return list(dict.fromkeys([*start, *even]))


def _mixed(generator: random.Random, index: int, place: int, size: int) -> Change:
    bit = bytes([1 << generator.randrange(8)])
    match index % 7:
        case 0 | 1:
            return Change(place, b"\x01")
        case 2:
            return Change(place, noise(generator, 1))
        case 3:
            mask = noise(generator, min(size, generator.choice((2, 16, 64, size))))
        case 4 | 5 if size > 1:
            # Two equal changes cancel in a comparison that sums or XORs where it should OR.
            mask = bit + bytes(min(size - 1, 1 << generator.randrange(7)) - 1) + bit
        case _:
            mask = bit
    return Change(min(place, size - len(mask)), mask)


def filler(exchange: Exchange) -> bytes:
    """What ss holds before each call of `decapsulate`."""
    return bytes(byte ^ 0xFF for byte in exchange.ss)


def decapsulate(
    worker: Worker, exchange: Exchange, sk: bytes, changes: Sequence[Change]
) -> list[tuple[bool, bytes]]:
    """Returns, for each change to ct || sk, whether dec returned an error, and the ss."""
    fields = (change.offset.to_bytes(8, "little") + change.mask for change in changes)
    [reply] = worker.request("dec-changed", exchange.ct, sk, filler(exchange), *fields)
    step = 1 + len(exchange.ss)
    return [(bool(reply[at]), reply[at + 1 : at + step]) for at in range(0, len(reply), step)]

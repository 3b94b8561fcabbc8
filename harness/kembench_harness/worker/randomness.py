"""Sources for a build's randombytes during checks. Each is called with the size of one request."""

import hashlib
import io
from collections.abc import Callable

from kembench_results.errors import KembenchError

Source = Callable[[int], bytes]
DEFAULT_ENTROPY = bytes(range(48))


class NistDrbg:
    """CTR_DRBG of SP 800-90A on AES-256, with no derivation function, as NIST's known answers use it."""

    def __init__(self, entropy: bytes = DEFAULT_ENTROPY) -> None:
        self._key, self._counter = bytes(32), 0
        self._update(bytes(a ^ b for a, b in zip(self._stream(48), entropy, strict=True)))

    def __call__(self, size: int) -> bytes:
        stream = self._stream(size + -size % 16 + 48)
        self._update(stream[-48:])
        return stream[:size]

    def _stream(self, size: int) -> bytes:
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        first = ((self._counter + 1) % 2**128).to_bytes(16)
        return Cipher(algorithms.AES(self._key), modes.CTR(first)).encryptor().update(bytes(size))

    def _update(self, state: bytes) -> None:
        self._key, self._counter = state[:32], int.from_bytes(state[32:])


class Script:
    """Hands out the given bytes and no more."""

    def __init__(self, data: bytes) -> None:
        self.left = data

    def __call__(self, size: int) -> bytes:
        if size > len(self.left):
            raise KembenchError(f"randombytes asked for {size} bytes, but {len(self.left)} are left")
        data, self.left = self.left[:size], self.left[size:]
        return data


class ShakeStream:
    """One stream, however it is cut into calls: the generator of HQC's known answers."""

    def __init__(self, entropy: bytes = DEFAULT_ENTROPY, domain: int = 1) -> None:
        self._shake = hashlib.shake_256(entropy + bytes([domain]))
        self._stream, self._used = b"", 0

    def __call__(self, size: int) -> bytes:
        self._used += size
        if self._used > len(self._stream):
            self._stream = self._shake.digest(2 * self._used)
        return self._stream[self._used - size : self._used]


def starting_with(data: bytes) -> Source:
    """Returns a source that hands out these bytes, and then a fixed stream."""
    start, more = io.BytesIO(data), ShakeStream()
    return lambda size: (given := start.read(size)) + more(size - len(given))

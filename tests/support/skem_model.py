"""The stateful combiner in plain integers. G is always the direct sum, never the O(1) update."""

import ctypes
import ctypes.util
import hashlib

P = 2**521 - 1


def encode(x):
    return x.to_bytes(66, "little")


def shake(domain, message, size=32):
    return hashlib.shake_256(bytes([domain]) + message).digest(size)


def direct_sum(r, window):
    """`window` holds the last n secrets, the oldest first."""
    return sum(int.from_bytes(secret, "little") * pow(r, k, P) for k, secret in enumerate(window, 1)) % P


class _Parameter(ctypes.Structure):
    _fields_ = (
        ("key", ctypes.c_char_p),
        ("type", ctypes.c_uint),
        ("data", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("returned", ctypes.c_size_t),
    )


_crypto = ctypes.CDLL(ctypes.util.find_library("crypto"))
_crypto.EVP_Q_mac.restype = ctypes.c_void_p


def kmac(key, message):
    """OpenSSL's KMAC256 with a 16-byte tag; the combiner's own is not OpenSSL's."""
    size, tag, unsigned = ctypes.c_size_t, ctypes.create_string_buffer(16), 2
    length = size(16)
    settings = (_Parameter * 2)((b"size", unsigned, ctypes.addressof(length), ctypes.sizeof(length)))
    assert _crypto.EVP_Q_mac(
        None,
        b"KMAC256",
        None,
        None,
        settings,
        key,
        size(32),
        message,
        size(len(message)),
        tag,
        size(16),
        None,
    )
    return tag.raw


def _string(data):
    return bytes([len(data)]) + data


class Play:
    """A script for skem-core's function `play`, and the output that it must give."""

    def __init__(self, r, secrets):
        self.r, self.window, self.counter, self.chain = r, list(secrets), 0, bytes(32)
        g = encode(direct_sum(r, self.window))
        self.script = bytes([len(secrets)]) + encode(r) + b"".join(map(_string, secrets))
        self.output = encode(pow(r, -1, P)) + encode(pow(r, len(secrets), P)) + g + shake(0, g)
        self.output += self._advance_chain(shake(2, g, 64)[32:])

    def _advance_chain(self, key):
        key = shake(3, self.chain + key)
        self.chain = shake(4, self.chain + key)
        return key + self.chain

    def _next(self, secret, ct):
        g = encode(direct_sum(self.r, [*self.window[1:], secret]))
        keys = shake(2, g, 64)
        return g, keys[32:], kmac(keys[:32], (self.counter + 1).to_bytes(8, "little") + ct)

    def tag(self, secret, ct):
        return self._next(secret, ct)[2]

    def session(self, secret, ct):
        g, key, tag = self._next(secret, ct)
        self.window, self.counter = [*self.window[1:], secret], self.counter + 1
        self.script += b"\0" + _string(secret) + _string(ct)
        self.output += g + shake(1, g) + tag + key + self._advance_chain(key)
        return tag

    def forgery(self, secret, ct, tag):
        self.script += b"\1" + _string(secret) + _string(ct) + tag

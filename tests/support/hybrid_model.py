"""The hybrids and SKEM's records, written from their definitions on hashlib and pyca/cryptography."""

import hashlib

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from support.skem_model import shake

BASE = bytes([9]) + bytes(31)
OUTER, PK, CT, CONFIRM = 1, 2, 3, 4
MODES = {"series": 1, "beside": 2, "chained": 3}


def x25519(scalar, point):
    return X25519PrivateKey.from_private_bytes(scalar).exchange(X25519PublicKey.from_public_bytes(point))


def x_wing_secret(ss_m, ss_x, ct, pk):
    return hashlib.sha3_256(ss_m + ss_x + ct[-32:] + pk[-32:] + bytes.fromhex("5c2e2f2f5e5c")).digest()


def outer_key(z, p1, p2):
    """The key exchange KE over x25519-kem."""
    return hashlib.shake_256(hashlib.sha3_256(z + p2 + p1).digest()).digest(32)


def connection_key(mode, k0, k1):
    return shake(5, bytes([MODES[mode]]) + k0 + k1)


def plain(kind, body):
    return bytes([kind]) + len(body).to_bytes(4, "little") + body


class Channel:
    def __init__(self, key):
        both = shake(6, key, 64)
        self.keys, self.sent = (both[:32], both[32:]), [0, 0]

    def seal(self, side, kind, body):
        header, nonce = plain(kind, body)[:5], self.sent[side].to_bytes(12, "little")
        self.sent[side] += 1
        return header + AESGCM(self.keys[side]).encrypt(nonce, body, header)


def flip(data, at):
    changed = bytearray(data)
    changed[at] ^= 1
    return bytes(changed)

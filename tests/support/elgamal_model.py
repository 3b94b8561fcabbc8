"""ElGamal+ on P-256 in plain integers, as a second opinion on the C. Not constant time."""

from hashlib import shake_256

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.cmac import CMAC
from cryptography.hazmat.primitives.poly1305 import Poly1305

PRIME = 2**256 - 2**224 + 2**192 + 2**96 - 1
B = 0x5AC635D8AA3A93E7B3EBBD55769886BC651D06B0CC53B0F63BCE3C3E27D2604B
ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
BASE = (
    0x6B17D1F2E12C4247F8BCE6E563A440F277037D812DEB33A0F4A13945D898C296,
    0x4FE342E2FE1A7F9B8EE7EB4A7C0F9E162BCE33576B315ECECBB6406837BF51F5,
)


def add(p, q):
    """None is the point at infinity."""
    if p is None or q is None:
        return p or q
    if p[0] == q[0] and (p[1] + q[1]) % PRIME == 0:
        return None
    rise, run = (3 * p[0] ** 2 - 3, 2 * p[1]) if p == q else (q[1] - p[1], q[0] - p[0])
    slope = rise * pow(run, -1, PRIME)
    x = (slope**2 - p[0] - q[0]) % PRIME
    return x, (slope * (p[0] - x) - p[1]) % PRIME


def times(n, point=BASE):
    total = None
    for bit in f"{n % ORDER:b}":
        total = add(add(total, total), point if bit == "1" else None)
    return total


def encode(point):
    return bytes([2 + point[1] % 2]) + point[0].to_bytes(32)


def decode(data):
    x = int.from_bytes(data[1:])
    square = (x**3 - 3 * x + B) % PRIME
    y = pow(square, (PRIME + 1) // 4, PRIME)
    if data[0] not in (2, 3) or x >= PRIME or y * y % PRIME != square:
        return None
    return x, y if y % 2 == data[0] % 2 else PRIME - y


def scalar(random):
    while not 0 < (n := int.from_bytes(random(32))) < ORDER:
        pass
    return n


def tag(mac, message, body):
    return MACS[mac](shake_256(message).digest(32), body)


def keygen(random):
    x = scalar(random)
    return encode(times(x)), x.to_bytes(32) + random(32)


def encaps(mac, pk, random):
    while True:
        message, y = times(scalar(random)), scalar(random)
        if masked := add(message, times(y, decode(pk))):
            break
    body = encode(times(y)) + encode(masked)
    ct = body + tag(mac, encode(message), body)
    return ct, shake_256(encode(message) + ct).digest(32)


def decaps(mac, sk, ct):
    w, v = decode(ct[:33]), decode(ct[33:66])
    message = w and v and add(v, times(-int.from_bytes(sk[:32]), w))
    accepted = message and tag(mac, encode(message), ct[:66]) == ct[66:]
    return shake_256((encode(message) if accepted else b"\0" + sk[32:]) + ct).digest(32)


def records(mac, count, tampered):
    """The fields of what `kembench kat` prints."""
    seeds = Drbg(bytes(range(48)))
    for _ in range(count):
        seed = seeds(48)
        random = Drbg(seed)
        pk, sk = keygen(random)
        ct, ss = encaps(mac, pk, random)
        record = {"seed": seed, "pk": pk, "sk": sk, "ct": ct, "ss": ss}
        if tampered:
            record["ss_first"] = decaps(mac, sk, bytes([ct[0] ^ 1]) + ct[1:])
            record["ss_last"] = decaps(mac, sk, ct[:-1] + bytes([ct[-1] ^ 1]))
        yield record


def kat(mac, count, tampered=False):
    return "\n".join(
        f"count = {i}\n" + "".join(f"{name} = {value.hex().upper()}\n" for name, value in record.items())
        for i, record in enumerate(records(mac, count, tampered))
    )


class Drbg:
    """NIST's AES-256 generator for known answers."""

    def __init__(self, entropy):
        self.state = bytes(48)
        self.state = bytes(a ^ b for a, b in zip(self.stream(48), entropy, strict=True))

    def stream(self, size):
        cipher = Cipher(algorithms.AES(self.state[:32]), modes.CTR(self.state[32:]))
        return cipher.encryptor().update(bytes(16 + size))[16:]

    def __call__(self, size):
        data = self.stream(size + -size % 16 + 48)
        self.state = data[-48:]
        return data[:size]


def cmac(key, message):
    state = CMAC(algorithms.AES(key))
    state.update(message)
    return state.finalize()


def keccak(lanes):
    def rotate(word, n):
        return (word << n % 64 | word >> -n % 64) % 2**64

    lfsr = 1
    for _ in range(24):
        sums = [lanes[x] ^ lanes[x + 5] ^ lanes[x + 10] ^ lanes[x + 15] ^ lanes[x + 20] for x in range(5)]
        lanes = [word ^ sums[(i - 1) % 5] ^ rotate(sums[(i + 1) % 5], 1) for i, word in enumerate(lanes)]
        moved, x, y = lanes.copy(), 1, 0
        for step in range(24):
            word, x, y = lanes[x + 5 * y], y, (2 * x + 3 * y) % 5
            moved[x + 5 * y] = rotate(word, (step + 1) * (step + 2) // 2)
        lanes = [
            moved[row + x] ^ (~moved[row + (x + 1) % 5] & moved[row + (x + 2) % 5])
            for row in range(0, 25, 5)
            for x in range(5)
        ]
        for j in range(7):
            lanes[0] ^= (lfsr & 1) << (2**j - 1)
            lfsr = lfsr << 1 ^ (0x171 if lfsr & 0x80 else 0)
    return lanes


def kmac(key, message):
    data = b"\x01\x88\x01\x20KMAC\x01\x00".ljust(136, b"\0") + (b"\x01\x88\x02\x01\x00" + key).ljust(
        136, b"\0"
    )
    data = bytearray(data + message + b"\x80\x01\x04")
    data += bytes(-len(data) % 136)
    data[-1] |= 0x80
    lanes = [0] * 25
    for start in range(0, len(data), 136):
        block = int.from_bytes(data[start : start + 136], "little")
        lanes = keccak([word ^ (block >> 64 * i) % 2**64 for i, word in enumerate(lanes)])
    return (lanes[0] | lanes[1] << 64).to_bytes(16, "little")


MACS = {
    "poly1305": Poly1305.generate_tag,
    "gmac": lambda key, message: AESGCM(key).encrypt(bytes(12), b"", message),
    "cmac": cmac,
    "kmac": kmac,
}

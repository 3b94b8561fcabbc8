"""One tiny, insecure KEM in the layouts of other projects, and a model of it to give their references."""

import hashlib
import struct

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from kembench_harness import pipeline
from kembench_harness.job import Job
from kembench_harness.worker.randomness import NistDrbg

SIZES = {"PUBLICKEYBYTES": "16", "SECRETKEYBYTES": "(2 * 8)", "CIPHERTEXTBYTES": "20", "BYTES": "32"}
KEM = """
static void secret(unsigned char *ss, const unsigned char *ct, const unsigned char *key)
{
    unsigned char both[36];
    for (int i = 0; i < 36; i++)
        both[i] = i < 20 ? ct[i] : key[i - 20];
    HASH(ss, 32, both, 36);
}
int KEYPAIR(unsigned char *pk, unsigned char *sk)
{
    randombytes(sk, 16);
    for (int i = 0; i < 16; i++)
        pk[i] = ~sk[i];
    return 0;
}
int ENC(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    randombytes(ct, 20);
    secret(ss, ct, pk);
    return 0;
}
int DEC(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    unsigned char pk[16];
    for (int i = 0; i < 16; i++)
        pk[i] = ~sk[i];
    secret(ss, ct, pk);
    return 0;
}
"""


def kem(includes, hash_name, entry="crypto_kem_{}"):
    source = "".join(f'#include "{name}"\n' for name in includes) + KEM.replace("HASH", hash_name)
    for step in ("keypair", "enc", "dec"):
        source = source.replace(f"int {step.upper()}(", f"int {entry.format(step)}(")
    return source


def api(prefix=""):
    return "".join(f"#define {prefix}CRYPTO_{name} {size}\n" for name, size in SIZES.items())


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def checked(*paths):
    outcomes = pipeline.check(Job(paths=paths)).outcomes
    return {f"{one.build.variant}/{one.build.backend}": one for one in outcomes}


def answers(outcome):
    assert outcome.status == "ok", outcome.reason
    return next(check.detail for check in outcome.build.checks if check.name == "known answers")


def public(key):
    return bytes(byte ^ 255 for byte in key)


def secret(ct, key):
    return hashlib.shake_256(bytes(ct) + public(key)).digest(32)


def first_record():
    seed = NistDrbg()(48)
    generator = NistDrbg(seed)
    key, ct = generator(16), generator(20)
    fields = {"seed": seed, "pk": public(key), "sk": key, "ct": ct, "ss": secret(ct, key)}
    return "count = 0\n" + "".join(f"{name} = {data.hex().upper()}\n" for name, data in fields.items())


def meta():
    return (
        "name: Toy\nclaimed-nist-level: 1\nclaimed-security: IND-CCA2\nlength-public-key: 16\n"
        "length-secret-key: 16\nlength-ciphertext: 20\nlength-shared-secret: 32\n"
        f"nistkat-sha256: {hashlib.sha256(first_record().encode()).hexdigest()}\n"
        "implementations:\n  - name: clean\n  - name: other\n    supported_platforms:\n"
        "      - architecture: s390x\n"
    )


def salsa(key, middle):
    """The first half of a Salsa20/20 block."""
    start = struct.unpack("<16I", b"expa" + key[:16] + b"nd 3" + middle + b"2-by" + key[16:] + b"te k")
    x = list(start)
    columns = [(0, 4, 8, 12), (5, 9, 13, 1), (10, 14, 2, 6), (15, 3, 7, 11)]
    rows = [(0, 1, 2, 3), (5, 6, 7, 4), (10, 11, 8, 9), (15, 12, 13, 14)]
    for a, b, c, d in (columns + rows) * 10:
        for to, left, right, bits in ((b, a, d, 7), (c, b, a, 9), (d, c, b, 13), (a, d, c, 18)):
            word = (x[left] + x[right]) % 2**32
            x[to] ^= (word << bits | word >> 32 - bits) % 2**32
    return struct.pack("<8I", *((x[i] + start[i]) % 2**32 for i in range(8)))


def absorbed(state, data):
    while len(data) >= 16:
        state, data = salsa(state, bytes(data[:16])), data[16:]
    return salsa(bytes([state[0] ^ 1]) + state[1:], (bytes(data) + b"\1").ljust(16, b"\0"))


def checksumsmall():
    stream = Cipher(algorithms.ChaCha20(bytes(32), bytes(16)), None).encryptor().update(bytes(768))[32:]
    blocks = (salsa(b"generate inputs for test vectors", struct.pack("<QQ", j, 0)) for j in range(48))
    draws = (int.from_bytes(block[:8], "little") for block in blocks)
    state = bytes(32)
    for at in range(0, 8 * 36, 36):
        key, ct = stream[at : at + 16], bytearray(stream[at + 16 : at + 36])
        for data in (public(key), key, ct, secret(ct, key), secret(ct, key)):
            state = absorbed(state, data)
        for _ in range(3):
            step, place = next(draws), next(draws) % 20
            ct[place] = (ct[place] + 1 + step % 255) % 256
            state = absorbed(state, secret(ct, key))
    return state.hex()

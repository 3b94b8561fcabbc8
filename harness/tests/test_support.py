"""The subroutines that directories get, against independent implementations."""

import hashlib
import struct

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from kembench_harness import pipeline
from kembench_harness.host import machine
from kembench_harness.job import Job
from kembench_harness.worker.randomness import Script
from support import directories as d

DATA = hashlib.shake_128(b"support").digest(300)
INTEGERS = [(sign, bits) for sign in ("", "u") for bits in (8, 16, 32, 64)]


def ctr(key, first, size):
    return Cipher(algorithms.AES(key), modes.CTR(first)).encryptor().update(bytes(size))


def ordered(code):
    return struct.pack(f"<30{code}", *sorted(struct.unpack_from(f"<30{code}", DATA)))


def integers(sign, bits):
    name, size = f"crypto_{sign}int{bits}", bits // 8
    steps = [f"{name} x = {name}_load(in + 8 * i), y = {name}_load_bigendian(in + i);"]
    calls = ("smaller_mask(x, y)", "leq_01(x, x)", "unequal_01(x, y)", "topbit_mask(x)", "max(x, y)")
    calls += ("shrmod(x, y)", "bitmod_01(x, y)", "ones_num(x)", "bottomzeros_num(0)")
    steps += [f"{name}_store(out, {name}_{call}); out += {size};" for call in calls]
    expected = b""
    for i in range(8):
        x = int.from_bytes(DATA[8 * i :][:size], "little", signed=not sign)
        y = int.from_bytes(DATA[i:][:size], "big", signed=not sign)
        shifted = x >> y % bits
        values = (
            -(x < y),
            1,
            x != y,
            -(x >> bits - 1 & 1),
            max(x, y),
            shifted,
            shifted & 1,
            (x % 2**bits).bit_count(),
            bits,
        )
        expected += b"".join((value % 2**bits).to_bytes(size, "little") for value in values)
    return f"{name}.h", f"for (int i = 0; i < 8; i++) {{ {' '.join(steps)} }}", expected


def parallel(width):
    """SHAKE128 of 16 bytes from each of `width` places, by the bare permutation."""
    f = f"KeccakP1600times{width}"
    code = (
        f"_Alignas({f}_statesAlignment) uint8_t s[{f}_statesSizeInBytes]; {f}_InitializeAll(s); "
        f"{f}_OverwriteLanesAll(s, in, 2, 1); "
        f"for (int j = 0; j < {width}; j++) {{ {f}_AddByte(s, j, 0x1f, 16); {f}_AddByte(s, j, 0x80, 167); }} "
        f"{f}_PermuteAll_24rounds(s); {f}_ExtractLanesAll(s, out, 3, 3); "
        f"{f}_ExtractBytes(s, 1, out + {24 * width}, 3, 11);"
    )
    hashes = [hashlib.shake_128(DATA[8 * j :][:16]).digest(24) for j in range(width)]
    return f"libkeccak.a.headers/KeccakP-1600-times{width}-SnP.h", code, b"".join(hashes) + hashes[1][3:14]


PARALLEL = [parallel(width) for width in (2, 4, 8)]
CASES = [
    *PARALLEL,
    (
        "libkeccak.a.headers/KeccakSponge.h",
        "KeccakWidth1600_Sponge(1088, 512, in, 300, 0x1f, out, 200);",
        hashlib.shake_256(DATA).digest(200),
    ),
    (
        "libkeccak.a.headers/KeccakHash.h",
        "Keccak_HashInstance h; Keccak_HashInitialize_SHA3_384(&h); Keccak_HashUpdate(&h, in, 2400); "
        "Keccak_HashFinal(&h, out);",
        hashlib.sha3_384(DATA).digest(),
    ),
    (
        "libkeccak.a.headers/SP800-185.h",
        "cSHAKE128(in, 2400, out, 320, 0, 0, 0, 0);",
        hashlib.shake_128(DATA).digest(40),
    ),
    *(integers(sign, bits) for sign, bits in INTEGERS),
    ("crypto_hash_sha384.h", "crypto_hash_sha384(out, in, 300);", hashlib.sha384(DATA).digest()),
    ("crypto_hash_sha3512.h", "crypto_hash_sha3512(out, in, 300);", hashlib.sha3_512(DATA).digest()),
    (
        "sha2.h",
        "sha256ctx c; sha256_inc_init(&c); sha256_inc_blocks(&c, in, 2); "
        "sha256_inc_finalize(out, &c, in + 128, 172);",
        hashlib.sha256(DATA).digest(),
    ),
    (
        "fips202.h",
        "sha3_384incctx c; sha3_384_inc_init(&c); sha3_384_inc_absorb(&c, in, 300); "
        "sha3_384_inc_finalize(out, &c);",
        hashlib.sha3_384(DATA).digest(),
    ),
    (
        "fips202.h",
        "shake128ctx c; shake128_absorb(&c, in, 300); shake128_squeezeblocks(out, 2, &c);",
        hashlib.shake_128(DATA).digest(336),
    ),
    (
        "libkeccak.a.headers/KeccakSponge.h",
        "KeccakWidth1600_SpongeInstance c; KeccakWidth1600_SpongeInitialize(&c, 1088, 512); "
        "KeccakWidth1600_SpongeAbsorb(&c, in, 300); KeccakWidth1600_SpongeAbsorbLastFewBits(&c, 0x1f); "
        "KeccakWidth1600_SpongeSqueeze(&c, out, 150);",
        hashlib.shake_256(DATA).digest(150),
    ),
    (
        "aes.h",
        "aes192ctx c; aes192_ctr_keyexp(&c, in); aes192_ctr(out, 40, in + 50, &c);",
        ctr(DATA[:24], DATA[50:62] + bytes(4), 40),
    ),
    (
        "crypto_stream_aes256ctr.h",
        "crypto_stream_aes256ctr(out, 1100, in + 40, in);",
        ctr(DATA[:32], DATA[40:56], 1100),
    ),
    (
        "nistseedexpander.h",
        "AES_XOF_struct c; seedexpander_init(&c, in, in + 32, 1000); "
        "seedexpander(&c, out, 21); seedexpander(&c, out + 21, 30);",
        ctr(DATA[:32], DATA[32:40] + (1000).to_bytes(4) + bytes(4), 51),
    ),
    (
        "crypto_stream_salsa20.h",
        "crypto_stream_salsa20(out, 32, in + 32, in);",
        d.salsa(DATA[:32], DATA[32:40] + bytes(8)),
    ),
    ("crypto_sort_int16.h", "memcpy(out, in, 60); crypto_sort_int16(out, 30);", ordered("h")),
    ("crypto_sort_uint32.h", "memcpy(out, in, 120); crypto_sort_uint32(out, 30);", ordered("I")),
    (
        "crypto_verify_32.h",
        "out[0] = crypto_verify_32(in, in + 1); out[1] = crypto_verify_32(in, in);",
        b"\xff\0",
    ),
    (
        "crypto_xof_bitwrite16.h",
        r'crypto_xof_bitwrite16(out, 10, (const uint8_t *)"\3\0\x49\0\x50\0", 6);',
        (1 << 3 | 1 << 73).to_bytes(10, "little"),
    ),
]
FOUR = (
    "fips202x4.h",
    "shake256x4incctx c; shake256x4_absorb_once(&c, in, in + 1, in + 2, in + 3, 141); "
    "shake256x4_squeezeblocks(out, out + 272, out + 544, out + 816, 2, &c);",
    b"".join(hashlib.shake_256(DATA[lane : lane + 141]).digest(272) for lane in range(4)),
)


@pytest.mark.parametrize(
    ("backend", "feature", "cases"),
    [("ref", "", CASES), ("avx2", "avx2", [FOUR, *PARALLEL]), ("avx512", "avx512vl", [*CASES, FOUR])],
)
def test_subroutines(tmp_path, backend, feature, cases):
    """A `keypair` that writes each result to pk. The macros stand for those of real sources."""
    if feature and feature not in machine.features():
        pytest.skip(f"needs a CPU with {feature}")
    room = 1104
    source = '#include <string.h>\n#define p 1\n#define q 2\n#define w 3\n#include "randombytes.h"\n'
    source += "".join(f'#include "{header}"\n' for header, _, _ in cases)
    source += "int crypto_kem_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk) { return 1; }\n"
    source += "int crypto_kem_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk) { return 1; }\n"
    source += (
        "int crypto_kem_keypair(uint8_t *pk, uint8_t *sk) { uint8_t in[300], *out; randombytes(in, 300);\n"
    )
    source += "".join(f"out = pk + {room * i}; {{ {code} }}\n" for i, (_, code, _) in enumerate(cases))
    api = d.api().replace("PUBLICKEYBYTES 16", f"PUBLICKEYBYTES {room * len(cases)}")
    home = d.write(tmp_path / backend, {"api.h": api, "kem.c": source + "return 0; }\n"})
    with pipeline.build_one("", Job(paths=(home,))).start() as worker:
        worker.use(Script(DATA))
        pk = worker.keypair()[1]
    for index, (header, _, expected) in enumerate(cases):
        assert pk[room * index :][: len(expected)] == expected, header

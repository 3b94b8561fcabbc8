"""Writes the headers of SUPERCOP that come in families. The rest are in the driver's support folder."""

import re
from collections.abc import Iterable
from pathlib import Path

from kembench_harness.build.graph import digest
from kembench_results.atomic import drafted

BYTES = "unsigned char *"
HASH_BYTES = {"sha256": 32, "sha384": 48, "sha512": 64, "sha3256": 32, "sha3512": 64}
KEM_NAMES = ("keypair", "enc", "dec", "PUBLICKEYBYTES", "SECRETKEYBYTES", "CIPHERTEXTBYTES", "BYTES")


def body(name: str, primitive: str) -> str | None:
    """What the header `name`.h holds."""
    if match := re.fullmatch(r"crypto_(u?)int(8|16|32|64)", name):
        kind = "UNSIGNED" if match[1] else "SIGNED"
        return f'#include "kb_integers.h"\nKB_{kind}_FUNCTIONS({name}, {match[2]})'
    if re.fullmatch(r"crypto_sort_u?int(16|32|64)", name):
        return f"void {name}(void *, long long) KB_SUPPORT({name});"
    if (bytes_out := HASH_BYTES.get(name.removeprefix("crypto_hash_"))) and name.startswith("crypto_"):
        call = f"int {name}({BYTES}, const {BYTES}, unsigned long long) KB_SUPPORT({name});"
        return f"#define {name}_BYTES {bytes_out}\n{call}"
    if re.fullmatch(r"crypto_xof_(shake128|shake256|bitwrite16)", name):
        return f"int {name}({BYTES}, long long, const {BYTES}, long long) KB_SUPPORT({name});"
    if match := re.fullmatch(r"(crypto_stream_(aes256ctr|salsa20))(_publicinputs)?", name):
        rest = f"unsigned long long, const {BYTES}, const {BYTES}"
        return (
            f"#define {name}_KEYBYTES 32\n#define {name}_NONCEBYTES {8 if match[2] == 'salsa20' else 16}\n"
            f"int {name}({BYTES}, {rest}) KB_SUPPORT({match[1]});\n"
            f"int {name}_xor({BYTES}, const {BYTES}, {rest}) KB_SUPPORT({match[1]}_xor);"
        )
    if match := re.fullmatch(r"crypto_verify_(\d+)", name):
        return (
            f"#define {name}_BYTES {match[1]}\n"
            f"int kb_verify(const {BYTES}, const {BYTES}, size_t) KB_SUPPORT(crypto_verify);\n"
            f"static inline int {name}(const {BYTES}kb_x, const {BYTES}kb_y)\n"
            f"{{ return kb_verify(kb_x, kb_y, {match[1]}); }}"
        )
    if name == f"crypto_kem_{primitive}":
        aliases = "".join(f"#define {name}_{part} crypto_kem_{part}\n" for part in KEM_NAMES)
        return f'#include "crypto_kem.h"\n{aliases}'
    return None


def write(includes: Iterable[str], primitive: str, cache: Path) -> Path:
    """A folder, named by its content, with those of the included headers that are made here."""
    names = sorted(name[:-2] for name in includes if re.fullmatch(r"\w+\.h", name, re.A))
    texts = {name: text for name in names if (text := body(name, primitive))}
    folder = cache / f"headers-{digest(texts)[:32]}"
    for name, text in texts.items():
        if not (folder / f"{name}.h").exists():
            with drafted(folder / f"{name}.h") as draft:
                draft.write_text(f'#pragma once\n#include "kb_support.h"\n{text}\n')
    return folder

"""Writes the headers of SUPERCOP that come in families. The rest are in the driver's support folder."""

import re
from collections.abc import Mapping
from pathlib import Path

from kembench_harness import cache
from kembench_harness.build.graph import digest

BYTES = "unsigned char *"
HASH_BYTES = {"sha256": 32, "sha384": 48, "sha512": 64, "sha3256": 32, "sha3512": 64}
KEM_NAMES = ("keypair", "enc", "dec", "PUBLICKEYBYTES", "SECRETKEYBYTES", "CIPHERTEXTBYTES", "BYTES")


def body(header: str, primitive: str) -> str | None:
    """What kembench's own header of this name holds, if it has one."""
    text = _declarations(header[:-2], primitive) if re.fullmatch(r"\w+\.h", header, re.A) else None
    return text and f'#include "kb_support.h"\n{text}'


def _declarations(name: str, primitive: str) -> str | None:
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


def quoted(text: str) -> str:
    """As a C string, with nothing in it that needs an escape."""
    return '"' + re.sub(r"[^\w./-]", "_", text, flags=re.A) + '"'


def write(texts: Mapping[str, str], builds: Path) -> Path:
    """A folder with these headers, named by its content."""

    def make(draft: Path) -> None:
        draft.mkdir()
        for name, text in texts.items():
            # GCC takes two equal files under `#pragma once` for one.
            (draft / name).write_text(f"#pragma once\n/* {name} */\n{text}\n", encoding="latin-1")

    return cache.provide(builds / f"headers-{digest(sorted(texts.items()))[:32]}", make)

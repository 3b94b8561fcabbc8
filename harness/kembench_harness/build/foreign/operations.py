"""The interfaces of SUPERCOP's subroutines, and the headers that it generates for them."""

import re
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.catalog.foreign.files import text_of

OUT, IN, LENGTH = "unsigned char *", "const unsigned char *", "unsigned long long"
CONSTANT = re.compile(r"#\s*define\s+CRYPTO_(\w+)")


@dataclass(frozen=True)
class Operation:
    """`functions` maps a suffix to its result and parameters. `call` is what support/race.c times."""

    functions: dict[str, tuple[str, ...]]
    call: str


def _authenticator(name: str) -> Operation:
    functions = {"": ("int", OUT, IN, LENGTH, IN), "_verify": ("int", IN, IN, LENGTH, IN)}
    return Operation(dict(functions), f"{name}(out, in, 1536, key)")


OPERATIONS = {
    "crypto_verify": Operation({"": ("int", IN, IN)}, "crypto_verify(in, key) + 2 * crypto_verify(in, in)"),
    "crypto_decode": Operation({"": ("void", "void *", IN)}, "(crypto_decode(out, in), 0)"),
    "crypto_encode": Operation({"": ("void", OUT, "const void *")}, "(crypto_encode(out, in), 0)"),
    "crypto_sort": Operation(
        {"": ("void", "void *", "long long")},
        "(crypto_sort(memcpy(out, in, 761 * crypto_sort_BYTES), 761),"
        " crypto_sort(memcpy(out + 8192, in, 2048 * crypto_sort_BYTES), 2048), 0)",
    ),
    "crypto_core": Operation({"": ("int", OUT, IN, IN, IN)}, "crypto_core(out, in, key, key + 32768)"),
    "crypto_hashblocks": Operation(
        {"": ("int", OUT, IN, LENGTH)}, "crypto_hashblocks(memcpy(out, key, 256), in, 1536)"
    ),
    "crypto_xof": Operation(
        {"": ("int", OUT, "long long", IN, "long long")}, "crypto_xof(out, 768, in, 256)"
    ),
    "crypto_hash": Operation({"": ("int", OUT, IN, LENGTH)}, "crypto_hash(out, in, 1536)"),
    "crypto_stream": Operation(
        {"": ("int", OUT, LENGTH, IN, IN), "_xor": ("int", OUT, IN, LENGTH, IN, IN)},
        "crypto_stream(out, 1536, key + 256, key) + crypto_stream_xor(out + 2048, in, 1536, key + 256, key)",
    ),
    "crypto_onetimeauth": _authenticator("crypto_onetimeauth"),
    "crypto_auth": _authenticator("crypto_auth"),
    "crypto_secretbox": Operation(
        dict.fromkeys(("", "_open"), ("int", OUT, IN, LENGTH, IN, IN)),
        "crypto_secretbox(out, (unsigned char *)memset(in, 0, 32), 1536, key + 256, key)",
    ),
    "crypto_rng": Operation({"": ("int", OUT, OUT, IN)}, "crypto_rng(out + 256, out, key)"),
    "crypto_scalarmult": Operation(
        {"": ("int", OUT, IN, IN), "_base": ("int", OUT, IN)},
        "crypto_scalarmult_base(out + 256, in) + crypto_scalarmult(out, key, out + 256)",
    ),
}


def header(name: str, folder: Path, namespace: str) -> str:
    """The constants of the folder's api.h under `name`, and its functions under their real symbols."""
    operation = OPERATIONS["_".join(name.split("_")[:2])]
    lines = [re.sub(r"(?<=\s)CRYPTO_", f"{name}_", text_of(folder / "api.h"))]
    lines += [f"#define {name}{suffix} {namespace}{suffix}" for suffix in operation.functions]
    lines += ["#ifdef __cplusplus", 'extern "C" {', "#endif"]
    for suffix, (result, *parameters) in operation.functions.items():
        lines.append(f"extern {result} {namespace}{suffix}({', '.join(parameters)});")
    return "\n".join([*lines, "#ifdef __cplusplus", "}", "#endif"])


def for_callers(name: str, folder: Path, namespace: str) -> str:
    """Returns `header` without the system's includes, which a caller's macros could break."""
    return re.sub(r"#\s*include\s*<.*>", "", header(name, folder, namespace))


def own_headers(operation: str, primitive: str, folder: Path, namespace: str) -> dict[str, str]:
    """Returns the generated headers that a subroutine's own sources include, by name."""
    if operation not in OPERATIONS:
        return {}
    name = f"{operation}_{primitive}"
    constants = (f"_{constant}" for constant in CONSTANT.findall(text_of(folder / "api.h")))
    suffixes = dict.fromkeys([*OPERATIONS[operation].functions, *constants])
    generic = [f'#include "{name}.h"', *(f"#define {operation}{end} {name}{end}" for end in suffixes)]
    generic.append(f'#define {operation}_PRIMITIVE "{primitive}"')
    return {f"{name}.h": header(name, folder, namespace), f"{operation}.h": "\n".join(generic)}

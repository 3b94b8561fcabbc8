"""Puts kembench's generator behind the function through which foreign code draws randomness."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kembench_harness.build.foreign import headers, needs
from kembench_harness.build.foreign.compiler import ForeignCompiler, Unit
from kembench_results.errors import KembenchError

FORM = re.compile(r"([A-Za-z_]\w*)\s*(?:\(([\w\s,]*)\))?\s*(?:->\s*(len|-?\d{1,9}))?", re.A)
# HQC's own generators, which only its test programs seed.
UNSEEDED = ("prng_get_bytes", "shake_prng")
# Those of the C library and of OpenSSL. They are replaced only if the code draws from nothing else.
SYSTEM = {
    "getrandom": "getrandom(out, len) -> len",
    "getentropy": "getentropy",
    "arc4random_buf": "arc4random_buf",
    "randombytes_buf": "randombytes_buf",
    "RAND_bytes": "RAND_bytes(out, len) -> 1",
    "RAND_priv_bytes": "RAND_priv_bytes(out, len) -> 1",
    "rand": "rand()",
    "random": "random()",
}
LIKELY = re.compile(r"rand|rng|drbg|entropy", re.I)


@dataclass(frozen=True)
class Generator:
    """A function that kembench's generator replaces. Without arguments it acts as `rand`."""

    name: str
    arguments: tuple[str, ...]
    returns: str

    def unit(self, compiler: ForeignCompiler) -> Unit:
        flags = [f'-DKB_GENERATOR="{self.name}"']
        if self.arguments:
            types = {"out": "unsigned char *out", "len": "uint32_t len"}
            listed = (types.get(word, f"void *unused{place}") for place, word in enumerate(self.arguments))
            flags += [f"-DKB_PARAMETERS={','.join(listed)}", f"-DKB_RETURNS={self.returns}"]
        return compiler.ours(compiler.support / "generator.c", *flags)


def parse(text: str) -> Generator:
    if match := FORM.fullmatch(SYSTEM.get(text.strip(), text.strip())):
        arguments = ("out", "len") if match[2] is None else tuple(match[2].replace(",", " ").split())
        if not arguments or (arguments.count("out"), arguments.count("len")) == (1, 1):
            return Generator(match[1], arguments, match[3] or "0")
    raise KembenchError(f"randomness = {text!r}: write a name, or a form such as `draw(_, out, len) -> 0`")


def weakened(compiler: ForeignCompiler, generators: Sequence[Generator]) -> tuple[str, ...]:
    """Flags under which the code's own definition gives way to ours, and is not inlined in its callers."""
    own = [generator.name for generator in generators if generator.name not in SYSTEM]
    if not own:
        return ()
    text = "#ifndef __ASSEMBLER__\n" + "".join(f"#pragma weak {name}\n" for name in own) + "#endif\n"
    return (f"-include{headers.write({'kb_weak.h': text}, compiler.steps.cache) / 'kb_weak.h'}",)


def draws(used: Collection[str], generators: Sequence[Generator]) -> bool:
    ours = re.compile(r"(kb_support_|PQCLEAN_|OQS_|_Z11)?randombytes(Ph[ym])?")
    return any(map(ours.fullmatch, used)) or any(generator.name in used for generator in generators)


def of_the_system(used: Collection[str]) -> list[Generator]:
    """Returns the generators of the C library and OpenSSL that are among the symbols."""
    return [parse(name) for name in SYSTEM if name in used]


def refusal(symbols: Collection[str]) -> KembenchError:
    """Returns the error for code that never calls randombytes, naming what it may call instead."""
    likely = sorted((symbol for symbol in symbols if LIKELY.search(symbol)), key=lambda s: (len(s), s))[:4]
    advice = "never calls randombytes; name the function that it draws from as `randomness` in a manifest"
    return needs.Needs(f"{advice} (perhaps {' or '.join(likely)})") if likely else KembenchError(advice)

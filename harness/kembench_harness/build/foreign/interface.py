"""Reads from a KEM's own code how it is called: the order of the arguments, and what comes first."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.build.foreign.compiler import MAIN
from kembench_harness.catalog.foreign.files import text_of
from kembench_harness.catalog.origin import ARGUMENTS, EntryPoint
from kembench_results.errors import KembenchError

ROLES = {
    "pk": r"(^|_)([pe]k|pub(lic)?)($|_|k)|^pub",
    "sk": r"(^|_)([sd]k|priv(ate)?|secret_?key)($|_|k)|^priv",
    "ct": r"(^|_)(c|ct|ctx|ctxt)($|_)|cipher",
    "ss": r"(^|_)(k|ss|ssk)($|_)|^(key|secret)(_?[ab])?$|shared|session",
}
INPUTS = {"keypair": (), "enc": ("pk",), "dec": ("ct", "sk")}
COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.S)
ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
KEYWORDS = {"const", "void", "char", "restrict", "__restrict", "__restrict__", "uint8_t"}
PREPARES = re.compile(r"init|setup|precomp|prepare|table|detect", re.I)


@dataclass(frozen=True)
class Prototype:
    void: bool
    parameters: tuple[str, ...]

    def __str__(self) -> str:
        return f"({', '.join(self.parameters)})"


def prototype(code: str, name: str) -> Prototype | None:
    """Returns how preprocessed code defines a function, or else how it declares it."""
    found = None
    for call in re.finditer(rf"{re.escape(name)}\s*\(", code):
        before = ATTRIBUTE.sub("", re.split(r"[;{}]", code[max(0, call.start() - 300) : call.start()])[-1])
        typed = re.search(r"\b(\w+)(\s+|\s*\*\s*)$", before)
        inside = _enclosed(code, call.end(), "()")
        defines = code[call.end() + len(inside) + 1 :][:200].lstrip().startswith("{")
        if typed and typed[1] not in ("return", "else") and (defines or not found):
            listed = re.sub(r"\[[^]]*]", "[]", ATTRIBUTE.sub("", inside)).split(",")
            parameters = (" ".join(one.split()) for one in listed)
            found = Prototype(
                typed[0].strip() == "void", tuple(p for p in parameters if p not in ("", "void"))
            )
    return found


def _enclosed(code: str, start: int, brackets: str) -> str:
    """Returns the text from `start` to the bracket that closes the one before it."""
    depth = 1
    for bracket in re.compile(f"[{brackets}]").finditer(code, start):
        if not (depth := depth + (1 if bracket[0] == brackets[0] else -1)):
            return code[start : bracket.start()]
    return ""


def body(code: str, name: str) -> str:
    """Returns the statements of a function in preprocessed code."""
    start = re.search(rf"\b{re.escape(name)}\s*\([^;{{]*\)\s*\{{", code)
    return _enclosed(code, start.end(), "{}") if start else ""


def functions(source: Path) -> set[str]:
    """Returns the functions that a source seems to define, for one that does not compile."""
    return set(re.findall(r"(\w+)\s*\([^;{()]*\)\s*\{", text_of(source)))


def order(entry: EntryPoint, name: str, declared: Prototype | None) -> tuple[str, ...]:
    """Returns the arguments in the order that their names show, or NIST's if nothing speaks against it."""
    usual = ARGUMENTS[entry]
    if not declared or not declared.parameters:
        return usual
    if len(declared.parameters) != len(usual):
        raise KembenchError(f"{name}{declared} does not take just {', '.join(usual)}")
    roles = [_role(parameter, usual) for parameter in declared.parameters]
    left = [role for role in usual if role not in roles]
    if len(left) == roles.count("") <= 1:
        return tuple(role or left[0] for role in roles)
    inputs = [bool(re.match(r"[^*]*\bconst\b", parameter)) for parameter in declared.parameters]
    fits = zip(roles, usual, inputs, strict=True)
    if all(role in ("", wanted) and (not fixed or wanted in INPUTS[entry]) for role, wanted, fixed in fits):
        return usual
    example = f'entries.{entry} = "{name}({", ".join(usual)})"'
    raise KembenchError(
        f"{name}{declared} is not in NIST's order; give its order in a manifest, as in {example}"
    )


def _role(parameter: str, roles: Sequence[str]) -> str:
    words = re.findall(r"\w+", parameter.partition("[")[0])
    name = words[-1].lower() if len(words) > 1 and words[-1] not in KEYWORDS else ""
    matching = [role for role in roles if re.search(ROLES[role], name)]
    return matching[0] if len(matching) == 1 else ""


def first_calls(programs: Iterable[Path], defined: Collection[str]) -> list[str]:
    """Returns the KEM's functions without arguments that a program's main() calls before it uses the KEM."""
    for text in (COMMENT.sub("", text_of(path)) for path in programs):
        if (main := MAIN.search(text)) and re.search(r"key_?(pair|gen)", text, re.I):
            body = re.split(r"\n\}", text[main.end() :])[0]
            start, *used = re.split(r"(?i)key_?(?:pair|gen)", body, maxsplit=1)
            called = re.findall(r"(?:^|[;{}(!=])\s*(\w+)\s*\(\s*\)", start, re.M)
            if names := [name for name in called if name in defined and (used or PREPARES.search(name))]:
                return list(dict.fromkeys(names))
    return []

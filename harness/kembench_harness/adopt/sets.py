"""Finds the parameter sets that a KEM's headers offer, by asking the preprocessor."""

import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.adopt.survey import Kem
from kembench_harness.catalog.foreign.files import text_of

MAX_SETS = 16
SECONDS = 60
CONDITION = re.compile(r"^[ \t]*#[ \t]*(?:el)?if(?:n?def)?\b(.*?)(?:/[/*].*)?$", re.M)
CHOOSES = re.compile(r"LEVEL|MODE|PARAM|SET$|SECURITY|_K$", re.I)


@dataclass(frozen=True)
class ParameterSet:
    """`title` is the CRYPTO_ALGNAME that it gives, and `words` are those of its header."""

    prefix: str
    defines: Mapping[str, int]
    title: str
    words: frozenset[str]


def switches(paths: Iterable[Path]) -> dict[str, list[int]]:
    """The macros that conditions test and that a command line may set, with the values compared."""
    text = "\n".join(map(text_of, paths))
    unset = re.sub(r"#\s*(?:ifndef\s+|if\s*!\s*defined\W*)(\w+)\b[^#]*#\s*define\s+\1\b", "", text)
    fixed = {"defined", *re.findall(r"^[ \t]*#\s*define\s+(\w+)", unset, re.M)}
    found: dict[str, set[int]] = defaultdict(set)
    for condition in CONDITION.findall(unset):
        for name, value in re.findall(r"\b([A-Za-z_]\w*)\b(?:\s*==\s*([1-9]\d*|0)\b)?", condition):
            if (
                name not in fixed
                and not name.islower()
                and not name.startswith(("__", "_MSC", "_WIN", "_M_"))
            ):
                found[name] |= {int(value)} if value else set()
    return {name: sorted(values) for name, values in found.items()}


def find(
    kem: Kem, compiler: Sequence[str], given: Sequence[Mapping[str, str]], headers: Sequence[Path]
) -> list[ParameterSet]:
    """`given` are the macros of each of the project's commands, `headers` all that its header reads."""
    tested = switches(kem.read if len(kem.sizes) > 1 else headers)
    numbered = {name: values for name, values in tested.items() if len(values) > 1}
    for name in numbered:
        if used := {int(one[name]) for one in given if one.get(name, "").isdigit()}:
            numbered[name] = sorted(used)

    def probed(prefix: str, defines: Mapping[str, int]) -> ParameterSet | None:
        own = next(
            (one for one in given if all(one.get(k, str(v)) == str(v) for k, v in defines.items())), {}
        )
        return _probe(kem, compiler, prefix, defines, own)

    if len(kem.sizes) > 1:
        picked = [(prefix, _picking(prefix, numbered)) for prefix in kem.sizes]
        choices = [choice for choice in picked if choice[1]] or picked
    else:
        [prefix] = kem.sizes
        name = next((name for name in numbered if CHOOSES.search(name)), next(iter(numbered), ""))
        choices = [(prefix, {name: value}) for value in numbered[name]] if name else [(prefix, {})]
    found = [one for choice in choices[:MAX_SETS] if (one := probed(*choice))]
    naming = [path for path in headers if re.search(r"define\s+\w*ALGNAME", text_of(path))]
    flags = (
        [] if given else [name for name, values in switches(naming).items() if not values and name in tested]
    )
    for plain in list(found):
        for flag in flags[:MAX_SETS]:
            one = probed(plain.prefix, {**plain.defines, flag: 1})
            if one and one.title not in {other.title for other in found}:
                found.append(one)
    # A header that needs macros which only the user knows still gets its place in the manifest.
    return found or [ParameterSet(prefix, defines, "", frozenset()) for prefix, defines in choices[:MAX_SETS]]


def _picking(prefix: str, numbered: Mapping[str, list[int]]) -> dict[str, int]:
    """The macro's value that stands in the prefix, as 768 does in MLKEM768_."""
    numbers = [int(digits) for digits in re.findall(r"\d+", prefix)]
    names = sorted(numbered, key=lambda name: not CHOOSES.search(name))
    return next(({name: n} for name in names for n in reversed(numbers) if n in numbered[name]), {})


def _probe(
    kem: Kem, compiler: Sequence[str], prefix: str, defines: Mapping[str, int], own: Mapping[str, str]
) -> ParameterSet | None:
    command = [*compiler, "-E", "-P", "-x", "c", "-include", str(kem.header), "-"]
    command += [f"-I{folder}" for folder in kem.folders]
    command += [f"-D{name}={value}" for name, value in {**own, **defines}.items()]
    question = f"kb_title {prefix}ALGNAME\n".encode()
    try:
        done = subprocess.run(command, input=question, capture_output=True, timeout=SECONDS, check=True)
    except subprocess.SubprocessError:
        return None
    text, _, answer = done.stdout.decode("latin-1").rpartition("kb_title")
    title = "".join(re.findall(r'"([^"]*)"', answer))
    return ParameterSet(prefix, defines, title, frozenset(re.findall(r"\w+", text)))

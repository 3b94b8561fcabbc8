"""Plants small faults in ML-KEM and Classic McEliece, and counts how many the gates refuse.

Each mutant is a new variant with no known answers, so only the gates that need no vectors can catch it.
The sanitizers come last. A mutant that passes is recorded, and its class is read from
mutation_survivors.toml; one that is not listed there counts as missed. Changes that do not compile, or
that leave the binary as it was, are not counted.
"""

import argparse
import random
import re
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from common import show
from kembench.cli import bars
from kembench_harness import pipeline, recording
from kembench_harness.build import selection, toolchain
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.scaffold import as_toml
from kembench_harness.check import stage
from kembench_harness.job import Compiler, Job
from kembench_results.settings import shipped

SURVIVORS = Path(__file__).with_name("mutation_survivors.toml")
CLASSES = ("harmless", "another valid scheme", "missed")
HELPERS = "common/ct.h"
# By variant and file, the lines to change: from the first that matches to the file's end.
TARGETS = {
    "ml-kem-768": {"ml-kem/ml_kem.c": "int crypto_kem_keypair", HELPERS: "uint64_t kb_ct_mask"},
    "mceliece-348864": {
        "mceliece/kem.c": "int crypto_kem_enc",
        "mceliece/decode.c": "if (confirmation ==",
        HELPERS: "uint64_t kb_ct_mask",
    },
}
CONFUSED = (
    ("key_coins", "rejection_key"),
    ("again", "ct"),
    ("again", "sums"),
    ("SK_Z", "SK_PK_HASH"),
    ("SK_REJECTION", "SK_GOPPA"),
    ("if_zero", "if_one"),
    ("m_h", "z_ct"),
    ("a", "b"),
)
# A pattern, and what may stand in its place.
OPERATORS = (
    (r"(?<![\w.])\d+\b", ("0", r"(\g<0> - 1)", r"(\g<0> + 1)", r"(\g<0> / 2)")),
    (r"\b\w+_BYTES\b|sizeof \w+|\blen\b", (r"(\g<0> - 1)", r"(\g<0> - 8)", r"(\g<0> / 2)", "1")),
    (r"\bSK_[A-Z_]+\b", (r"\g<0> - 1", r"\g<0> - 16", r"\g<0> - 32")),
    (r" \|= ", (" ^= ", " &= ", " += ", " = ")),
    (r" \^ ", (" & ", " | ")),
    (r" & ", (" | ", " ^ ")),
    (r" \| ", (" & ", " ^ ")),
    (r"i\+\+", ("i += 2",)),
    (r"!(?=\w)", ("",)),
    (r"kb_ct_differ\([^()]*\)|input\.accepted(?=\))|\bconfirmed(?= &)", ("0", "1", r"!\g<0>")),
    (r"^[\w.]+(\(| \|?= ).*;$", (";",)),
    *((rf"\b{a}\b", (b,)) for pair in CONFUSED for a, b in (pair, pair[::-1])),
)
# Comments and declarations are left alone, and so is the hash of pk, which crypto_kem_dec does not ask for.
INERT = re.compile(r"/?\*|#|(uint8_t|gfvec) \w+\[|const uint8_t (m\[|\*?sk)|decapsulate\(|.*\bpk_hash\b")


@dataclass(frozen=True)
class Mutant:
    variant: str
    file: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.variant} {Path(self.file).name}: {self.text}"


def mutants(variant: str, file: str, start: str) -> Iterator[Mutant]:
    lines = (shipped("implementations") / file).read_text().splitlines()
    first = next(number for number, line in enumerate(lines) if start in line)
    for number, line in enumerate(lines[first:], first):
        code = line.strip()
        for pattern, others in OPERATORS if line.startswith(" ") and not INERT.match(code) else ():
            for match in re.finditer(pattern, code):
                for other in map(match.expand, others):
                    if other not in (match[0], "(0 / 2)", "(1 / 2)", "(1 - 1)"):
                        text = code[: match.start()] + other + code[match.end() :]
                        yield Mutant(variant, file, number, text if text != ";" else f"/* {code} */;")


def write(folder: Path, original: Implementation, mutant: Mutant | None) -> None:
    """The variant's own files get a copy of the helpers, so that shared code need not be compiled again."""
    tree, sources = original.root, list(original.sources)
    (folder / "common").mkdir(parents=True)
    for file in TARGETS[original.variant]:
        lines = (tree / file).read_text().splitlines()
        if mutant and mutant.file == file:
            lines[mutant.line] = mutant.text
        if file == HELPERS:
            (folder / file).write_text("\n".join(lines))
        elif not mutant or mutant.file in (file, HELPERS):
            sources[sources.index(tree / file)] = copy = folder / Path(file).name
            copy.write_text("\n".join([f'#include "{HELPERS}"', *lines]))
    keys = original.model_dump(include={"sizes", "security", "defines", "features"})
    family = (tree / next(iter(TARGETS[original.variant]))).parent
    places = {
        "sources": list(map(str, sources)),
        "include_dirs": [str(family), *map(str, original.include_dirs)],
    }
    (folder / "manifest.toml").write_text(
        as_toml({"name": folder.name, **keys, **places}) + "[backend.only]\n"
    )


def fastest(variant: str) -> Implementation:
    chain = toolchain.resolve(Compiler())
    usable = [found for found in Catalog().select([variant]) if not selection.unavailable(found, chain)]
    return next((found for found in usable if found.backend == "avx2"), usable[0])


def try_out(variant: str, chosen: list[Mutant], known: dict[str, str]) -> Iterator[tuple[Mutant, str]]:
    """Each mutant that gives another binary, with the gate that refused it or its class."""
    original = fastest(variant)
    with tempfile.TemporaryDirectory(prefix="kembench-") as scratch, bars.shown() as progress:
        named = {f"mutant-{index}": mutant for index, mutant in enumerate(chosen)}
        for name, mutant in {"control": None, **named}.items():
            write(Path(scratch, name), original, mutant)
        job = Job(paths=(Path(scratch),), sanitize=True, timeout=30)
        plain = pipeline.build(job.model_copy(update={"sanitize": False}), progress)
        built = {subject.implementation.variant: subject for subject in plain}
        control = built.pop("control")
        changed = [s for s in built.values() if not s.failure and s.binary_digest != control.binary_digest]
        control, *checked = stage.check(job, [control, *changed], progress)
        if control.failure:
            sys.exit(f"{variant} is refused as it is: {control.reason}")
        for subject in checked:
            name = subject.implementation.variant
            if subject.failure:
                yield named[name], f"refused by {subject.reason.partition(':')[0]}"
            else:
                recording.record(name, Job(paths=(Path(scratch, name),)), False, pipeline.SILENT)
                yield named[name], known.get(str(named[name]), "missed")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=250, help="the most changes to one scheme")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    groups = tomllib.loads(SURVIVORS.read_text())["group"]
    known = {mutant: group["class"] for group in groups for mutant in group["mutants"]}
    counts: Counter[str] = Counter()
    for variant, files in TARGETS.items():
        possible = list({m: None for file, start in files.items() for m in mutants(variant, file, start)})
        chosen = random.Random(given.seed).sample(possible, min(given.count, len(possible)))
        for mutant, result in try_out(variant, chosen, known):
            counts[result] += 1
            print(f"{result:32}{mutant}", flush=True)
    total = counts.total()
    for result, count in sorted(counts.items()):
        print(f"{result}: {count}")
    refused = total - sum(counts[name] for name in CLASSES)
    print(f"Refused: {refused} of {total} mutants ({refused / total:.0%})")
    return int(
        not show("Missed", f"{counts['missed'] / total:.1%}", "at most 5%", counts["missed"] <= total / 20)
    )


if __name__ == "__main__":
    sys.exit(main())

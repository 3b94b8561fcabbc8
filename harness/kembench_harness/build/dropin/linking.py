"""Builds a directory without its Makefile: compiles all that it holds, and links what the KEM reaches."""

import os
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kembench_harness.build import graph, planner
from kembench_harness.build import toolchain as toolchains
from kembench_harness.build.dropin import headers, needs
from kembench_harness.build.graph import Step
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog.foreign import layouts
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.origin import Origin
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError

MAX_FILES = 2000
SUFFIXES = (".c", ".s", ".S", *planner.CXX_SUFFIXES)
UNWANTED = re.compile(r"\..*|tests?|kats?|nistkat|bench\w*|PQCgenKAT.*", re.I)
# The symbols that each support source gives, and the shared code that it needs.
SUPPORT = {
    "sponge.c": (
        r"kb_support_(shake\d+(?!\d|x4)|sha3_|SHA|KeccakW|crypto_(xof_shake|hash_sha3\d{3}))",
        "keccak.c",
    ),
    "keccak_x4.c": (r"KeccakP1600times4_PermuteAll_24rounds$|kb_support_shake\d+x4", "keccak.c"),
    "sha2.c": (r"kb_support_(crypto_hash_)?sha(224|256|384|512)", None),
    "aes.c": (r"kb_support_(crypto_stream_)?aes|seedexpander(_init)?$", None),
    "sorting.c": (r"kb_support_crypto_sort", "sort.c"),
    "routines.c": (
        r"kb_support_(crypto_(verify|xof_bit|stream_salsa)|random)|PQCLEAN_randombytes$|_Z11randomb",
        None,
    ),
}
WITH_OPENSSL = {"sha2.c", "aes.c"}


@dataclass
class Unit:
    """One compiled source."""

    step: Step
    defined: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)


def plan(
    steps: planner.Planner, subject: Implementation, toolchain: Toolchain, say: Callable[[str], None]
) -> planner.Plan:
    """This also compiles, since only the objects tell what to link."""
    origin = subject.origin
    assert origin
    if origin.error:
        raise KembenchError(origin.error)
    files = _files(origin)
    sources = list(dict.fromkeys([*subject.sources, *(f for f in files if f.suffix in SUFFIXES)]))
    if any(file.suffix == ".rs" for file in files) and not sources:
        raise needs.Needs("needs Rust, which kembench does not build from a directory")
    code = "\n".join(map(layouts.text_of, [*sources, *(f for f in files if f.suffix in (".h", ".inc"))]))
    includes = set(layouts.INCLUDE.findall(code))
    features = toolchain.feature_flags(needs.features(subject, code, toolchain))
    flags = (*features, "-fwrapv", "-fcommon", *subject.cflags, *toolchain.all_flags)
    support = steps.driver / "support"
    folders = (
        *dict.fromkeys(
            [origin.folder, *subject.include_dirs, *(f.parent for f in files if f.suffix == ".h")]
        ),
        headers.write(includes, origin.scheme, steps.cache),
        support / "include",
    )
    ours = (support / "include", subject.root, steps.driver / "include")
    roots = {subject.root: "implementations", steps.driver: "driver"}
    macros = (
        *_macros(subject, origin),
        *(f"-D{name}={value}" for name, value in subject.defines.items()),
    )
    cxx = any(source.suffix in planner.CXX_SUFFIXES for source in sources) or "<NTL/" in code
    openssl = (toolchains.openssl_version(toolchain.command),)

    def compiled(source: Path, places: Sequence[Path], *extra: str) -> Step:
        language = ("-x", "c++") if cxx and source.suffix == ".c" and places is folders else ()
        closure = steps.scanner.closure(source, places)
        return steps.compile(source, closure, toolchain, (*extra, *flags, *language), places, roots, openssl)

    units = [Unit(compiled(source, folders, *macros)) for source in sources]
    named = (f'-DKB_HEADER="{origin.header}"', f"-DKB_SIZE(name)={origin.prefix}CRYPTO_##name")
    sizes = compiled(support / "sizes.c", folders, *macros, *named)
    if not sizes.output.exists():
        say(f"Compiling {subject.name}")
    logs = graph.make([sizes, *(unit.step for unit in units)], Progress())
    _read_symbols(units)
    entries = _entries(units, _namespace(subject, origin))
    if not entries:
        _refuse(logs, "defines no crypto_kem_keypair, crypto_kem_enc and crypto_kem_dec")
    reached, supplied = _resolve(units, entries)

    shared = dict.fromkeys(name for source in supplied if (name := SUPPORT[source][1]))
    labels = (f'-DKB_ENTRY_{index}="{symbol}"' for index, symbol in enumerate(entries))
    objects = [
        # First, so that its randombytes is the one.
        compiled(steps.driver / "shim.c", ours),
        compiled(support / "entries.c", ours, *labels),
        sizes,
        *(unit.step for unit in reached),
        *(compiled(support / source, ours) for source in supplied),
        *(compiled(subject.root / "common" / name, ours) for name in shared),
    ]
    reach = {
        f: file
        for unit in reached
        for f, file in steps.scanner.closure(Path(unit.step.command[-1]), folders).files.items()
    }
    wanted = needs.libraries({name for file in reach.values() for name in file.includes})
    if not openssl[0] and not WITH_OPENSSL & set(supplied):
        wanted = [name for name in wanted if name != "crypto"]
    libraries = [*subject.libraries, *wanted]
    if WITH_OPENSSL & set(supplied):
        libraries.append("crypto")
    libraries += ["stdc++", "m"] if cxx else ["m"]
    options = [*steps.link_options(flags), "-Wl,-z,muldefs,--as-needed", *flags]
    step = steps.link(".so", toolchain, options, objects, [f"-l{name}" for name in libraries], openssl)
    logs |= graph.make([step], Progress())
    if not step.output.exists():
        _refuse(logs, "does not link")

    digests = sorted(file.digest for file in reach.values())
    note = f"with kembench's {', '.join(supplied)}" if supplied else ""
    return planner.Plan(step, flags, graph.digest(digests, macros, subject.cflags), frozenset(reach), note)


def _files(origin: Origin) -> list[Path]:
    """The top level first. SUPERCOP compiles no subdirectory, and one with an api.h is another directory."""
    found: list[Path] = []
    for name, folders, files in os.walk(origin.folder):
        here = Path(name)
        wanted = (f for f in folders if not UNWANTED.fullmatch(f) and not (here / f / "api.h").exists())
        folders[:] = [] if origin.convention == "supercop" else sorted(wanted)
        found += [here / file for file in sorted(files) if not UNWANTED.fullmatch(file)]
        if len(found) > MAX_FILES:
            raise KembenchError(f"{origin.folder} holds more than the limit of {MAX_FILES:,} files")
    for path in found:
        if path.suffix in (*SUFFIXES, ".h") and not path.exists():
            raise KembenchError(f"needs {path.readlink()}: the link {path} leads nowhere")
    return [path for path in found if path.is_file()]


def _namespace(subject: Implementation, origin: Origin) -> str:
    return re.sub(r"\W", "_", f"crypto_kem_{origin.scheme}_{subject.backend}", flags=re.A)


def _macros(subject: Implementation, origin: Origin) -> list[str]:
    if origin.convention != "supercop":
        return []
    name = _namespace(subject, origin)
    forms = (
        "{0}CRYPTO_NAMESPACETOP={0}{1}",
        "{0}CRYPTO_NAMESPACE(x)={0}{1}_##x",
        "{0}CRYPTO_SHARED_NAMESPACE(x)={0}{1}_##x",
    )
    primitive = re.sub(r"[^\w-]", "_", origin.scheme, flags=re.A)
    return [
        *("-D" + form.format(underscore, name) for form in forms for underscore in ("", "_")),
        *("-DSUPERCOP", "-DCRYPTO_ALIGN(n)=__attribute__((aligned(n)))"),
        *(f'-DKB_PRIMITIVE="{primitive}"', f'-DKB_IMPLEMENTATION="crypto_kem/{primitive}/{subject.backend}"'),
    ]


def _read_symbols(units: Sequence[Unit]) -> None:
    made = {unit.step.output.name: unit for unit in units if unit.step.output.exists()}
    if not made:
        return
    command = ["nm", "--portability", "--extern-only", "--print-file-name", *made]
    try:
        listing = subprocess.run(
            command, cwd=units[0].step.output.parent, capture_output=True, check=False
        ).stdout
    except OSError:
        raise needs.Needs("needs nm: sudo apt install binutils") from None
    for file, symbol, kind in re.findall(r"^(\S+): (\S+) (\w)", listing.decode(errors="replace"), re.M):
        (made[file].used if kind in "Uwv" else made[file].defined).add(symbol)


def _entries(units: Sequence[Unit], namespace: str) -> list[str]:
    """The symbols of keypair, enc and dec, whatever macros and C++ have made of their names."""
    plain = {}
    for symbol in (symbol for unit in units for symbol in unit.defined):
        mangled = re.match(r"_Z(\d+)(.*)", symbol)
        plain[mangled[2][: int(mangled[1])] if mangled else symbol] = symbol
    stems = [name.rpartition("keypair") for name in plain if "keypair" in name]
    triples = [[before + step + after for step in ("keypair", "enc", "dec")] for before, _, after in stems]
    whole = [
        triple
        for triple in triples
        if all(name in plain for name in triple)
        and (triple[0] == f"{namespace}_keypair" or not re.search(r"(indcpa|owcpa|pke)_keypair", triple[0]))
    ]
    whole.sort(key=lambda t: (t[0] != f"{namespace}_keypair", "crypto_kem_" not in t[0], len(t[0]), t[0]))
    return [plain[name] for name in whole[0]] if whole else []


def _resolve(units: Sequence[Unit], entries: Sequence[str]) -> tuple[list[Unit], list[str]]:
    """As a linker searches an archive. Test programs and generators come last, after our support code."""
    last = [
        unit
        for unit in units
        if unit.defined & {"main", "randombytes", "PQCLEAN_randombytes", "_Z11randombytesPhy"}
    ]
    first = [unit for unit in units if unit not in last]
    reached: list[Unit] = []
    supplied: set[str] = set()
    waiting, known = list(entries), {"randombytes", "crypto_declassify"}
    while waiting:
        if (symbol := waiting.pop(0)) in known:
            continue
        if "randombytes_init" in symbol:
            raise needs.Needs(
                "needs randombytes_init inside the KEM, which would replace kembench's generator"
            )
        known.add(symbol)
        ours = [source for source, (pattern, _) in SUPPORT.items() if re.match(pattern, symbol)]
        if unit := next((u for u in (first if ours else first + last) if symbol in u.defined), None):
            reached.append(unit)
            known |= unit.defined
            waiting += sorted(unit.used)
        else:
            supplied.update(ours[:1])
    return reached, sorted(supplied)


def _refuse(logs: dict[Path, str], otherwise: str) -> None:
    """A source that did not compile explains more than the symbol which is then missing."""
    log = "".join(dict.fromkeys(logs.values()))
    needs.refuse_missing_header(log)
    raise KembenchError(f"does not compile: {planner.first_error(log)}\n{log}" if log else otherwise)

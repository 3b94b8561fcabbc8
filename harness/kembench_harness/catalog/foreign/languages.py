"""Tells which language other than C a project is written in."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

# Each language's suffixes, and how it makes a library that exports C functions.
LANGUAGES = {
    "Rust": ((".rs",), '`crate-type = ["staticlib"]`'),
    "Go": ((".go",), "`go build -buildmode=c-archive`"),
    "Zig": ((".zig",), "`zig build-lib -fPIC`"),
    "Jasmin": ((".jazz", ".jinc"), "`jasminc`, whose assembly goes into an archive"),
    "Nim": ((".nim",), "`nim c --app:staticlib`"),
    "Swift": ((".swift",), "`swiftc -emit-library` and `@_cdecl`"),
    "Haskell": ((".hs",), "`foreign export` and `ghc -shared`"),
    "OCaml": ((".ml",), "`ocamlopt -output-complete-obj`"),
    "C#": ((".cs",), "Native AOT"),
    "Java": ((".java",), "GraalVM's `native-image --shared`"),
    "Kotlin": ((".kt",), "Kotlin/Native"),
    "Python": ((".py", ".sage"), ""),
    "JavaScript": ((".js", ".ts"), ""),
    "Julia": ((".jl",), ""),
    "a hardware language": ((".v", ".sv", ".vhd", ".vhdl"), ""),
}


def of(paths: Iterable[Path]) -> str:
    """Returns the language of most of the files, or nothing."""
    known = {suffix: name for name, (suffixes, _) in LANGUAGES.items() for suffix in suffixes}
    counts = Counter(known[path.suffix] for path in paths if path.suffix in known)
    return max(counts, key=counts.__getitem__, default="")


def advice(language: str) -> str:
    """Returns the way in which a KEM in this language can be measured."""
    if not (way := LANGUAGES[language][1]):
        return (
            f"it is written in {language}, which gives no machine code to time. Measure its C twin, or "
            "bring its own figures in with `kembench import`"
        )
    return (
        f"it is written in {language}. Export keypair, enc and dec as C functions from a library, as with "
        f"{way}, and name that in a manifest as `library`, with its `build` (docs/any-repository.md)"
    )

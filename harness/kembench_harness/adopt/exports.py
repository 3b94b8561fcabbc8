"""What the libraries that export a KEM of another language have in common."""

from pathlib import Path

from kembench_harness.adopt.model import Candidate, Recipe

TEMPLATES = Path(__file__).with_name("templates")
FUNCTIONS = ("keypair", "enc", "dec", "sizes")
WITH_EXPANDED_KEY = (*FUNCTIONS, "expand", "dec_expanded")


def template(name: str, **values: str) -> str:
    text = (TEMPLATES / f"{name}.txt").read_text()
    for key, value in values.items():
        text = text.replace(f"@{key}@", value)
    return text


def candidate(
    variant: str, backend: str, prefix: str, folder: Path, line: str, library: str, gaps: str = ""
) -> Candidate:
    """Returns one KEM of the library that `line` builds in `folder`. `gaps` names an unfinished file."""
    one = Candidate(Recipe(folder, line=line), (folder, prefix), variant=variant, backend=backend)
    entries = {name: f"{prefix}_{name}" for name in (FUNCTIONS if gaps else WITH_EXPANDED_KEY)}
    one.keys = {"directory": folder, "build": line, "library": folder / library, "entries": entries}
    if gaps:
        one.trouble = (
            f"it is written in {backend.title()}, and is measured as a static `library` that exports three C "
            f"functions; fill in each GAP of {folder / gaps}"
        )
    else:
        one.keys["timed_work"] = "decodes and checks its keys in every call, but for decaps-expanded"
    return one

"""Reads the manifests of third-party libraries, which back ends name as their `provider`."""

from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints, ValidationError

from kembench_harness.catalog.manifest import Sha256
from kembench_harness.catalog.origin import OneOrMore
from kembench_results.errors import unknown
from kembench_results.format.model import Line, Record, Upstream
from kembench_results.settings import shipped
from kembench_results.textfile import MAX_TOML_BYTES, explain, parse_toml, read_text

MANIFEST = "library.toml"
# The one provider that is installed by the user, and so has no manifest.
OPENSSL = "openssl"
Word = Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]*$")]


class Package(Record):
    """A crate that is unpacked for the build. Its own build script runs only if the build calls cargo."""

    crate: Word
    version: Word
    sha256: Sha256


class Library(Record):
    """How a library is made. Paths start at a copy of its folder, with the package in `package/`."""

    upstream: Upstream
    package: Package | None = None
    build: Line
    build_inputs: OneOrMore = ()
    library: Line
    headers: Line = Field("", description="The folder that the back ends' sources include from")
    libraries: tuple[Word, ...] = ()
    features: tuple[Word, ...] = ()


@cache
def names() -> list[str]:
    return [*sorted(path.parent.name for path in folder().glob(f"*/{MANIFEST}")), OPENSSL]


def folder(name: str = "") -> Path:
    return shipped("implementations") / "libraries" / name


@cache
def read(name: str) -> Library:
    if name not in names():
        raise unknown("provider", name, names())
    path = folder(name) / MANIFEST
    try:
        return Library.model_validate(parse_toml(read_text(path, MAX_TOML_BYTES), str(path)))
    except ValidationError as error:
        raise explain(error, str(path)) from None

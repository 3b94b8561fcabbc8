"""What is known of code that is built in another project's way."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from kembench_results.format.model import Line, Record

Symbol = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Call = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]* *(\([a-z, ]*\))?$")]
EntryPoint = Literal["keypair", "enc", "dec"]
ENTRY_POINTS: tuple[EntryPoint, ...] = ("keypair", "enc", "dec")
ARGUMENTS = {"keypair": ("pk", "sk"), "enc": ("ct", "ss", "pk"), "dec": ("ss", "ct", "sk")}
SIZE_NAMES: dict[Literal["pk", "sk", "ct", "ss"], str] = {
    "pk": "PUBLICKEYBYTES",
    "sk": "SECRETKEYBYTES",
    "ct": "CIPHERTEXTBYTES",
    "ss": "BYTES",
}


def entry_call(text: str) -> tuple[str, tuple[str, ...]]:
    """Returns the name and the arguments, if any, of an entry such as `encaps(pk, ct, ss)`."""
    name, _, arguments = text.partition("(")
    return name.strip(), tuple(arguments.rstrip(")").replace(",", " ").split())


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


OneOrMore = Annotated[tuple[Line, ...], BeforeValidator(_listed)]


class ProjectKeys(Record):
    """The keys of a manifest that describe somebody else's project. Paths start at the manifest."""

    build: Line = ""
    build_inputs: OneOrMore = ()
    target: Line = ""
    compile_commands: Line = ""
    library: OneOrMore = ()
    header: Line = ""
    size_macros: dict[Literal["pk", "sk", "ct", "ss"], Line] = Field(default_factory=dict)
    entries: dict[Literal[EntryPoint, "sizes", "expand", "dec_expanded"], Call] = Field(default_factory=dict)
    init: Annotated[tuple[Symbol, ...], BeforeValidator(_listed)] = ()
    void: Annotated[tuple[EntryPoint, ...], BeforeValidator(_listed)] = ()
    exclude: OneOrMore = ()
    randomness: OneOrMore = ()
    known_answers: OneOrMore = ()


class Origin(Record):
    """What is known of a directory in another project's layout."""

    convention: Literal["supercop", "pqclean", "pq-crystals", "liboqs", "pqm4", "nist", "project"]
    folder: Path
    parts: tuple[Path, ...] | None = Field(None, description="Where its sources lie, if not all over folder")
    home: Path | None = Field(None, description="The scheme's folder, which holds its description")
    tree: Path | None = Field(None, description="The checkout of SUPERCOP or PQClean that it lies in")
    header: str = Field(description="The one that gives the sizes; empty if the manifest does")
    prefix: str = Field("", description="Of the names of the sizes")
    scheme: str = Field(description="As the layout names it")
    architectures: tuple[str, ...] = Field((), description="Empty for any")
    checksum: tuple[int, str] | None = Field(None, description="SUPERCOP's, after so many rounds")
    generator: Literal["nist", "hqc"] = "nist"
    responses: tuple[Path, ...] = Field((), description="NIST's .rsp files")
    commands: Path | None = Field(None, description="A compile_commands.json")
    archives: tuple[Path, ...] = Field((), description="Libraries that the project's own build made")
    build_inputs: tuple[Path, ...] = Field((), description="What that build reads outside folder")
    build_file: Path | None = Field(
        None, description="The nearest Makefile or the like, if it has no manifest"
    )
    note: str = Field("", description="For its rows, on a description that is not used")
    likes: dict[str, str] = Field(default_factory=dict, description="The tree's variants, by kat1_sha256")
    preferred: bool = Field(True, description="False for a parameter set that is not its folder's default")
    error: str = Field("", description="Why its description could not be read")

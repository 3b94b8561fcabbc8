"""What is known of code that is built in another project's way."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from kembench_results.format.model import Record


class Origin(Record):
    """What is known of a directory in another project's layout."""

    convention: Literal["supercop", "pqclean", "pq-crystals", "nist"]
    folder: Path
    header: str = Field(description="The one that gives the sizes")
    prefix: str = Field("", description="Of the names of the sizes")
    scheme: str = Field(description="As the layout names it")
    architectures: tuple[str, ...] = Field((), description="Empty for any")
    checksum: tuple[int, str] | None = Field(None, description="SUPERCOP's, after so many rounds")
    generator: Literal["nist", "hqc"] = "nist"
    responses: tuple[Path, ...] = Field((), description="NIST's .rsp files")
    likes: dict[str, str] = Field(default_factory=dict, description="The tree's variants, by kat1_sha256")
    preferred: bool = Field(True, description="False for a parameter set that is not its folder's default")
    error: str = Field("", description="Why its description could not be read")

    @property
    def streams(self) -> bool:
        """Whether its generator gives the same bytes however they are cut into calls."""
        return self.convention == "supercop" or self.generator == "hqc"

"""Reads PQClean's META.yml."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from kembench_harness.catalog.manifest import Lower, Sha256
from kembench_results.errors import KembenchError
from kembench_results.format.model import Line
from kembench_results.textfile import MAX_DEPTH, explain, read_text, too_deep

MAX_BYTES = 64 << 10
Word = Annotated[str, StringConstraints(pattern=r"^[\w.+-]+$"), Lower]
Length = Annotated[int, Field(ge=1, le=1 << 28)]


class Platform(BaseModel):
    architecture: Word
    required_flags: tuple[Annotated[str, StringConstraints(pattern=r"^\w+$"), Lower], ...] = ()


class MetaBackend(BaseModel):
    name: Annotated[str, Lower]
    supported_platforms: tuple[Platform, ...] = ()


class Meta(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"))

    name: Line = ""
    claimed_nist_level: Annotated[int, Field(ge=0, le=5)] | None = None
    claimed_security: Line = ""
    length_public_key: Length
    length_secret_key: Length
    length_ciphertext: Length
    length_shared_secret: Length
    nistkat_sha256: Sha256
    nistkat_rng: Annotated[Literal["nist", "hqc"], Lower] = "nist"
    implementations: tuple[MetaBackend, ...] = ()


def read(path: Path) -> Meta:
    return parse(read_text(path, MAX_BYTES), str(path))


def parse(text: str, source: str) -> Meta:
    """Parses a META.yml, with every value as text: YAML would take a digest of digits for a number."""
    import yaml

    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH and event.start_mark:
                raise too_deep(source, event.start_mark.line + 1)
            if isinstance(event, yaml.AliasEvent) and event.start_mark:
                raise KembenchError(f"{source}, line {event.start_mark.line + 1}: aliases are not supported")
        if not isinstance(document := yaml.load(text, yaml.BaseLoader), dict):
            raise KembenchError(f"{source}, line 1: holds no keys, such as `name: ...`")
        return Meta.model_validate(_folded(document))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise KembenchError(f"{source}, line {line}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise KembenchError(f"{source}: {str(error).splitlines()[0]}") from None
    except ValidationError as error:
        raise explain(error, source) from None


def _folded(value: Any) -> Any:
    """Keys in lower case, and none that is empty."""
    if isinstance(value, dict):
        return {key.strip().lower(): _folded(item) for key, item in value.items() if item != ""}
    return [_folded(item) for item in value] if isinstance(value, list) else value

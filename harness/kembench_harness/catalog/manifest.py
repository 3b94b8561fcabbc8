"""Reads a family's manifest and expands it to implementations."""

import itertools
import math
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError

from kembench_harness.catalog.operation import MAX_OPERATIONS, Operation, OperationName
from kembench_harness.catalog.origin import Origin, ProjectKeys
from kembench_results.errors import KembenchError
from kembench_results.format import claims
from kembench_results.format.model import Line, Notion, Part, Record, Sizes, Upstream, Variant
from kembench_results.textfile import MAX_TOML_BYTES, explain, parse_toml, read_text

FORMAT = 1
MAX_INCLUDE_DEPTH = 8
MAX_VARIANTS = 1000
MAX_BACKENDS = 64
# The manifests of one folder may expand to this many values in all. A build counts as some more.
MAX_VALUES = 300_000
VALUES_PER_BUILD = 40
NAME = r"^[a-z0-9][a-z0-9._+-]{0,99}$"
# The back end of a combiner that names none, until the catalog gives it those of its first member.
OF_FIRST_MEMBER = "*"
PLACEHOLDER = re.compile(r"\{(\w+)\}")
T = TypeVar("T")
# What the disk gave for each function and its arguments.
Answers = dict[tuple[Callable[..., Any], tuple[Hashable, ...]], Any]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _values(axis: Any) -> Any:
    """Turns an axis that is given as a list into a table of empty layers."""
    return {str(value): {} for value in axis} if isinstance(axis, list) else axis


Lower = BeforeValidator(_lower)
Slug = Annotated[str, StringConstraints(pattern=NAME), Lower]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$"), Lower]
Hex = Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{2})*$"), Lower]
Macro = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")]
Feature = Annotated[str, StringConstraints(pattern=r"^\w+$"), Lower]
KatField = Literal["pk", "sk", "ct", "ss", "ss_first", "ss_last"]


class Answer(Record):
    function: str
    input: Hex = ""
    output: Hex | None = None
    output_sha256: Sha256 | None = None
    returns: int = 0


class Parent(Record):
    """The variant that `kembench new` copied. Its claim holds only while the copy gives its bytes."""

    name: Slug
    security: Line = ""
    claimed: Line = ""
    kat3_tampered_sha256: Sha256 | None = None


class Keys(ProjectKeys):
    """The keys that any layer of a manifest may set."""

    kind: Annotated[Literal["kem", "primitive", "stateful"], Lower] = "kem"
    title: Line = ""
    sizes: dict[Literal["pk", "sk", "ct", "ss"], Annotated[int, Field(ge=1, le=1 << 28, strict=True)]] = (
        Field(default_factory=dict)
    )
    level: Annotated[int, Field(ge=0, le=5)] | None = None
    security: Line = ""
    claimed: Line = ""
    caveat: Line = ""
    baseline: Annotated[str, Lower] = ""
    parent: Parent | None = None
    kat1_sha256: Sha256 | None = None
    kat3_tampered_sha256: Sha256 | None = None
    kat_fields: dict[KatField, Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8,64}$"), Lower]] = Field(
        default_factory=dict
    )
    answers: tuple[Answer, ...] = ()
    operation: dict[OperationName, Operation] = Field(default_factory=dict, max_length=MAX_OPERATIONS)
    directory: Path | None = None
    sources: tuple[Path, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    defines: dict[Macro, int | Line] = Field(default_factory=dict)
    cflags: tuple[Line, ...] = ()
    libraries: tuple[Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]*$")], ...] = ()
    features: tuple[Feature, ...] = ()
    optional_features: tuple[Feature, ...] = ()
    validates_inputs: bool = False
    timed_work: Line = ""
    parts: dict[Annotated[Line, StringConstraints(min_length=1)], Annotated[Part, Lower]] = Field(
        default_factory=dict
    )
    default: bool = True
    members: tuple[Annotated[str, Lower], ...] = Field((), max_length=256)
    keys: Annotated[int, Field(ge=1, le=4096)] | None = None
    slow_keygen: bool = False
    variable_time_keygen: bool = False
    public_functions: tuple[Macro, ...] = ()
    failure_rate: Annotated[float, Field(ge=0, le=0.25)] = 0
    estimates: dict[Macro, Annotated[float, Field(ge=-1e12, le=1e12)]] = Field(
        default_factory=dict, max_length=40
    )
    upstream: Upstream | None = None
    provider: str = ""
    adds_backends: bool = False


KEYS = frozenset(Keys.model_fields)


class Layer(Keys):
    include: tuple[str, ...] = ()
    backend: dict[Slug, "Layer"] = Field(default_factory=dict)

    @cached_property
    def as_json(self) -> str:
        return self.model_dump_json(exclude={"backend", "axis", "variant"}, exclude_unset=True)

    @cached_property
    def placeholders(self) -> tuple[str, ...]:
        return tuple(set(PLACEHOLDER.findall(self.as_json)))

    @cached_property
    def size(self) -> int:
        """About how many values it sets. A long text counts as several."""
        return 1 + len(self.backend) + self.as_json.count(",") + len(self.as_json) // 100


class Manifest(Layer):
    format: Literal[1] = 1
    name: Annotated[str, Lower] = ""
    axis: dict[Macro, Annotated[dict[Slug, Layer], BeforeValidator(_values)]] = Field(default_factory=dict)
    variant: dict[Slug, Layer] = Field(default_factory=dict)


class Implementation(Keys):
    """One back end of one variant: all that is needed to build and check it."""

    variant: str
    backend: str
    manifests: tuple[Path, ...] = Field(description="The files that describe it, its own manifest first")
    root: Path = Field(description="The implementations folder whose shared code it may include")
    origin: Origin | None = None

    @property
    def name(self) -> str:
        return f"{self.variant}/{self.backend}"

    @property
    def notion(self) -> Notion:
        """The security notion that the checks hold it to."""
        return claims.notion(self.security or (self.parent.security if self.parent else ""))

    @property
    def claims_cca(self) -> bool:
        return self.notion == "IND-CCA"

    def describe(self) -> Variant:
        failure = {"failure_log2": round(math.log2(self.failure_rate), 2)} if self.failure_rate else {}
        return Variant(
            title=self.title,
            kind=self.kind,
            sizes=Sizes(**self.sizes) if self.sizes else None,
            level=self.level,
            baseline=self.baseline or None,
            security=self.security,
            notion=claims.notion(self.security),
            claimed=self.claimed,
            caveat=self.caveat,
            estimates=self.estimates | failure,
            known_answers=self.kat1_sha256 or "",
        )


class _Disk:
    """Notes all that an expansion asks of the disk, so that it can be kept while the answers hold.

    It also counts the values that the expansion handles, since a few small files can multiply each other.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.values = path, 0
        self.layers: dict[Hashable, tuple[Layer, dict[str, Any]]] = {}
        self.answers: Answers = {}

    def count(self, values: int) -> None:
        self.values += values
        _limit(self.path, self.values)

    def ask(self, question: Callable[..., T], *about: Hashable) -> T:
        if (question, about) not in self.answers:
            self.answers[question, about] = question(*about)
        answer: T = self.answers[question, about]
        return answer


def unchanged(answers: Answers) -> bool:
    try:
        return all(question(*about) == answer for (question, about), answer in answers.items())
    except KembenchError:
        return False


def _limit(path: Path, values: int) -> None:
    if values > MAX_VALUES:
        raise KembenchError(
            f"{path}: with its includes, axes and back ends, and the folder's other manifests, "
            f"it expands to more than the limit of {MAX_VALUES:,} values"
        )


def expand(path: Path, root: Path) -> list[Implementation]:
    """Returns the builds that a manifest describes. `root` is the tree of shared code."""
    return expand_all([path], root)


def expand_all(paths: Iterable[Path], root: Path, answers: Answers | None = None) -> list[Implementation]:
    """Returns the builds of a folder's manifests, which share one limit, and adds to `answers`."""
    builds, values = [], 0
    for path in paths:
        cached = _expand.cache_info().hits
        found, disk = _expand(path, root)
        if _expand.cache_info().hits > cached and not unchanged(disk.answers):
            _expand.cache_clear()
            found, disk = _expand(path, root)
        builds += found
        if answers is not None:
            answers |= disk.answers
        _limit(path, values := values + disk.values)
    return builds


def of_fragments(paths: Sequence[Path], backend: str, root: Path) -> tuple[Implementation, bool]:
    """Returns what these fragments alone say of a back end, and whether they define it."""
    path = root / "manifest.toml"
    disk = _Disk(path)
    layers = list(_with_includes(path, Layer(include=tuple(map(str, paths))), root, disk, {}))
    defined = any(backend in layer.backend for _, layer in layers)
    return _merge("", backend, layers, {}, path, root, disk), defined


@lru_cache(maxsize=1024)
def _expand(path: Path, root: Path) -> tuple[list[Implementation], _Disk]:
    disk = _Disk(path)
    manifest = _read(path, disk)
    if not manifest.name:
        raise KembenchError(f"{path}: name is missing")
    named = set(PLACEHOLDER.findall(manifest.name))
    found: list[Implementation] = []
    variants: set[str] = set()
    for values in _choices(path, manifest):
        if named != set(values):
            raise KembenchError(f"{path}: name must hold one {{placeholder}} for each axis: {sorted(values)}")
        name = _fill(manifest.name, values)
        if not re.match(NAME, name):
            raise KembenchError(f"{path}: {name!r} is not a name: use letters, digits and . _ + -")
        variants.add(name)
        own: list[Layer] = [manifest, *(manifest.axis[axis][value] for axis, value in values.items())]
        if name in manifest.variant:
            own.append(manifest.variant[name])
        layers = [part for layer in own for part in _with_includes(path, layer, root, disk, values)]
        backends = dict.fromkeys(backend for _, layer in layers for backend in layer.backend)
        if not backends and any(layer.members for _, layer in layers):
            backends = {OF_FIRST_MEMBER: None}
        if not backends:
            raise KembenchError(f"{path}: {name} has no back end; add a table such as [backend.ref]")
        if len(backends) > MAX_BACKENDS:
            raise KembenchError(f"{path}: {name} has more than the limit of {MAX_BACKENDS} back ends")
        found += [_merge(name, backend, layers, values, path, root, disk) for backend in backends]
    if strays := sorted(set(manifest.variant) - variants):
        raise KembenchError(
            f"{path}: [variant.{strays[0]}] is not among the names that {manifest.name} gives"
        )
    return found, disk


def _read(path: Path, disk: _Disk) -> Manifest:
    text = disk.ask(read_text, path, MAX_TOML_BYTES)
    # Two revisions have most manifests in common, and only an error needs the path.
    with suppress(KembenchError):
        return _parse(text, "")
    return _parse(text, str(path))


@lru_cache(maxsize=256)
def _parse(text: str, path: str) -> Manifest:
    document = parse_toml(text, path)
    if isinstance(version := document.get("format"), int) and version > FORMAT:
        raise KembenchError(f"{path}: format {version} is newer than format {FORMAT}; upgrade kembench")
    try:
        return Manifest.model_validate(document)
    except ValidationError as error:
        raise explain(error, path) from None


def _choices(path: Path, manifest: Manifest) -> Iterator[dict[str, str]]:
    """Yields every combination of axis values."""
    for count, combination in enumerate(itertools.product(*manifest.axis.values())):
        if count == MAX_VARIANTS:
            raise KembenchError(f"{path}: expands to more than the limit of {MAX_VARIANTS} variants")
        yield dict(zip(manifest.axis, combination, strict=True))


def _with_includes(
    path: Path, layer: Layer, root: Path, disk: _Disk, values: dict[str, str], depth: int = 0
) -> Iterator[tuple[Path, Layer]]:
    if depth > MAX_INCLUDE_DEPTH:
        raise KembenchError(f"{path}: includes go round in a circle, or deeper than {MAX_INCLUDE_DEPTH}")
    disk.count(1 + len(layer.include))
    for name in layer.include:
        target = disk.ask(_included, _fill(name, values), path, root)
        if not target:
            raise KembenchError(f"{path}: include {name!r} does not exist")
        fragment = _read(target, disk)
        if fragment.axis or fragment.variant:
            raise KembenchError(f"{target}: an included file cannot have [axis] or [variant] tables")
        yield from _with_includes(target, fragment, root, disk, values, depth + 1)
    yield path, layer


def _included(name: str, file: Path, root: Path) -> Path | None:
    places = ((folder / name).resolve() for folder in (file.parent, root))
    return next((place for place in places if place.is_file()), None)


def _fill(value: Any, values: dict[str, str]) -> Any:
    if isinstance(value, str):
        return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), value) if "{" in value else value
    if isinstance(value, tuple):
        return tuple(_fill(item, values) for item in value)
    if isinstance(value, Operation):
        return value.model_copy(update=_fill(dict(value), values))
    if isinstance(value, dict):
        return {key: _fill(item, values) for key, item in value.items()}
    return value


def _merge(
    name: str,
    backend: str,
    layers: list[tuple[Path, Layer]],
    values: dict[str, str],
    path: Path,
    root: Path,
    disk: _Disk,
) -> Implementation:
    layers = layers + [
        part
        for file, layer in layers
        if backend in layer.backend
        for part in _with_includes(file, layer.backend[backend], root, disk, values)
    ]
    disk.count(VALUES_PER_BUILD + sum(layer.size for _, layer in layers))
    merged: dict[str, Any] = {}
    for file, layer in layers:
        for key, value in _filled(file, layer, values, root, disk).items():
            if isinstance(value, tuple):
                merged.setdefault(key, []).extend(value)
            elif isinstance(value, dict):
                merged.setdefault(key, {}).update(value)
            else:
                merged[key] = value
    for key in {"sources", "include_dirs", "libraries", "features"} & merged.keys():
        merged[key] = tuple(dict.fromkeys(merged[key]))
    if missing := merged.get("sizes") and {"pk", "sk", "ct", "ss"} - merged["sizes"].keys():
        raise KembenchError(f"{path}: the sizes of {name} lack {', '.join(sorted(missing))}")
    manifests = tuple(dict.fromkeys([path, *(file for file, _ in layers)]))
    try:
        return Implementation(variant=name, backend=backend, manifests=manifests, root=root, **merged)
    except ValidationError as error:
        raise explain(error, f"{path} ({name})") from None


def _filled(file: Path, layer: Layer, values: dict[str, str], root: Path, disk: _Disk) -> dict[str, Any]:
    """Returns the keys that a layer sets, with placeholders filled and paths found. Builds share the work."""
    same = (file, id(layer), *(values.get(name) for name in layer.placeholders))
    if same not in disk.layers:
        keys = {key: _fill(getattr(layer, key), values) for key in layer.model_fields_set & KEYS}
        for key in keys.keys() & {"sources", "include_dirs"}:
            keys[key] = tuple(disk.ask(_located, _fill(str(item), values), file, root) for item in keys[key])
        if "directory" in keys:
            keys["directory"] = normalized(file.parent / _fill(str(keys["directory"]), values))
        # With the layer, so that no other gets its id.
        disk.layers[same] = (layer, keys)
    return disk.layers[same][1]


def _located(name: str, file: Path, root: Path) -> Path:
    """Returns the path beside the manifest, or else the one in the tree if only that exists."""
    own, shared = _places(name, file, root)
    return shared if not own.exists() and shared.exists() else own


@lru_cache(maxsize=4096)
def _places(name: str, file: Path, root: Path) -> tuple[Path, Path]:
    return normalized(file.parent / name), normalized(root / name)


def normalized(path: Path) -> Path:
    """Removes `..` but follows no link, since a linked source includes the headers beside the link."""
    return Path(os.path.normpath(path))

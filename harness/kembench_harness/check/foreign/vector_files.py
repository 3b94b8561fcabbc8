"""Reads test vectors: NIST's .rsp files, and ACVP's and Wycheproof's JSON for ML-KEM. Any may be gzipped."""

import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from kembench_harness.catalog.foreign import rsp_files
from kembench_harness.worker import Fault

MAX_CHARACTERS = 64 << 20
# A file that has no field in so many lines in a row is no .rsp file.
MAX_OTHER_LINES = 10_000
FIELD = re.compile(r"\s*(count|seed|d|z|msg|m|pk|sk|ct|ss|ss_first|ss_last)\s*=\s*(.*?)\s*$", re.I)
INPUTS = ("seed", "d", "z", "m")
JSON_FIELDS = {"ek": "pk", "dk": "sk", "c": "ct", "k": "ss", "K": "ss", "d": "d", "z": "z", "m": "m"}
# What ACVP's groups for one function test, though they list more.
ACVP_INPUTS = {
    "decapsulation": ("d", "z", "sk", "ct", "ss"),
    "encapsulationKeyCheck": ("pk",),
    "decapsulationKeyCheck": ("sk",),
}
PARAMETER_SETS = {800: "ML-KEM-512", 1184: "ML-KEM-768", 1568: "ML-KEM-1024"}


class OtherScheme(Fault):
    """The file can be read, but its vectors are for a KEM of other sizes."""


@dataclass
class Vector:
    """One test. `valid` says whether its key is to be accepted, if the key is all that it tests.

    `seed` starts NIST's generator. `d` and `z` are the randomness of keypair, and `m` is that of enc.
    """

    name: str
    fields: dict[str, bytes] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    valid: bool | None = None

    @property
    def has_coins(self) -> bool:
        return {"d", "z"} <= self.fields.keys()

    @property
    def testable(self) -> bool:
        """Whether it gives the inputs of a call, and something that the call must do."""
        has = self.fields.keys()
        made = (self.has_coins or "seed" in has) and bool(has & {"pk", "sk", "ct", "ss"})
        return made or has >= {"pk", "m", "ct"} or has >= {"sk", "ct", "ss"} or self.valid is not None


def read(path: Path, sizes: Mapping[str, int], beside: Sequence[Path] = ()) -> Iterator[Vector]:
    """Yields a file's vectors for a KEM of these sizes, one by one: a file can hold gigabytes.

    ACVP keeps inputs and results in two files, so each is completed from the others `beside` it.
    """
    found = False
    try:
        for vector in _json(path, sizes, beside) if _is_json(path) else _rsp(path, sizes):
            if vector.testable:
                found = True
                yield vector
    except (OSError, EOFError, zlib.error) as error:
        raise Fault(f"it cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if not found:
        raise Fault("it holds no whole record")


def _is_json(path: Path) -> bool:
    return path.name.lower().endswith((".json", ".json.gz"))


def _rsp(path: Path, sizes: Mapping[str, int]) -> Iterator[Vector]:
    """An excerpt may start and end within a record, and end within a line."""
    vector, last_field, fitted = Vector("the first record"), 0, False
    with rsp_files.opened(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_CHARACTERS), ""), 1):
            if "\0" in line:
                raise Fault("it is not UTF-8 text")
            if not (match := FIELD.match(line)):
                if number - last_field > MAX_OTHER_LINES:
                    break
                continue
            name, value, last_field = match[1].lower().replace("msg", "m"), match[2], number
            if name == "count" or name in vector.fields or (name in INPUTS and "ss" in vector.fields):
                yield vector
                vector = Vector(f"record {value[:20]}" if name == "count" else f"the record at line {number}")
            size = sizes.get(name.partition("_")[0])
            cut_off = not line.endswith("\n") and len(value) < 2 * (size or len(value))
            if name == "count" or not value or cut_off:
                continue
            try:
                data = bytes.fromhex(value.removeprefix("0x"))
            except ValueError:
                if size or name == "seed":
                    raise Fault(f"in line {number}, {name} is not hexadecimal") from None
                continue
            if size and len(data) != size:
                kind, where = (Fault, f"in line {number}, ") if fitted else (OtherScheme, "its ")
                raise kind(f"{where}{name} has {len(data):,} bytes, not {size:,}")
            vector.fields[name], vector.lines[name] = data, number
            fitted = fitted or (name == "ss" and vector.testable)
    yield vector


class _Group(BaseModel, extra="allow"):
    tests: list[dict[str, Any]]


class _Document(BaseModel):
    vsId: int | None = None
    mode: str = ""
    testGroups: list[_Group]


def _document(path: Path) -> _Document:
    with rsp_files.opened(path) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise Fault(f"it is larger than the limit of {MAX_CHARACTERS >> 20} MiB")
    try:
        parsed = json.loads(text)
        # An ACVP server puts its version before the vectors.
        return _Document.model_validate(parsed[-1] if parsed and isinstance(parsed, list) else parsed)
    except ValidationError:
        raise Fault("it has no testGroups with tests, as ACVP's and Wycheproof's files have") from None
    except (ValueError, RecursionError) as error:
        raise Fault(f"it is not JSON: {error}") from None


def _tests(document: _Document) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each test with its group's fields, under a key that its other half has too."""
    for group in document.testGroups:
        for test in group.tests:
            whole = (group.model_extra or {}) | test
            yield f"{document.vsId} {document.mode} {whole.get('tgId')} {whole.get('tcId')}", whole


def _json(path: Path, sizes: Mapping[str, int], beside: Sequence[Path]) -> Iterator[Vector]:
    document = _document(path)
    halves: dict[str, dict[str, Any]] = {}
    for other in beside if document.vsId is not None else ():
        if other != path and _is_json(other) and other.parent == path.parent:
            try:
                halves |= dict(_tests(_document(other)))
            except (Fault, OSError, EOFError, zlib.error):
                continue  # Its own reading names the cause.
    tests = [halves.get(key, {}) | test for key, test in _tests(document)]
    sets = sorted({str(test["parameterSet"]) for test in tests if "parameterSet" in test})
    if not sets:
        raise Fault("it names no parameterSet; ACVP's expectedResults.json needs its prompt.json named too")
    if (wanted := PARAMETER_SETS.get(sizes["pk"])) not in sets:
        raise OtherScheme(f"it is for {', '.join(sets[:3])}, and the build's pk has {sizes['pk']:,} bytes")
    for test in tests:
        if test.get("parameterSet") == wanted and (vector := _vector(test, sizes)):
            yield vector


def _vector(test: dict[str, Any], sizes: Mapping[str, int]) -> Vector | None:
    """Returns None for an invalid input of the wrong length, which a C interface cannot be given."""
    name = f"test {str(test.get('tcId', '?'))[:20]}"
    try:
        fields = {
            ours: bytes.fromhex(test[theirs]) for theirs, ours in JSON_FIELDS.items() if test.get(theirs)
        }
        seed = bytes.fromhex(test.get("seed", ""))
    except (TypeError, ValueError):
        raise Fault(f"in {name}, a value is not hexadecimal") from None
    fields |= {"d": seed[:32], "z": seed[32:]} if seed else {}
    function = str(test.get("function"))
    fields = {key: fields[key] for key in ACVP_INPUTS.get(function, fields) if key in fields}
    wrong = [key for key, data in fields.items() if len(data) != sizes.get(key, len(data))]
    if test.get("result") == "invalid" or test.get("testPassed") is False:
        tested = "pk" if "m" in fields or "sk" not in fields else "sk"
        possible = not wrong and "seed" not in test and tested in fields
        return Vector(name, {tested: fields[tested]}, valid=False) if possible else None
    if misfits := [key for key in wrong if key != "sk"]:
        key = misfits[0]
        raise OtherScheme(f"its {key} has {len(fields[key]):,} bytes, not {sizes[key]:,}")
    # A library may keep its secret key in another form, such as the seed.
    fields = {key: data for key, data in fields.items() if key not in wrong}
    return Vector(name, fields, valid=True if fields and test.get("testPassed") else None)

"""A run without its samples: all that a page needs, at a hundredth of the cost of parsing the file."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pydantic_core import from_json

from kembench_results import analysis
from kembench_results.analysis import Result
from kembench_results.format.model import Reported, Row, Run

SKETCH_POINTS = 41

_EMPTY = Row(build=0, operation="-", failure="failed")
_ARRAYS = {"tail", *(name for name, value in _EMPTY if isinstance(value, np.ndarray))}


def pack(run: Run) -> bytes:
    return zlib.compress(
        run.model_dump_json(exclude={"rows": {"__all__": _ARRAYS}}, exclude_defaults=True).encode()
    )


def unpack(text: bytes, positions: Iterable[int]) -> Run:
    """Returns the run of a decompressed outline, with those rows. It has no samples, so do not analyse it."""
    document = from_json(text)
    chosen = (document["rows"][position] for position in positions)
    rows = tuple(
        _EMPTY.model_copy(update={"failure": None} | row | {"reported": _reported(row)}) for row in chosen
    )
    return Run.model_validate(document | {"rows": [_EMPTY]}).model_copy(update={"rows": rows})


def _reported(row: dict[str, Any]) -> Reported | None:
    return Reported(**row["reported"]) if "reported" in row else None


def sketches(run: Run, analysed: Sequence[Result]) -> list[bytes]:
    """For each result, evenly spaced quantiles of the samples that its figures cover."""
    packed = []
    for result in analysed:
        values = np.sort(analysis.kept_samples(run, result)) if result.row.samples.size else np.empty(0)
        if len(values):
            values = np.interp(np.linspace(0, len(values) - 1, SKETCH_POINTS), np.arange(len(values)), values)
        packed.append(values.astype("<f4").tobytes())
    return packed

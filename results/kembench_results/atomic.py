"""Writes a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from kembench_results.errors import KembenchError


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A name for the file or folder that takes the place of `path` once the block has ended well."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".kembench-", dir=path.parent) as scratch:
            yield Path(scratch, "draft")
            Path(scratch, "draft").replace(path)
    except OSError as error:
        raise KembenchError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """What was at `path` stays until the block has ended well. A device or pipe is written as it is."""
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
            return
    except OSError as error:
        raise KembenchError(f"cannot write {path}: {error.strerror}") from None
    with drafted(path.resolve()) as draft, open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())

"""The files of the very kembench that is running, whether a checkout or an installed wheel."""

import hashlib
import io
import os
import tarfile
import tomllib
from collections.abc import Iterator
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from kembench_results.settings import shipped

_LEFT_OUT = ("__pycache__", "_data", "target", "tests")


def _wheel() -> Any:
    return tomllib.loads(shipped("pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]


def files() -> Iterator[tuple[str, Path]]:
    """Yields each file that the wheel is made of, by its name in a checkout."""
    wheel = _wheel()
    roots = {name: shipped(name) for name in wheel["force-include"]}
    for name in wheel["packages"]:
        spec = find_spec(name.rpartition("/")[2])
        assert spec and spec.origin
        roots[name] = Path(spec.origin).parent
    for name, root in roots.items():
        if root.is_file():
            yield name, root
        for folder, folders, names in os.walk(root):
            folders[:] = sorted(each for each in folders if each[0] != "." and each not in _LEFT_OUT)
            for path in sorted(Path(folder, each) for each in names if each[0] != "."):
                if path.is_file():
                    yield f"{name}/{path.relative_to(root)}", path


def digest(named: dict[str, Path], salt: object = None) -> str:
    hashed = hashlib.sha256(repr(salt).encode())
    for name, path in named.items():
        hashed.update(os.fsencode(name) + hashlib.sha256(path.read_bytes()).digest())
    return hashed.hexdigest()[:16]


def module_folders() -> list[str]:
    """Returns the folders of `archive` from which the packages are imported."""
    return [str(Path(package).parent) for package in _wheel()["packages"]]


def archive(named: dict[str, Path]) -> bytes:
    """Packs the files as a checkout, with the version that an installation would have."""
    buffer = io.BytesIO()
    about = f"Metadata-Version: 2.1\nName: kembench\nVersion: {version('kembench')}\n".encode()
    entry = tarfile.TarInfo(f"kembench-{version('kembench')}.dist-info/METADATA")
    entry.size = len(about)
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=3, dereference=True) as packed:
        packed.addfile(entry, io.BytesIO(about))
        for name, path in named.items():
            packed.add(path, name)
    return buffer.getvalue()

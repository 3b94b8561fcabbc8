"""Small manifests that would multiply to more work than any machine has."""

import json

import pytest

from kembench_harness.build import selection
from kembench_harness.catalog import Catalog
from kembench_harness.job import Job, Selection
from kembench_results.errors import KembenchError


def axis(count):
    return "".join(f"[axis.a.v{number}]\n" for number in range(count))


def backends(count):
    return "".join(f"[backend.b{number}]\n" for number in range(count))


def test_includes_that_fan_out(tmp_path):
    names = ["manifest", *(f"i{number}" for number in range(8))]
    for name, included in zip(names, [*names[1:], None], strict=True):
        listed = json.dumps([f"{included}.toml"] * 10 if included else [])
        (tmp_path / f"{name}.toml").write_text(f'name = "t"\ninclude = {listed}\n[backend.ref]')
    with pytest.raises(KembenchError, match="limit of 300,000 values"):
        Catalog(paths=[tmp_path])


@pytest.mark.parametrize(
    ("manifests", "text", "limit"),
    [
        (1, axis(1000) + backends(2000), "limit of 64 back ends"),
        (1, axis(1000) + backends(64), "300,000 values"),
        (1, f"cflags = {json.dumps(['-g'] * 5000)}\n" + axis(1000) + backends(1), "300,000 values"),
        (9, axis(50) + backends(50), "300,000 values"),
    ],
    ids=["back ends", "builds", "lists", "manifests"],
)
def test_axes_and_back_ends(tmp_path, manifests, text, limit):
    for number in range(manifests):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "manifest.toml").write_text(f'name = "t{number}-{{a}}"\n{text}')
    with pytest.raises(KembenchError, match=limit):
        Catalog(paths=[tmp_path])


def test_members_of_members(tmp_path):
    tables = (f"[axis.a.v{n}]\nmembers = {json.dumps([f't-v{n + 1}'] * 256)}\n" for n in range(4))
    (tmp_path / "manifest.toml").write_text(f'name = "t-{{a}}"\n[backend.ref]\n{"".join(tables)}[axis.a.v4]')
    [subject] = selection.select(Job(paths=(tmp_path,), selections=(Selection(selectors=("t-v0",)),)))
    assert subject.failure == "failed" and "1,024" in subject.reason

"""A backup destroys no other file, and a small one is little work to restore."""

import gzip
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_results.errors import KembenchError
from kembench_results.format import boundedjson
from kembench_results.format.runfile import BOUNDS, identify
from kembench_results.store import Store, backup
from support.cli import kembench
from support.runs import synthetic_file

RUNS = [synthetic_file(seed, variants=["a"]) for seed in range(2)]


def test_a_backup_replaces_only_one_whose_runs_it_has(tmp_path):
    archive, notes, blank = tmp_path / "b.zip", tmp_path / "notes.txt", tmp_path / "blank"
    notes.write_text("mine")
    blank.touch()
    with Store() as store, Store(url := f"sqlite:///{tmp_path}/other.sqlite") as other:
        for run in RUNS:
            store.add(run)
            backup.write(store, archive)
        backup.write(store, blank)
        with pytest.raises(KembenchError, match=r"not a backup.*would be overwritten"):
            backup.write(store, notes)
        other.add(RUNS[0])
    refused = kembench("backup", archive, env={"KEMBENCH_DATABASE_URL": url}, status=2)
    assert "lacks 1 of the 2 runs" in refused.stderr
    assert (archive.read_bytes(), notes.read_text()) == (blank.read_bytes(), "mine")


def listing(*files):
    ids = [identify(file, "") for file in files]
    runs = [{"id": id, "received": "2026-01-01T00:00:00Z", "sender": None, "retraction": None} for id in ids]
    members = {f"runs/{id}.json.gz": file for id, file in zip(ids, files, strict=True)}
    return {"manifest.json": json.dumps({"format": 1, "tokens": [], "runs": runs}), **members}


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (lambda: {"manifest.json": b'{"runs":[' + b"{}," * (1 << 20) + b"{}]}"}, "2,000,000 values"),
        (lambda: {"manifest.json": json.dumps(dict.fromkeys(map(str, range(99))))}, "more than 8 keys"),
        (lambda: listing(b" " * (1 << 20)), "unpacks to more than"),
        (lambda: listing(gzip.compress(b"[" + b"[]," * (7 << 20) + b"0]")), "bytes that are not samples"),
        (lambda: listing(RUNS[0].data, RUNS[0].data), "lists a run twice"),
    ],
)
def test_a_small_backup_cannot_ask_for_much_work(members, cause, tmp_path):
    with zipfile.ZipFile(tmp_path / "b.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members().items():
            archive.writestr(name, data)
    with Store() as store, pytest.raises(KembenchError, match=cause):
        backup.restore(store, tmp_path / "b.zip")


LISTS = st.lists(st.integers(0, 2**63 - 1), min_size=5, max_size=12)
TEXTS = st.text('a":\\] é', max_size=4) | LISTS.map(lambda numbers: f'a":{numbers}') | LISTS.map(":{}".format)
DOCUMENTS = st.recursive(LISTS | TEXTS, lambda inner: st.dictionaries(TEXTS, inner, max_size=3), max_leaves=6)


@given(DOCUMENTS, st.sampled_from([None, 1]), st.integers(1, 300))
def test_lists_that_are_set_aside_come_back_in_their_places(document, indent, size):
    text = json.dumps({"a": document}, indent=indent, ensure_ascii=False).encode()
    loaded = boundedjson.load([text[start : start + size] for start in range(0, len(text), size)], BOUNDS)
    assert json.loads(json.dumps(loaded, default=lambda array: array.tolist())) == {"a": document}
    with pytest.raises(boundedjson.BadJson, match="NaN is not a number"):
        boundedjson.load([b'{"b":NaN,' + text[1:]], BOUNDS)

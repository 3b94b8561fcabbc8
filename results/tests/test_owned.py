"""kembench replaces or deletes only what it wrote, and a folder changes whole or not at all."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_results import owned
from kembench_results.errors import KembenchError, UsageError


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != owned.LISTING)
    return {str(path.relative_to(folder)): path.read_text() for path in files}


FILES = st.dictionaries(st.sampled_from(["a", "b", "d/a", "d/e/b"]), st.sampled_from(["1", "2", "3"]))


@given(steps=st.lists(st.tuples(st.sampled_from(["user", "one", "other"]), FILES), max_size=8))
def test_nothing_of_the_users_is_lost(tmp_path_factory, steps):
    folder, theirs = tmp_path_factory.mktemp("owned"), {}
    for who, files in steps:
        before = contents(folder)
        if who == "user":
            for name, text in files.items():
                theirs[name] = f"mine {text}"
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(theirs[name])
            continue
        try:
            owned.write_folder(folder, files, who)
        except UsageError:
            assert contents(folder) == before
            assert files.keys() & before.keys()
        else:
            assert files.items() <= contents(folder).items()
            assert owned.written(folder, who) == files.keys()
        assert theirs.items() <= contents(folder).items()


def test_what_is_no_longer_written_goes_with_its_empty_folder(tmp_path):
    owned.write_folder(tmp_path, {"a": "1", "old/b": "2", "kept/c": "3"}, "test")
    (tmp_path / "kept" / "c").write_text("edited")
    owned.write_folder(tmp_path, {"a": [b"4", b"5"]}, "test")
    assert contents(tmp_path) == {"a": "45", "kept/c": "edited"}
    assert not (tmp_path / "old").exists()


def test_a_failed_rename_puts_everything_back(tmp_path, monkeypatch):
    owned.write_folder(tmp_path, {"a": "1", "z": "2"}, "test")
    rename = Path.rename

    def full(path, target):
        if target == tmp_path / "z":
            raise OSError(28, "No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", full)
    with pytest.raises(KembenchError, match=f"cannot write {tmp_path / 'z'}: No space"):
        owned.write_folder(tmp_path, {"a": "3", "new/b": "4", "z": "5"}, "test")
    assert contents(tmp_path) == {"a": "1", "z": "2"}
    assert sorted(path.name for path in tmp_path.iterdir()) == [owned.LISTING, "a", "z"]


def test_neither_a_link_nor_the_listing_leads_out_of_the_folder(tmp_path):
    folder, outside = tmp_path / "folder", tmp_path / "outside"
    owned.write_folder(outside, {"file": "1"}, "test")
    folder.mkdir()
    (folder / "link").symlink_to(outside)
    digest = json.loads((outside / owned.LISTING).read_text())["test"]["file"]
    names = ("../outside/file", "link/file", str(outside / "file"))
    (folder / owned.LISTING).write_text(json.dumps({"test": dict.fromkeys(names, digest)}))
    for name in names:
        with pytest.raises(UsageError, match="leads out"):
            owned.write_folder(folder, {name: "2"}, "test")
    owned.write_folder(folder, {}, "test")
    assert contents(outside) == {"file": "1"}


def test_a_folder_of_release_0_2_is_taken_over_except_for_later_edits(tmp_path):
    for name, text in {"a": "1", "b": "edited", owned.LISTING: '["a", "b"]'}.items():
        (tmp_path / name).write_text(text)
    later = (tmp_path / "b").stat().st_mtime + 60
    os.utime(tmp_path / "b", (later, later))
    with pytest.raises(UsageError, match="would be overwritten"):
        owned.write_folder(tmp_path, {"a": "2", "b": "2"}, "report")
    owned.write_folder(tmp_path, {"a": "2"}, "report")
    assert contents(tmp_path) == {"a": "2", "b": "edited"}


def test_a_named_output_replaces_anything_but_inputs_sources_and_databases(tmp_path):
    for name in ("run.json", "kem.c", "manifest.toml", "table.tex"):
        (tmp_path / name).write_text("kept")
    with closing(sqlite3.connect(tmp_path / "results.db")) as database:
        database.execute("create table t (x)")
    (tmp_path / "alias.csv").symlink_to("kem.c")
    os.link(tmp_path / "run.json", tmp_path / "twin.json")
    for name in ("run.json", "twin.json", "kem.c", "alias.csv", "manifest.toml", "results.db"):
        with pytest.raises(UsageError, match="would be overwritten"):
            owned.check_output(tmp_path / name, [tmp_path / "run.json"])
    with owned.output_file(tmp_path / "table.tex", [tmp_path / "run.json"]) as file:
        file.write(b"new")
    assert (tmp_path / "table.tex").read_text() == "new"

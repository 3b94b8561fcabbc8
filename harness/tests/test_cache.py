"""A damaged cache heals, and a full one sheds what was used longest ago."""

import errno
import fcntl
import os
import time

import pytest

from kembench_harness import cache, pipeline
from kembench_harness.build import graph
from kembench_harness.job import Job
from kembench_results.errors import KembenchError
from support.cli import kembench
from support.toy import toy

DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "not executable": lambda path: path.chmod(0o644),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KEMBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_run_is_right_whatever_was_damaged(folder, tmp_path):
    job = Job(paths=(toy(tmp_path),), effort="quick", budget=0.1)
    [before] = pipeline.measure(job).builds
    for name, patterns in (
        ("emptied", ["*/*"]),
        ("zeroed", ["*/*.so", "keys/*"]),
        ("not executable", ["*/*.worker"]),
    ):
        files = [path for pattern in patterns for path in folder.glob(pattern) if path.suffix != ".seal"]
        assert files
        for path in files:
            DAMAGE[name](path)
        run = pipeline.measure(job)
        assert [row.reason for row in run.rows if row.failure == "failed"] == []
        assert run.builds[0].binary_digest == before.binary_digest


def test_a_folder_is_made_again_only_if_it_was_damaged(folder):
    made = []

    def make(draft):
        made.append(draft)
        draft.mkdir()
        (draft / "lib.a").write_text("code")

    library = cache.provide(folder / "libraries" / "one", make)
    cache.provide(library, make)
    assert len(made) == 1
    (library / "lib.a").write_text("")
    assert (cache.provide(library, make) / "lib.a").read_text() == "code"


def test_the_oldest_go_first_and_todays_stay(folder, monkeypatch):
    monkeypatch.setenv("KEMBENCH_CACHE_MEGABYTES", "3")
    for name, days in (("a", 9), ("b", 3), ("c", 5), ("d", 0), ("e", 0)):
        cache.provide(folder / "keys" / name, lambda draft: draft.write_bytes(bytes(900_000)))
        for path in (folder / "keys").glob(f"{name}*"):
            os.utime(path, (time.time() - days * 86400,) * 2)
    assert cache.intact(folder / "keys" / "a")
    (folder / "trimmed").unlink()
    cache.trim()
    assert sorted(path.name for path in (folder / "keys").glob("?")) == ["a", "d", "e"]


def test_clearing_leaves_what_is_not_ours(folder):
    cache.provide(folder / "builds" / "one", lambda draft: draft.write_bytes(bytes(2_000_000)))
    mine = [
        folder / name for name in ("thesis.tex", "keys/mine.pem", "keys/mine.lock", "builds/thesis/out.pdf")
    ]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    assert "2.0 MB of 5,000 MB" in kembench("cache").stdout
    assert "0.0 MB of 5,000 MB" in kembench("cache", "--clear").stdout
    assert all(path.read_text() == "mine" for path in mine)
    assert [path.name for path in (folder / "builds").iterdir()] == ["thesis"]


def test_an_output_that_another_process_has_kept_stays_the_same_file(tmp_path):
    """A confined linker may already have leave to read that file."""
    output, inodes = tmp_path / "a.o", set()
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "output").write_text("object")
        graph.Session().keep(tmp_path / name, output)
        inodes.add(output.stat().st_ino)
    assert len(inodes) == 1


def test_a_file_system_without_locks_is_named(folder, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(KembenchError, match=r"builds/one\.lock: No locks available; set KEMBENCH_HOME"):
        cache.provide(folder / "builds" / "one", lambda draft: draft.touch())

"""`bundle`, `rerun` and `supercop`, through the real command."""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import zipfile

import pytest

from kembench_results.errors import KembenchError
from kembench_results.format import runfile
from kembench_results.settings import checkout, shipped
from kembench_runners.artifact import archive, rerunning
from support.cli import COMMAND, kembench
from support.made_up import made_up
from support.toy import toy

QUICK = ("--effort", "quick", "--budget", "0.3")


@pytest.fixture(scope="module")
def authors(tmp_path_factory):
    """A run of two variants outside the tree, beside a third and a secret that it never used."""
    folder = tmp_path_factory.mktemp("alice")
    work, env = folder / "work", {"KEMBENCH_HOME": str(folder / "home")}
    toy(work, "old")
    toy(work, "new", 'baseline = "old"', more='#include "../shared.h"')
    toy(work, "unpublished")
    (work / "shared.h").write_text("/* shared */\n")
    (work / "new/notes.txt").write_text("private")
    chosen = ("old", "new", "--path", work, "--operation", "encaps", "--label", "Alice's laptop")
    kembench("run", *chosen, *QUICK, "--out", folder / "run.json.gz", env=env)
    kembench("bundle", "--out", folder / "bundle.zip", env=env)
    return folder, env


def digests(path):
    return {build.variant: build.source_digest for build in runfile.read(path).run.builds}


def test_a_bundle_holds_what_was_measured_and_nothing_else(authors):
    with zipfile.ZipFile(authors[0] / "bundle.zip") as bundle:
        own = sorted(name.removeprefix("paths/1/work/") for name in bundle.namelist() if "paths/" in name)
        assert own == ["new/manifest.toml", "new/toy.c", "old/manifest.toml", "old/toy.c", "shared.h"]
        assert bundle.read("run.json.gz") == (authors[0] / "run.json.gz").read_bytes()
        assert "kembench run old new --path" in bundle.read("README.md").decode()


def test_a_reviewer_measures_the_same_sources(authors, tmp_path):
    shutil.copy(authors[0] / "bundle.zip", tmp_path)
    done = kembench("rerun", "bundle.zip", *QUICK, "--out", "mine.json.gz", cwd=tmp_path)
    assert digests(tmp_path / "mine.json.gz") == digests(authors[0] / "run.json.gz")
    assert done.stdout.index("Authors") < done.stdout.index("Yours")
    assert done.stdout.count("Change") == 2
    assert "keygen" not in done.stdout


@pytest.mark.full
def test_a_bundle_of_an_earlier_release_gets_its_conclusion_and_the_reason_for_other_digests():
    bundle = checkout() / "results/tests/fixtures/release-0.2/bundle.zip"
    done = kembench("rerun", bundle, "--effort", "quick", status=1)
    assert done.stdout.splitlines()[-1].startswith("Your figures are typically")
    assert done.stderr.endswith("confirm them with the authors' kembench 0.2.0.\n")


def test_a_bundle_in_the_wrong_place_or_unpacked_gets_the_right_command(authors, tmp_path):
    assert "`kembench rerun` measures" in kembench("table", authors[0] / "bundle.zip", status=1).stderr
    assert "give the bundle's ZIP archive" in kembench("rerun", tmp_path, status=2).stderr


def test_a_log_of_both_streams_ends_with_the_next_step(authors, tmp_path):
    command = [*COMMAND, "bundle", authors[0] / "run.json.gz", "--out", tmp_path / "b.zip"]
    log = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True, env=os.environ | authors[1])
    assert log.endswith("kembench rerun b.zip\n")


def test_the_conclusion_allows_for_a_faster_machine_and_names_what_differs():
    authors = made_up({"a/ref": {"x": 1000, "y": 2000, "z": 4000, "gone": 500}})
    mine = made_up({"a/ref": {"x": 500, "y": 1000, "z": 3000, "gone": "unsupported"}})
    assert rerunning.conclusion(rerunning.report(authors, [mine])) == (
        "Your figures are typically 0.50 times the authors', and 2 of 4 agree with that to within 10% "
        "(furthest: a/ref z, +50%); 1 could not be measured here."
    )


def test_the_conclusion_counts_the_verdicts_that_agree():
    authors = runfile.read(shipped("results/runs") / "skylake-vm-kyber2018.json.gz")
    again = runfile.pack(authors.run.model_copy(update={"resumes": "another run"}))
    said = rerunning.conclusion(rerunning.report(authors, [again]))
    assert re.fullmatch(r".* 1\.00 times .*; ([1-9]\d*) of \1 verdicts on the claims are the same\.", said)


def test_an_anonymous_bundle_names_nobody(authors, tmp_path):
    kembench("bundle", "--anonymous", "--out", tmp_path / "blind.zip", env=authors[1])
    commit = runfile.read(authors[0] / "run.json.gz").run.environment.commit[:12] or "alice"
    with zipfile.ZipFile(tmp_path / "blind.zip") as bundle, archive.opened(tmp_path / "blind.zip") as opened:
        texts = [*bundle.namelist(), *(bundle.read(name).decode() for name in ("README.md", "bundle.json"))]
        everything = " ".join([*texts, opened.run.run.model_dump_json()]).lower()
    assert "alice" not in everything
    assert commit not in everything


def test_changed_sources_are_refused_and_moved_ones_are_found(authors, tmp_path):
    folder, _ = authors
    work = shutil.copytree(folder / "work", tmp_path / "moved")
    call = ("bundle", folder / "run.json.gz", "--out", tmp_path / "b.zip")
    assert "name them with --path" in kembench(*call, status=2).stderr
    (work / "shared.h").write_text("/* edited */\n")
    assert "sources of new/ref have changed" in kembench(*call, "--path", work, status=1).stderr
    assert not (tmp_path / "b.zip").exists()


def repacked(source, files=None, **contents):
    """The bundle with other files or contents. A file that is None is left out."""
    with zipfile.ZipFile(source) as bundle:
        own = {name: bundle.read(name) for name in bundle.namelist()}
    listing = json.loads(own["bundle.json"])
    contents["files"] = listing["files"] | contents.get("listed", {})
    contents.pop("listed", None)
    own |= {"bundle.json": json.dumps(listing | contents).encode(), **(files or {})}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, data in own.items():
            if data is not None:
                bundle.writestr(name, data)
    return buffer.getvalue()


EMPTY = hashlib.sha256(b"").hexdigest()


@pytest.mark.parametrize(
    ("files", "contents", "message"),
    [
        ({"paths/1/work/shared.h": b"edited"}, {}, "shared.h has changed"),
        ({"paths/1/work/shared.h": None}, {}, "shared.h' is missing"),
        ({"extra.c": b""}, {}, "'extra.c' is not listed"),
        ({"../up": b""}, {"listed": {"../up": EMPTY}}, "not a path within the bundle"),
        ({"README.md/x": b""}, {"listed": {"README.md/x": EMPTY}}, "README.md"),
        ({}, {"paths": ["/"]}, "not a path within the bundle"),
        ({}, {"toolchains": [{"cc": "true"}]}, "toolchains.0.cc"),
        ({}, {"peer": "elsewhere"}, "peer: unknown key"),
        ({}, {"format": 2}, "format"),
        ({"bundle.json": b"{"}, {}, "bundle.json"),
    ],
)
def test_a_bundle_that_is_not_as_it_was_made_is_refused(authors, files, contents, message):
    data = repacked(authors[0] / "bundle.zip", files, **contents)
    with pytest.raises(KembenchError, match=message), archive.opened(data):
        pass


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_UNPACKED_BYTES", "MAX_FILES", "MAX_CONTENTS_BYTES"])
def test_the_limits(authors, monkeypatch, limit):
    monkeypatch.setattr(archive, limit, 3)
    with pytest.raises(KembenchError, match=r"at most|more than"), archive.opened(authors[0] / "bundle.zip"):
        pass


def test_a_cut_bundle_is_refused(authors):
    data = (authors[0] / "bundle.zip").read_bytes()
    with pytest.raises(KembenchError, match="not a bundle, or is damaged"), archive.opened(data[:-100]):
        pass


def test_a_supercop_folder_has_supercops_own_checksums_and_stands_alone(tmp_path):
    kembench("supercop", "ml-kem-512/ref", "--out", tmp_path / "crypto_kem")
    primitive = tmp_path / "crypto_kem/mlkem512"
    # As SUPERCOP publishes them for mlkem512.
    assert (
        primitive / "checksumsmall"
    ).read_text() == "27eab78ffaa4fa7b21c523f977aa8bcd5e2381fef0a4681281f215a0b3273c3d\n"
    assert (
        primitive / "checksumbig"
    ).read_text() == "af1f7427300f7285596ff5c3dbdec190a2a852312594f31a34001b19cda792bd\n"
    outcomes = kembench("check", "--path", primitive, "--json").stdout
    assert "SUPERCOP's checksum" in outcomes


def test_what_supercop_cannot_build_is_refused(tmp_path):
    folder = toy(tmp_path, manifest='cflags = ["-fno-builtin"]')
    done = kembench("supercop", "toy", "--path", folder, "--out", tmp_path / "out", status=2)
    assert "SUPERCOP chooses the flags" in done.stderr

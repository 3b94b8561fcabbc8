"""Revisions of the repository that holds the code, and the commit that a run records."""

import pytest

from kembench_harness.catalog import Catalog
from kembench_harness.host import provenance
from kembench_harness.job import Job
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_runners import commits
from kembench_runners.comparison.revisions import Project
from support.cli import kembench
from support.repository import Repository
from support.tools import need
from support.toy import SOURCE, toy

QUICK = ("--effort", "quick", "--budget", 0.2, "--operation", "encaps")
SIZES = "sizes = { pk = 16, sk = 16, ct = 16, ss = 16 }\n[backend.ref]\n"


def source_at(revision, path):
    """The text of the toy's source, as a build of that revision would find it."""
    tree = Project(Job(paths=[path])).tree(revision)
    [found] = Catalog(tree.folder, tree.paths).everything()
    return found.sources[0].read_text()


def test_the_base_comes_from_the_repository_that_holds_the_code(tmp_path):
    mine = Repository(tmp_path / "mine")
    mine.git("remote", "add", "origin", "https://alice:secret@example.org/org/their-kem.git")
    (mine.root / "rounds.h").write_text("#define ROUNDS 1000\n")
    folder = toy(mine.root, enc='\n#include "../rounds.h"\nspin(ROUNDS);')
    first = mine.commit()
    (mine.root / "rounds.h").write_text("#define ROUNDS 90000\n")
    out = tmp_path / "run.json.gz"
    asked = ("compare", "toy", "--path", folder, "--base", "main", "--fail-above", 2, "--out", out)
    kembench(*asked, *QUICK, cwd=tmp_path, status=None)
    run = runfile.read(out).run
    base, head = run.builds
    assert base.binary_digest and head.binary_digest and base.binary_digest != head.binary_digest
    assert [(b.commit.id, b.commit.branch, b.commit.dirty) for b in run.builds] == [
        (first, "main", False),
        (first, "main", True),
    ]
    assert (base.commit.repository, run.purpose) == ("https://example.org/org/their-kem", "compare")
    # A comparison's bundle has each side's own sources.
    kembench("bundle", out, "--out", tmp_path / "b.zip")
    assert "The source digests are the authors'" in kembench("rerun", tmp_path / "b.zip", *QUICK[:4]).stderr


@pytest.mark.parametrize("place", ["mine/bench", "kembench-mine"])
@pytest.mark.parametrize("absolute", [False, True])
def test_a_manifest_that_the_base_lacks_builds_the_bases_code(tmp_path, place, absolute):
    mine = Repository(tmp_path / "mine")
    (toy(mine.root, "src", more="// old") / "manifest.toml").unlink()
    mine.commit()
    (toy(mine.root, "src", more="// new") / "manifest.toml").unlink()
    (home := tmp_path / place).mkdir()
    source = (
        mine.root / "src/toy.c"
        if absolute
        else f"{'../' * len(home.relative_to(tmp_path).parts)}mine/src/toy.c"
    )
    (home / "glue.c").write_text("")
    (home / "manifest.toml").write_text(f'name = "toy"\nsources = ["{source}", "glue.c"]\n{SIZES}')
    assert "// old" in source_at("HEAD", home)


def test_a_committed_manifest_that_points_at_the_working_tree_is_refused(tmp_path):
    mine = Repository(tmp_path)
    folder = toy(tmp_path)
    (folder / "manifest.toml").write_text(f'name = "toy"\nsources = ["{folder}/toy.c"]\n{SIZES}')
    mine.commit()
    with pytest.raises(KembenchError, match=r"names .*toy\.c in the working tree"):
        source_at("HEAD", folder)


def test_a_submodule_is_taken_at_the_commit_that_the_base_pins(tmp_path, monkeypatch):
    library, outer = Repository(tmp_path / "library"), Repository(tmp_path / "outer")
    toy(library.root, more="// old")
    library.commit()
    outer.git("submodule", "add", str(library.root), "vendor")
    outer.commit()
    for remark in ("// between", "// new"):
        (toy(library.root, more=remark) / "later.c").write_text("")
        library.commit()
    outer.git("submodule", "update", "--remote")
    outer.commit()
    monkeypatch.chdir(outer.root)
    assert "// old" in source_at("HEAD~1", outer.root / "vendor/toy")
    assert not (Project(Job(paths=[outer.root / "vendor/toy"])).tree("HEAD~1").paths[0] / "later.c").exists()
    monkeypatch.chdir(outer.root / "vendor")
    assert "// between" in source_at("HEAD~1", outer.root / "vendor/toy")


def test_code_that_the_base_lacks_is_new(tmp_path):
    mine = Repository(tmp_path)
    mine.commit()
    assert Project(Job(paths=[toy(tmp_path)])).tree("HEAD").paths == ()


def test_code_without_revisions_is_refused(tmp_path, monkeypatch):
    mine, other = Repository(tmp_path / "mine"), Repository(tmp_path / "other")
    (mine.root / ".gitignore").write_text("ignored\n")
    folders = [toy(mine.root, "a"), toy(other.root, "b")]
    mine.commit()
    for folder in (toy(tmp_path, "loose"), toy(mine.root, "ignored")):
        with pytest.raises(UsageError, match=f"{folder.name}/ref has no revisions.* in no git repository"):
            Project(Job(paths=[folder]))
        assert commits.of(Job(paths=[folder]))[""][f"{folder.name}/ref"] is None
    with pytest.raises(UsageError, match="the code lies in several"):
        Project(Job(paths=folders))
    monkeypatch.chdir(mine.root)
    with pytest.raises(UsageError, match="with --path"):
        Project(Job())


def test_a_commit_is_dirty_only_for_changes_that_could_be_built(tmp_path, monkeypatch):
    mine = Repository(tmp_path)
    folder = toy(tmp_path)
    mine.commit()
    (tmp_path / "notes.txt").write_text("")
    clean = provenance.working_tree(tmp_path, [folder])
    assert (clean.dirty, clean.pull_request, clean.depth) == (False, False, 1)
    (folder / "new.h").write_text("")
    monkeypatch.setenv("GITHUB_HEAD_REF", "faster")
    proposed = provenance.working_tree(tmp_path, [folder])
    assert (proposed.dirty, proposed.pull_request, proposed.branch) == (True, True, "faster")


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("git@example.org:org/kem.git", "https://example.org/org/kem"),
        ("ssh://git@example.org:2222/group/sub/kem", "https://example.org/group/sub/kem"),
        ("https://token@example.org/org/kem/", "https://example.org/org/kem"),
        ("/home/alice/kem.git", ""),
        ("../my.kem/private", ""),
        ("alice@lab.example.org:/home/alice/kem.git", ""),
        ("file:///home/alice/kem", ""),
    ],
)
def test_a_remote_gives_a_web_address_without_credentials_or_folders(tmp_path, remote, address):
    mine = Repository(tmp_path)
    mine.commit()
    mine.git("remote", "add", "origin", remote)
    assert provenance.describe(tmp_path, "HEAD").repository == address


@pytest.mark.full
def test_each_revision_of_an_adopted_project_has_its_own_build(tmp_path):
    need("make")
    mine = Repository(tmp_path / "mine")
    code = "\n".join(line for line in SOURCE.replace("@enc", "spin(ROUNDS);").splitlines() if "@" not in line)
    code = code.replace('"crypto_kem.h"', '"api.h"').replace('#include "kembench.h"', "")
    sizes = ("PUBLICKEYBYTES", "SECRETKEYBYTES", "CIPHERTEXTBYTES", "BYTES")
    files = {
        "kem.c": code,
        "api.h": "".join(f"#define CRYPTO_{size} 16\n" for size in sizes),
        "randombytes.h": "void randombytes(unsigned char *, unsigned long long);\n",
        "Makefile": "libtoy.a: kem.o\n\tar rc $@ $^\nCFLAGS = -O2 -DROUNDS=1000\n",
        "diary.txt": "DECOY",
    }
    for name, text in files.items():
        (mine.root / name).write_text(text)
    mine.commit()
    (mine.root / "Makefile").write_text(files["Makefile"].replace("1000", "90000"))
    mine.commit()
    folder = kembench("adopt", mine.root, cwd=tmp_path).stdout.strip()

    out = tmp_path / "run.json.gz"
    kembench("compare", "--path", folder, "--base", "HEAD~1", *QUICK, "--out", out)
    base, head = runfile.read(out).run.builds
    assert base.binary_digest != head.binary_digest
    assert (base.commit.depth, head.commit.depth, head.commit.dirty) == (1, 2, False)
    assert "diary" not in kembench("bundle", out, "--out", tmp_path / "b.zip").stdout
    kembench("rerun", tmp_path / "b.zip", *QUICK[:4])

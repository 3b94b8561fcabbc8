"""`new` and `record`, as CONTRIBUTING.md uses them."""

import hashlib
import re
import shlex
from pathlib import Path

import pytest

from kembench_harness.catalog import Catalog
from support.cli import kembench
from support.tools import need
from support.toy import toy

GUIDE = Path(__file__).parents[2] / "CONTRIBUTING.md"


@pytest.mark.full
def test_the_steps_of_the_guide(tmp_path):
    """Outside the tree, which other tests are reading; `review` needs a branch and has its own tests."""
    need("valgrind", "objdump")
    steps = [shlex.split(line) for line in re.findall(r"^kembench (.*)", GUIDE.read_text(), re.M)]
    assert [step[0] for step in steps] == ["new", "check", "record", "check", "compare", "review"]
    source = tmp_path / "my-kem" / "ml_kem.c"
    for step in steps[:-1]:
        quickly = ("--effort", "quick", "--budget", 0.3) if step[0] == "compare" else ()
        kembench(*step, "--path", tmp_path, *quickly)
        if step[0] == "new":
            source.write_text(source.read_text().replace("sizeof m);", "sizeof m);\n    m[0] ^= 1;"))
    catalog = Catalog(paths=[tmp_path])
    mine, theirs = catalog.matching("my-kem")[0], catalog.matching("ml-kem-768")[0]
    assert mine.kat_fields["pk"].startswith(theirs.kat_fields["pk"])
    assert not mine.kat_fields["ct"].startswith(theirs.kat_fields["ct"])


def test_record_keeps_the_file_and_guards_old_digests(tmp_path):
    home = toy(tmp_path, manifest="# a comment")
    path = home / "manifest.toml"
    before = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")
    path.write_bytes(before)
    kembench("record", "toy", "--path", home)
    recorded = path.read_bytes()
    assert recorded.startswith(before)
    assert (
        hashlib.sha256(kembench("kat", "--path", home, "--count", 1).stdout.encode()).hexdigest().encode()
        in recorded
    )
    source = home / "toy.c"
    source.write_text(source.read_text().replace("randombytes(ss, 16);", "randombytes(ss, 16); ss[0] ^= 1;"))
    assert "--force" in kembench("record", "toy", "--path", home, status=1).stderr
    assert path.read_bytes() == recorded
    kembench("record", "toy", "--path", home, "--force")
    assert path.read_bytes() != recorded and len(path.read_bytes()) == len(recorded)


@pytest.mark.parametrize(("name", "cause"), [("ml-kem-768", "already"), ("../up", "not a name")])
def test_new_refuses(tmp_path, name, cause):
    assert cause in kembench("new", name, "--path", tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())

"""What an author hands in: the example paper, and a bundle that a reviewer runs from a wheel."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from kembench_results.format import runfile
from support.cli import kembench
from support.latex import faults, small_type
from support.tools import need

ROOT = Path(__file__).resolve().parents[1]
QUICK = ("--effort", "quick", "--budget", "2")
pytestmark = pytest.mark.full


def call(*command, cwd, **env):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_example_paper_fits_both_classes_and_follows_the_code(tmp_path):
    need("pdflatex", "pdftotext", "pdftohtml")

    def built(*options):
        command = Path(sysconfig.get_path("scripts")) / "kembench"
        call(
            ROOT / "examples/paper/build.sh",
            tmp_path / "out",
            *QUICK,
            *options,
            cwd=tmp_path,
            KEMBENCH=str(command),
        )
        figures = set()
        for name in ("ieee", "llncs"):
            assert not faults(tmp_path / f"out/{name}.log")
            # IEEEtran sets its own captions in small capitals, which Times makes from a smaller size.
            assert all(text.isupper() for text in small_type(tmp_path / f"out/{name}.pdf"))
            text = " ".join(call("pdftotext", f"out/{name}.pdf", "-", cwd=tmp_path).split())
            for expected in ("Second machine", "Key generation", "compiled with", "1,088 to 1,104 bytes"):
                assert expected in text
            assert "commit" not in text
            figure = re.search(r"decap-? ?sulates in \D?([0-9.,]+)", text)[1]
            assert text.count(figure) >= 2, "the table has the figure of the text"
            figures.add(float(figure.replace(",", "")))
        [figure] = figures
        return figure

    before = built()
    # The loop takes many times as long as the call, which outweighs any noise.
    source = shutil.copytree(ROOT / "implementations", tmp_path / "edited") / "ml-kem-plus/encrypt_then_mac.c"
    delay = "\\g<0>\n    for (volatile int i = 0; i < 500000; i++) {}"
    source.write_text(re.sub(r"int crypto_kem_dec\([^)]*\)\s*\{", delay, source.read_text()))
    assert built("--path", source.parent) > 5 * before


def test_a_bundle_of_an_uncommitted_variant_reruns_from_a_wheel_in_an_empty_home(tmp_path):
    work, reviewer = tmp_path / "work", tmp_path / "reviewer"
    reviewer.mkdir()
    kembench("new", "mine", "--from", "ml-kem-512", "--path", work)
    kembench(
        "run", "mine/ref", "ml-kem-512/ref", "--path", work, *QUICK, "--out", tmp_path / "authors.json.gz"
    )
    kembench("bundle", "--out", reviewer / "bundle.zip")
    shutil.rmtree(work)

    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    call(sys.executable, "-m", "venv", "--without-pip", "env", cwd=reviewer)
    python = reviewer / "env/bin/python"
    call(
        sys.executable,
        "-m",
        "pip",
        "-q",
        "--python",
        python,
        "install",
        "--no-deps",
        *tmp_path.glob("*.whl"),
        cwd=reviewer,
    )
    # The dependencies are borrowed. A folder on a .pth line is not searched for the checkout's own .pth.
    [packages] = reviewer.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    shutil.copy(Path(sysconfig.get_path("scripts")) / "ninja", reviewer / "env/bin")
    empty = {
        "HOME": str(reviewer),
        "KEMBENCH_HOME": "",
        "KEMBENCH_CACHE": "",
        "XDG_DATA_HOME": "",
        "XDG_CACHE_HOME": "",
    }
    shown = call(
        reviewer / "env/bin/kembench",
        "rerun",
        "bundle.zip",
        *QUICK,
        "--out",
        "mine.json.gz",
        cwd=reviewer,
        **empty,
    )

    authors, mine = (
        runfile.read(path).run for path in (tmp_path / "authors.json.gz", reviewer / "mine.json.gz")
    )
    assert not mine.environment.commit
    assert len({build.source_digest for build in authors.builds} - {""}) >= 1
    assert {b.variant: b.source_digest for b in mine.builds} == {
        b.variant: b.source_digest for b in authors.builds
    }
    assert "Authors" in shown

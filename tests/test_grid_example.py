"""The example of a paper on a grid of parameters, built by its one command."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

from kembench_results.settings import checkout
from support.latex import faults, overprinted
from support.tools import need


@pytest.mark.full
def test_the_grid_of_twelve_points_fits_both_classes(tmp_path):
    need("pdflatex", "pdftotext")
    command = [checkout() / "examples/grid/build.sh", tmp_path, "--effort", "quick", "--budget", "2"]
    environment = os.environ | {"KEMBENCH": str(Path(sysconfig.get_path("scripts")) / "kembench")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    for name in ("ieee", "llncs"):
        assert not faults(tmp_path / f"{name}.log")
        assert not overprinted(tmp_path / f"{name}.pdf")
        text = " ".join(
            subprocess.check_output(["pdftotext", tmp_path / f"{name}.pdf", "-"], text=True).split()
        )
        # Once in the table, which is in one piece, and once in each figure.
        assert [text.count(f"({du}, {dv})") for du in (8, 9, 11) for dv in (3, 4, 5)] == [3] * 9
        assert "sends 864 bytes" in text and "\N{MINUS SIGN}22.1" in text and "182" in text

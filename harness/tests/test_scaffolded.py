"""Variants that `kembench new` and `kembench record` made with a released version. Never regenerate them.

They name files, macros and functions of implementations/, which must therefore stay.
"""

import re
import shutil
from pathlib import Path

import pytest

from kembench_harness import pipeline
from kembench_harness.job import Job

FOLDERS = sorted((Path(__file__).parent / "fixtures").glob("scaffolded-*/*"))
QUICK = [folder for folder in FOLDERS if folder.name == "my-ml-kem"][:2]
# The steps that CHANGELOG.md gives for a variant that 0.1 scaffolded.
UPGRADE = {
    r".*LATTICE_FACTS.*\n": "",
    r"LATTICE_AVX2 = 1": "KECCAK_LANES = 4",
    r"MCELIECE_AVX2 = 1": "MCELIECE_VEC_BITS = 256",
}


def upgraded(folder, copy):
    for path in shutil.copytree(folder, copy).iterdir():
        for old, new in UPGRADE.items():
            path.write_text(re.sub(old, new, path.read_text()))
    return copy


@pytest.mark.parametrize(
    "folder",
    [folder if folder in QUICK else pytest.param(folder, marks=pytest.mark.full) for folder in FOLDERS],
    ids=lambda folder: f"{folder.parent.name}/{folder.name}",
)
def test_it_builds_and_gives_its_recorded_answers(folder, tmp_path):
    if folder.parent.name == "scaffolded-0.1":
        folder = upgraded(folder, tmp_path / folder.name)
    outcomes = pipeline.check(Job(paths=(folder,))).outcomes
    assert [outcome.build.backend for outcome in outcomes][:2] == ["ref", "avx2"]
    for outcome in outcomes:
        if outcome.status == "unsupported" and re.search("lacks|aarch64", outcome.reason):
            continue
        assert (outcome.status, outcome.reason) == ("ok", "")
        assert ("known answers", "passed") in [(check.name, check.outcome) for check in outcome.build.checks]
        assert not any(
            re.match("No source|Nothing calls|The build did", note) for note in outcome.build.notes
        )

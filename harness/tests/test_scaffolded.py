"""Variants that `kembench new` and `kembench record` made with a released version. Never regenerate them.

They name files, macros and functions of implementations/, which must therefore stay.
"""

from pathlib import Path

import pytest

from kembench_harness import pipeline
from kembench_harness.job import Job

FOLDERS = sorted((Path(__file__).parent / "fixtures").glob("scaffolded-*/*"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_it_builds_and_gives_its_recorded_answers(folder):
    outcomes = pipeline.check(Job(paths=(folder,))).outcomes
    assert [outcome.build.backend for outcome in outcomes] == ["ref", "avx2"]
    for outcome in outcomes:
        if outcome.reason.startswith("this CPU lacks"):
            continue
        assert (outcome.status, outcome.reason) == ("ok", "")
        assert ("known answers", "passed") in [(check.name, check.outcome) for check in outcome.build.checks]

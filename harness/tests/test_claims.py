"""What a manifest claims is checked however it is spelled, and a pass says how far it goes."""

import re

import pytest

from kembench_harness import pipeline
from kembench_harness.check import stage as checking
from kembench_harness.check.gates import tampering
from kembench_harness.job import Job, Selection
from kembench_results.format import claims
from kembench_results.format.model import Variant
from support.cli import kembench
from support.planted import check_of, checked, refused_for, transformed_toy
from support.toy import toy

CCA = [
    *("IND-CCA2", "CCA", "CCA2-secure", "Post-quantum IND-CCA2", "QROM IND-CCA", "IND-CPA and IND-CCA2"),
    *("indcca2", "IND\N{EN DASH}CCA\N{SUBSCRIPT TWO}", r"$\mathsf{IND\text{-}CCA}$", "IND-1CCA"),
    *("no proof, CCA", "secure against chosen-ciphertext attacks", "actively secure"),
]
OTHERS = {
    "IND-CPA": ["CPA", "IND-CPA (not IND-CCA)", "IND-CPA, no CCA", "passively secure", "CPA; CCA is broken"],
    "OW-CPA": ["OW-CPA, classical", "one-way"],
    "none": ["", "broken", "Keccak permutation", "One-time MAC", "non-CCA"],
}


@pytest.mark.parametrize(
    ("text", "notion"),
    [*((text, "IND-CCA") for text in CCA), *((text, name) for name in OTHERS for text in OTHERS[name])],
)
def test_a_notion_is_read_from_any_spelling(text, notion):
    assert claims.notion(text) == claims.of(Variant(security=text)) == notion


def test_a_claim_is_checked_under_another_spelling(tmp_path):
    toy(tmp_path, manifest='security = "Post-quantum CCA2"')
    refused_for(checked(paths=(tmp_path,))["toy/ref"], "tampered ciphertext: claims IND-CCA")


def test_a_new_variant_keeps_its_parents_claim_only_with_its_bytes(tmp_path):
    kembench("new", "mine", "--from", "ml-kem-512", "--path", tmp_path)
    job = Job(selections=(Selection(selectors=("mine/ref",)),), paths=(tmp_path,))

    def after(file, old, new):
        path = tmp_path / "mine" / file
        path.write_text(re.sub(old, new, path.read_text(), count=1))
        [subject] = checking.check(job, pipeline.build(job), pipeline.SILENT)
        assert not subject.failure, subject.reason
        assert check_of(subject, "tampered ciphertext").outcome in ("passed", "partial")
        return subject.variant().security, subject.variant().notion, subject.notes

    assert after("ml_kem.c", "^", "") == ("IND-CCA2", "IND-CCA", ("It gives the same bytes as ml-kem-512.",))
    other_bytes = after("ml_kem.c", r"(randombytes\(m, [^;]*;)", r"\1 m[0] ^= 1;")
    assert other_bytes == ("unproven (derived from ml-kem-512)", "unproven", ())
    assert after("manifest.toml", "^", 'security = "IND-CCA2"\n') == ("IND-CCA2", "IND-CCA", ())


def test_a_check_that_runs_out_of_time_is_partial_and_thorough_finishes_it(tmp_path, monkeypatch):
    compare = "differ |= ct[i] ^ again[i];"
    transformed_toy(tmp_path, "gap", {compare: f"if (i != 41) {compare}"})
    monkeypatch.setattr(tampering, "SECONDS", 0)
    monkeypatch.setattr(tampering, "LONG_SECONDS", 0)
    check = check_of(checked(paths=(tmp_path,))["gap/ref"].build, "tampered ciphertext")
    assert check.outcome == "partial"
    assert re.fullmatch(r"\d+ of 64 bytes", check.reached)
    refused_for(checked(paths=(tmp_path,), effort="thorough")["gap/ref"], "byte 41 changed is not rejected")


def test_check_gives_one_short_line_and_says_how_far_a_partial_check_got(tmp_path):
    toy(tmp_path, "fast")
    toy(tmp_path, "slow", enc="spin(2000000);")
    short = " ".join(kembench("check", "--path", tmp_path).stdout.split())
    assert re.search(r"fast/ref ok \d passed; ", short)
    assert re.search(r"slow/ref ok \d passed, \d partial \([\d,]+ of 3,328 round trips(, \.\.\.)?\)", short)
    assert "keys matter" not in short
    whole = kembench("check", "fast", "--path", tmp_path, "--details", "--effort", "thorough").stdout
    assert "fast/ref: keys matter passed" in " ".join(whole.split())
    assert "33,280 round trips" in " ".join(whole.split())

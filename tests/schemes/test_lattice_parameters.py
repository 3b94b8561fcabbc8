"""A variant is designed from its parameters, and gets the sizes, failure rate and hardness that follow."""

import csv
import hashlib
import io
import math
import random
import tomllib
from pathlib import Path

import pytest

import kembench as api
from kembench_harness.check import lattice
from kembench_results.format.model import Variant
from kembench_results.format.supported import supported
from support import backends, keccak_model, lattice_model
from support.cli import kembench
from support.lattice import BACKENDS, call

GRID = Path(__file__).parent / "lattice_grid"
POINTS = tomllib.loads((GRID / "manifest.toml").read_text())["axis"]["point"]


def variant(folder, lines, defines="", source=""):
    folder.mkdir(exist_ok=True)
    (folder / "own.c").write_text(source)
    (folder / "manifest.toml").write_text(
        f'name = "mine"\ninclude = ["ml-kem/ml-kem.toml"]\n{lines}\n'
        + 'sources = ["own.c"]\n' * bool(source)
        + f"defines = {{ LATTICE_RANK = 3{defines} }}\n"
    )
    return ("mine/ref", "--path", folder)


@pytest.mark.parametrize(
    ("parameters", "failure", "block", "classical", "quantum"),
    [
        ((3329, 2, 3, 2, 10, 4, 12), -139.1, 406, 118, 107),
        ((3329, 3, 2, 2, 10, 4, 12), -165.2, 624, 182, 165),
        ((3329, 4, 2, 2, 11, 5, 12), -175.2, 874, 255, 231),
        ((7681, 2, 5, 5, 11, 3, 11), -145.3, 386, 112, 102),
        ((7681, 3, 4, 4, 11, 3, 11), -142.8, 614, 179, 162),
        ((7681, 4, 3, 3, 11, 3, 11), -169.2, 831, 242, 220),
        ((7681, 3, 4, 4, 10, 3, 10), -72.0, 614, 179, 162),
        ((3329, 3, 2, 2, 8, 3, 12), -22.1, 624, 182, 165),
    ],
)
def test_the_estimates_of_known_sets(parameters, failure, block, classical, quantum):
    parameters = lattice.Parameters(*parameters)
    assert lattice.block_size(parameters) == block
    assert lattice.estimates(parameters) == {
        "failure_log2": pytest.approx(failure, abs=0.1),
        "core_svp_classical": classical,
        "core_svp_quantum": quantum,
    }


def test_the_model_of_keccak_is_sha3_with_all_rounds():
    for size in (0, 71, 72, 200):
        own, data = keccak_model.hashes(24), bytes(range(size))
        assert own.sha3_512(data).digest() == hashlib.sha3_512(data).digest()
        assert own.shake_128(data).digest(400) == hashlib.shake_128(data).digest(400)


@pytest.mark.parametrize("backend", [pytest.param(name, marks=backends.marks(name)) for name in BACKENDS])
@pytest.mark.parametrize("point", POINTS)
def test_a_point_gives_the_bytes_of_the_model(point, backend, monkeypatch):
    chosen = {name.partition("_")[2].lower(): value for name, value in POINTS[point]["defines"].items()}
    if rounds := chosen.pop("rounds", None):
        monkeypatch.setattr(lattice_model, "hashlib", keccak_model.hashes(rounds))
    model, draw = lattice_model.Scheme(f"ml-kem-{256 * chosen.pop('rank')}", **chosen), random.Random(point)
    with backends.built(f"point-{point}", backend, paths=(GRID,)).start() as worker:
        for _ in range(3):
            d, z, m = (draw.randbytes(32) for _ in range(3))
            pk, sk = model.keypair(d, z)
            ct, ss = model.encapsulate(pk, m)
            assert call(worker, "keygen-internal", d, z) == pk + sk
            assert call(worker, "encaps-internal", pk, m) == ct + ss
            assert call(worker, "decaps-internal", sk, ct) == ss
            assert call(worker, "decaps-internal", sk, ct[::-1]) == model.rejection_key(z, ct[::-1])
        assert worker.describe().sizes == {"pk": len(pk), "sk": len(sk), "ct": len(ct), "ss": 32}


def test_real_round_trips_fail_as_often_as_computed():
    expected = 2 ** lattice.failure_log2(lattice.Parameters(3329, 3, 2, 2, 8, 2, 12))
    assert math.log2(expected) == pytest.approx(-10, abs=1)
    with backends.built("point-a", "ref", paths=(GRID,)).start() as worker:
        failed = 0
        for seed in range(1000):
            worker.use(seed)
            _, pk, sk = worker.keypair()
            for _ in range(16):
                _, ct, ss = worker.enc(pk)
                failed += worker.dec(ct, sk)[1] != ss
    assert 0.5 < failed / (16_000 * expected) < 1.7


def test_a_run_has_the_estimates_and_only_the_claims_that_they_support():
    selectors = [f"point-{point}/ref" for point in "abe"]
    run = api.run(*selectors, "ml-kem-768/ref", paths=[GRID], operations=["decaps"], effort="quick", budget=2)
    assert not [row.reason for row in run.rows if row.failure == "failed"]
    often, weak, usual = (run.variants[name] for name in ("point-e", "point-b", "ml-kem-768"))
    assert (often.sizes.ct, often.notion, often.claimed, often.level) == (864, "IND-CPA", "IND-CCA2", 3)
    assert (weak.level, weak.estimates["core_svp_classical"]) == (None, 100)
    assert (usual.security, usual.level) == ("IND-CCA2", 3)
    [row] = [
        row for row in csv.DictReader(io.StringIO(kembench("export").stdout)) if row["variant"] == "point-e"
    ]
    assert float(row["failure_log2"]) == pytest.approx(-22.1, abs=0.1)
    assert (float(row["core_svp_classical"]), float(row["core_svp_quantum"])) == (182, 165)


@pytest.mark.parametrize(
    ("estimates", "security", "level", "claimed"),
    [
        ({"failure_log2": -120, "core_svp_classical": 242}, "IND-CCA2", 5, ""),
        ({"failure_log2": -72}, "IND-CPA", 5, "IND-CCA2"),
        ({"core_svp_classical": 118}, "IND-CCA2", 2, "level 5"),
        ({"core_svp_classical": 50}, "none", None, "IND-CCA2 at level 5"),
    ],
)
def test_declared_estimates_bound_the_claim_too(estimates, security, level, claimed):
    shown = supported(Variant(security="IND-CCA2", level=5, estimates=estimates))
    assert (shown.security.partition(":")[0], shown.level, shown.claimed) == (security, level, claimed)


@pytest.mark.parametrize(
    "define", ["LATTICE_ETA1 = 6", "LATTICE_DU = 13", "LATTICE_DV = 0", "KECCAK_ROUNDS = 13"]
)
def test_a_value_out_of_range_is_refused_by_name(tmp_path, define):
    done = kembench("check", *variant(tmp_path, "", f", {define}"), status=1)
    assert f"{define.split()[0]} must be" in done.stdout


def test_a_set_that_hardly_ever_decapsulates_is_refused(tmp_path):
    done = kembench("check", *variant(tmp_path, "", ", LATTICE_DV = 1"), status=1)
    assert "decapsulation fails with a probability" in done.stdout


SAMPLER = """#include "lattice/poly.h"
void poly_sample_noise(poly *p, const uint8_t *in, unsigned eta)
{
    (void)eta;
    for (unsigned i = 0; i < N; i++) {
        const unsigned bits = %s;
        p->c[i] = (int16_t)((bits & 1) + (bits >> 1 & 1) - (bits >> 2 & 1) - (bits >> 3 & 1));
    }
}
"""


@pytest.mark.parametrize(
    ("bits", "flaw"),
    [("in[i / 2] >> 4 * (i % 2) & 1", "not about"), ("in[i / 2]", "1 apart depend on each other")],
)
def test_other_noise_than_declared_is_refused_unless_the_manifest_has_estimates(tmp_path, bits, flaw):
    said = kembench(
        "check", *variant(tmp_path, "", source=SAMPLER % bits), status=1, env={"COLUMNS": "400"}
    ).stdout
    assert "centred binomial" in said
    assert flaw in said
    kembench("check", *variant(tmp_path, "estimates = { failure_log2 = -200 }", source=SAMPLER % bits))

"""Logs that are not what they seem: unoptimised builds, other programs' tables, and ones stored before."""

from pathlib import Path

import pytest

from kembench_results import imports
from kembench_results.errors import KembenchError
from kembench_results.format import runfile
from kembench_results.imports.duplicates import stored_as
from kembench_results.report import Report
from kembench_results.store import Store
from support.cli import kembench

FIXTURES = Path(__file__).parent / "fixtures/imports"
MIXED = (FIXTURES / "mixed.txt").read_text()


def read(text, tmp_path):
    (tmp_path / "log").write_text(text)
    warnings = []
    return imports.read(tmp_path / "log", warn=warnings.append), " ".join(warnings)


def crystals(*labels):
    return "".join(f"{label}:\nmedian: 70 cycles/ticks\naverage: 80 cycles/ticks\n\n" for label in labels)


def test_a_table_of_speed_common_is_left_out_and_named(tmp_path):
    [file], warnings = read(MIXED, tmp_path)
    assert list(file.run.variants) == ["ml-kem-768", "frodokem-640-aes"]
    assert "lines 46, 47, 48" in warnings


def test_a_signatures_key_generation_is_not_a_kems(tmp_path):
    text = MIXED.replace("encaps  ", "sign    ", 1).replace("decaps  ", "verify  ", 1)
    assert list(read(text, tmp_path)[0][0].run.variants) == ["frodokem-640-aes"]


@pytest.mark.parametrize(
    ("options", "kind", "slow"),
    [
        ("-O3", "Release", False),
        ("-Wall", "Release", False),
        ("-O2", "", False),
        ("-g3", "Debug", True),
        ("-Wall", "", True),
        ("-O3;-O0", "Release", True),
    ],
)
def test_an_unoptimised_liboqs_is_set_apart(options, kind, slow, tmp_path):
    [file], _ = read(MIXED.replace("-O3", options).replace("=Release", f"={kind}"), tmp_path)
    assert file.run.builds[0].toolchain.name == ("gcc (unoptimised)" if slow else "gcc")
    assert ("without optimisation" in Report(None, file).tables[0].to_text(200)) == slow


@pytest.mark.parametrize(("compiler", "slow"), [("gcc_-Os_-fwrapv", False), ("gcc_-g_-fwrapv", True)])
def test_an_unoptimised_build_of_supercop_is_set_apart(compiler, slow, tmp_path):
    lines = ("implementation crypto_kem/x/ref -", f"compiler {compiler} 12", "enc_cycles - 9 8 9 10")
    [file], _ = read(
        "".join(f"20260330 host amd64 20260401 crypto_kem x {line}\n" for line in lines), tmp_path
    )
    assert bool(file.run.builds[0].notes) == slow


@pytest.mark.parametrize("labels", [("sampler_z", "poly_decompose"), ("NTT", "encode"), ("Keypair", "Sign")])
def test_output_without_a_kems_operations_is_not_stored(labels, tmp_path):
    with pytest.raises(KembenchError, match="no KEM results"):
        read(crystals(*labels), tmp_path)


@pytest.mark.parametrize("label", ["crypto_kem_enc", "saber_keypair", "Decapsulation"])
def test_a_forks_labels_are_a_kems(label, tmp_path):
    assert len(read(crystals("NTT", label), tmp_path)[0][0].run.rows) == 2


def test_a_log_that_an_earlier_release_imported_is_known(tmp_path):
    earlier = runfile.read(FIXTURES / "mixed-by-0.1.json.gz")
    [same], _ = read(MIXED, tmp_path)
    with Store() as store:
        store.add(earlier)
        assert same.id != earlier.id == stored_as(store, same).id
        assert kembench("import", tmp_path / "log").stdout.split()[:2] == [earlier.id[:12], "known"]
        assert stored_as(store, read(MIXED.replace("28410", "28411"), tmp_path)[0][0]) is None

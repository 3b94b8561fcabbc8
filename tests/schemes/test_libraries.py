"""Library back ends. Only the `full` tests build a library, and only liboqs 0.13 and libcrux."""

import hashlib
import io
import json
import shutil
import subprocess
import sys

import pytest

from kembench_harness import confinement, pipeline
from kembench_harness.build import providers
from kembench_harness.catalog import Catalog
from kembench_harness.check import kat
from kembench_harness.job import Job, Selection
from kembench_results.errors import KembenchError
from support.cli import kembench
from support.tools import lacking

# They have every back end of ML-KEM-768.
HYBRIDS = ("x-wing", "x25519-ml-kem-768")
# What liboqs 0.13 publishes for the first record, drawn from HQC's own generator.
HQC_DIGESTS = {
    "hqc-128": "74290ad7a789c01aa92cd7f72f1b5ba5fa30a58294cdf2df52b9c76c3aafba3b",
    "hqc-192": "771c5e421c4eea951850d5883e2329c40783a3c0f363d8dc8e1be7c4026d1ab7",
    "hqc-256": "e89c520e1ac615ecf6923f211569177c536a89bf94bebf85bb263528282092c4",
}

# Stand-ins for the two tools, which note their calls. CHECKSUM is what the registry gives.
CARGO = """
echo cargo >> "$CALLS"
printf '[[package]]\\nname = "oqs-sys"\\nsource = "registry"\\nchecksum = "%s"\\n' "$CHECKSUM" > Cargo.lock
echo '{"packages": [{"name": "oqs-sys", "manifest_path": "/crate/Cargo.toml"}]}'
"""
CMAKE = """
echo "cmake $1 $CFLAGS" >> "$CALLS" || exit 1
[ ! -e "$CALLS.break" ] || { echo "error: no space left" >&2; exit 1; }
[ "$1" != --build ] || { sleep 0.3; cd "$2/.."; mkdir -p installed/lib; : > installed/lib/liboqs.a; }
"""
PINNED = "ac6d66ee528a895ce5cc08851698d109c5d7ee5d7a0b3b40d61550eda91e414f"


@pytest.fixture
def calls(tmp_path, monkeypatch):
    for name, script in (("cargo", CARGO), ("cmake", CMAKE)):
        (tmp_path / name).write_text(f"#!/bin/sh\nCALLS={tmp_path}/calls{script}")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("KEMBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("KEMBENCH_CONFINE", "0")
    monkeypatch.setenv("CHECKSUM", PINNED)
    return tmp_path / "calls"


def test_a_library_is_built_once_however_many_processes_ask(calls, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0")
    program = "from kembench_harness.build.providers import prepare; print(prepare('liboqs', len).ldflags[0])"
    processes = [subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) for _ in range(2)]
    printed = {process.communicate()[0].decode().strip() for process in processes}
    said = []
    assert printed == {providers.prepare("liboqs", said.append).ldflags[0]}
    assert calls.read_text().split() == ["cargo", "cmake", "-S", "cmake", "--build"]
    assert not said


def test_a_crate_other_than_the_pinned_one_is_not_built(calls, monkeypatch):
    monkeypatch.setenv("CHECKSUM", "0" * 64)
    with pytest.raises(KembenchError, match=f"not the pinned {PINNED}"):
        providers.prepare("liboqs", print)
    assert "cmake" not in calls.read_text()


def test_a_failed_build_shows_its_cause_and_is_not_kept(calls):
    calls.with_suffix(".break").touch()
    with pytest.raises(KembenchError, match="no space left"):
        providers.prepare("liboqs", print)
    calls.with_suffix(".break").unlink()
    assert providers.prepare("liboqs", print).version == "liboqs 0.13.0"
    assert "--build" in calls.read_text()


def test_a_librarys_build_is_confined(calls, monkeypatch):
    monkeypatch.delenv("KEMBENCH_CONFINE")
    if reason := confinement.missing():
        lacking(reason)
    with pytest.raises(KembenchError, match="confinement denied it writing"):
        providers.prepare("liboqs", print)
    assert calls.read_text().split() == ["cargo"]


def test_without_its_tools_a_back_end_is_listed_with_the_line_to_install_them(tmp_path):
    for tool in ("cc", "gcc", "as", "ld"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    env = dict.fromkeys(("PATH", "KEMBENCH_CACHE", "KEMBENCH_OPENSSL"), str(tmp_path))
    listed = json.loads(kembench("list", "ml-kem-768", "skem-current-cpa/ref", "--json", env=env).stdout)
    found = {f"{entry['variant']}/{entry['backend']}": entry for entry in listed}
    assert found["ml-kem-768/ref"]["available"]
    for name, advice in {
        "ml-kem-768/liboqs": "apt install cmake",
        "ml-kem-768/openssl": "openssl=3.5",
        "skem-current-cpa/ref": "member hqc-128/liboqs: liboqs needs cargo and cmake",
    }.items():
        assert not found[name]["available"]
        assert advice in found[name]["reason"]


@pytest.mark.parametrize(
    ("version", "usable"), [("3.4.9", False), ("3.5.0", True), ("3.10.1", True), ("4.0.0", True)]
)
def test_openssl_must_be_recent(tmp_path, monkeypatch, version, usable):
    (tmp_path / "include" / "openssl").mkdir(parents=True)
    (tmp_path / "include" / "openssl" / "opensslv.h").write_text(
        f'# define OPENSSL_VERSION_STR "{version}"\n'
    )
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libcrypto.so").write_text(version)
    monkeypatch.setenv("KEMBENCH_OPENSSL", str(tmp_path))
    assert (providers.missing("openssl") is None) == usable


def test_a_mistyped_provider_gets_the_nearest_name():
    with pytest.raises(KembenchError, match="did you mean liboqs"):
        providers.missing("libqos")


@pytest.mark.parametrize("selectors", [(), ("*",), ("*/ref",), ("*/avx2",), ("ml-kem-768",), ("skem-*",)])
def test_no_library_is_built_unless_it_is_asked_for(selectors):
    catalog = Catalog()
    chosen = catalog.select(selectors)
    assert not [part.name for found in chosen for part in (found, *catalog.members(found)) if part.provider]


def passing(*selectors):
    found = pipeline.check(Job(selections=(Selection(selectors=selectors),))).outcomes
    assert {outcome.status for outcome in found} == {"ok"}, [(o.build.variant, o.reason) for o in found]
    return [outcome.build for outcome in found]


def require(provider):
    if reason := providers.missing(provider):
        lacking(reason)


def answers_known(build):
    return any(check.name == "known answers" and check.outcome == "passed" for check in build.checks)


@pytest.mark.full
def test_liboqs():
    """One test, so that no second test process waits for the library to be built."""
    require("liboqs")
    builds = passing("*/liboqs")
    assert len(builds) == 24 + len(HYBRIDS)
    assert all(map(answers_known, builds))
    assert len(passing("skem-current-*/ref")) == 4
    for variant, digest in HQC_DIGESTS.items():
        assert first_hqc_record(variant) == digest
    claims_about_validation_hold("liboqs")


def first_hqc_record(variant):
    def generator(seed):
        return io.BytesIO(hashlib.shake_256(seed + b"\1").digest(1024)).read

    seed = generator(bytes(range(48)))(48)
    with pipeline.build_one(variant, Job()).start() as worker:
        worker.use(generator(seed))
        _, pk, sk = worker.keypair()
        _, ct, ss = worker.enc(pk)
    return kat.sha256([kat.KatRecord(0, {"seed": seed, "pk": pk, "sk": sk, "ct": ct, "ss": ss}, {})], False)


def claims_about_validation_hold(backend):
    """The ratios add our key checks wherever a manifest says that the library makes them."""
    subject = pipeline.build_one(f"ml-kem-768/{backend}", Job())
    with subject.start() as worker:
        worker.use(1)
        _, pk, sk = worker.keypair()
        ct = worker.enc(pk)[1]
        unreduced, wrong_hash = b"\xff\xff" + pk[2:], kat.flip(sk, -40)
        refused = [worker.enc(unreduced)[0] != 0, worker.dec(ct, wrong_hash)[0] != 0]
    assert refused == [subject.implementation.validates_inputs] * 2


@pytest.mark.full
@pytest.mark.parametrize("provider", ["libcrux", "openssl"])
def test_ml_kem_from(provider):
    require(provider)
    found = {build.variant: answers_known(build) for build in passing(f"*/{provider}")}
    classical = ("x25519-dh", "x25519-kem") if provider == "openssl" else ()
    assert found == dict.fromkeys(("ml-kem-512", "ml-kem-768", "ml-kem-1024", *HYBRIDS, *classical), True)
    claims_about_validation_hold(provider)

"""Library back ends. Only the `full` tests build real libraries, and not liboqs 0.7.1 or `pqclean`."""

import hashlib
import io
import json
import shutil
import tarfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kembench_harness import confinement, pipeline
from kembench_harness.build import providers
from kembench_harness.catalog import Catalog, libraries
from kembench_harness.check import kat
from kembench_harness.job import Job, Selection
from kembench_results import suites
from kembench_results.errors import KembenchError
from support.cli import kembench
from support.hybrid_model import x25519
from support.tools import lacking
from support.toy import toy

# They have every back end of ML-KEM-768.
HYBRIDS = ("x-wing", "x25519-ml-kem-768")
# What liboqs 0.13 publishes for the first record, drawn from HQC's own generator.
HQC_DIGESTS = {
    "hqc-128": "74290ad7a789c01aa92cd7f72f1b5ba5fa30a58294cdf2df52b9c76c3aafba3b",
    "hqc-192": "771c5e421c4eea951850d5883e2329c40783a3c0f363d8dc8e1be7c4026d1ab7",
    "hqc-256": "e89c520e1ac615ecf6923f211569177c536a89bf94bebf85bb263528282092c4",
}
# What the HQC team publishes for the first record of the specification of 2025, likewise.
HQC_2025_DIGESTS = {
    "hqc-1": "0f1f4fd014b32492ec6490d2ad9e9f75ccc0c2b27d72f34918c7f73f9698c2e4",
    "hqc-3": "b88d4cfe517446854b5d3c85e6602518a526c5eb95571348ce4ab5915faa05b6",
    "hqc-5": "87bf16803c53f3add0004097b8aa924053d9cd2c5fffc443fe3742ee3254428b",
}

# A stand-in for cargo and a library's build, which note their calls.
CARGO = """
echo cargo >> "$CALLS"
mkdir -p "$CARGO_HOME/registry/cache/any" && cp "$CALLS.crate" "$CARGO_HOME/registry/cache/any/toy-1.0.crate"
"""
BUILD = """
echo "build $CFLAGS" >> "$CALLS" || exit 1;
[ ! -e "$CALLS.break" ] || { echo "error: no space left" >&2; exit 1; };
sleep 0.3; cp package/code made.a
"""


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Puts a library that is made from a small crate in the place of every other."""
    (tmp_path / "cargo").write_text(f"#!/bin/sh\nCALLS={tmp_path}/calls{CARGO}")
    (tmp_path / "cargo").chmod(0o755)
    (tmp_path / "code").write_text("the crate's code")
    with tarfile.open(tmp_path / "calls.crate", "w:gz") as crate:
        crate.add(tmp_path / "code", "toy-1.0/code")
    pinned = hashlib.sha256((tmp_path / "calls.crate").read_bytes()).hexdigest()
    toy = libraries.Library(
        upstream={"name": "Toy", "version": "1.0"},
        package={"crate": "toy", "version": "1.0", "sha256": pinned},
        build=f"CALLS={tmp_path}/calls; {' '.join(BUILD.split())}",
        library="made.a",
    )
    monkeypatch.setattr(libraries, "read", lambda _: toy)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo-home"))
    monkeypatch.setenv("KEMBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("KEMBENCH_CONFINE", "0")
    return tmp_path / "calls"


def test_a_library_is_built_once_however_many_ask(calls, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0")
    said = []
    with ThreadPoolExecutor(3) as pool:
        [made] = set(pool.map(lambda _: providers.prepare("toy", said.append).ldflags[0], range(3)))
    assert Path(made).read_text() == "the crate's code"
    assert calls.read_text().split() == ["cargo", "build"]
    assert said == ["Building Toy 1.0 for this CPU, once"]


def test_a_crate_other_than_the_pinned_one_is_not_built(calls):
    calls.with_suffix(".crate").write_text("another")
    with pytest.raises(KembenchError, match=f"{hashlib.sha256(b'another').hexdigest()}, not the pinned"):
        providers.prepare("toy", print)
    assert "build" not in calls.read_text()


def test_a_failed_build_shows_its_cause_and_is_not_kept(calls):
    calls.with_suffix(".break").touch()
    with pytest.raises(KembenchError, match="the build of toy failed: error: no space left"):
        providers.prepare("toy", print)
    calls.with_suffix(".break").unlink()
    assert Path(providers.prepare("toy", print).ldflags[0]).read_text() == "the crate's code"


def test_a_librarys_build_is_confined(calls, monkeypatch):
    monkeypatch.delenv("KEMBENCH_CONFINE")
    if reason := confinement.missing():
        lacking(reason)
    with pytest.raises(KembenchError, match="confinement denied it writing"):
        providers.prepare("toy", print)
    assert calls.read_text().split() == ["cargo"]


@pytest.mark.parametrize("name", sorted(set(libraries.names()) - {"openssl"}))
def test_a_library_says_whose_it_is_and_pins_all_that_it_fetches(name):
    library = libraries.read(name)
    assert all((library.upstream.version, library.upstream.licence, library.upstream.repository))
    assert library.package or "crates.lock" in library.build_inputs
    if "cargo" in library.build:
        locked = tomllib.loads((libraries.folder(name) / "crates.lock").read_text())["package"]
        assert "--locked" in library.build
        assert {(one["source"], len(one["checksum"])) for one in locked if "source" in one} == {
            ("REGISTRY", 64)
        }
        assert library.upstream.version in [one["version"] for one in locked]


def test_a_variant_that_only_libraries_have_takes_the_first():
    catalog = Catalog()
    assert [found.backend for found in catalog.select(["sntrup761"])] == ["liboqs"]
    assert [found.backend for found in catalog.select(["sntrup761/*"])] == ["liboqs", "pqclean-r3"]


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


def test_the_suite_field_names_builds_of_the_catalog_and_every_library_of_ml_kem():
    catalog = Catalog()
    chosen = catalog.select([name for names, _ in suites.load("field").selections() for name in names])
    assert {found.name for found in catalog.matching("ml-kem-768") if found.provider} <= {
        f.name for f in chosen
    }


@pytest.mark.parametrize("with_paths", [True, False])
def test_a_suite_may_take_all_that_a_path_holds(tmp_path, with_paths):
    toy(tmp_path / "code", "named")
    toy(tmp_path / "code", "further", 'upstream = { name = "Theirs", version = "1.2" }')
    (tmp_path / "suite.toml").write_text(
        f'name = "mine"\nwith_paths = {str(with_paths).lower()}\n[[table]]\nname = "main"\ntitle = "Main"\n'
        'rows = [{ variant = "named/ref" }]\ncolumns = [{ title = "Encaps", operation = "encaps" }]\n'
    )
    options = ("--path", tmp_path / "code", "--effort", "quick", "--budget", "1")
    printed = kembench("reproduce", tmp_path / "suite.toml", *options).stdout
    assert ("further" in printed, "Theirs 1.2" in printed) == (with_paths, with_paths)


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
        assert first_hqc_record(variant, b"\1") == digest


def first_hqc_record(variant, domain):
    def generator(seed):
        return io.BytesIO(hashlib.shake_256(seed + domain).digest(1024)).read

    seed = generator(bytes(range(48)))(48)
    with pipeline.build_one(variant, Job()).start() as worker:
        worker.use(generator(seed))
        _, pk, sk = worker.keypair()
        _, ct, ss = worker.enc(pk)
    return kat.sha256([kat.KatRecord(0, {"seed": seed, "pk": pk, "sk": sk, "ct": ct, "ss": ss}, {})], False)


@pytest.mark.full
def test_hqc_of_2025():
    require("hqc-kem")
    assert {variant: first_hqc_record(variant, b"\0") for variant in HQC_2025_DIGESTS} == HQC_2025_DIGESTS
    assert answers_known(*passing("hqc-1"))


@pytest.mark.full
@pytest.mark.parametrize(
    "provider",
    ["aws-lc", "boringssl", "graviola", "libcrux", "libsodium", "openssl", "rustcrypto", "wolfssl"],
)
def test_ml_kem_from(provider):
    require(provider)
    builds = passing(f"ml-kem-*/{provider}", f"x-wing/{provider}")
    assert {"ml-kem-768", "x-wing"} <= {build.variant for build in builds}
    assert all(map(answers_known, builds))
    assert builds[0].upstream.version
    if provider not in ("libsodium", "openssl"):  # One that fails to read the CPU's features falls back on C.
        assert builds[0].vector_code.startswith("AVX")
    assert builds[0].validates_inputs == (provider not in ("libcrux", "libsodium"))


@pytest.mark.full
@pytest.mark.parametrize("provider", ["aws-lc", "wolfssl"])
def test_x25519_from(provider):
    require(provider)
    assert answers_known(*passing(f"x25519-dh/{provider}"))
    scalar, prime = b"\xff" * 32, 2**255 - 19
    with pipeline.build_one(f"x25519-dh/{provider}", Job()).start() as worker:
        for point in (u.to_bytes(32, "little") for u in (2, prime + 2, 2**255 + 9, 2**256 - 1)):
            assert worker.dec(point, scalar) == (0, x25519(scalar, point))
        for point in (u.to_bytes(32, "little") for u in (0, 1, prime - 1, prime, 2**255 + 1)):
            assert worker.dec(point, scalar) == (-2, bytes(32))


@pytest.mark.full
@pytest.mark.parametrize(
    "builds",
    [
        ("frodokem-640-shake/wolfssl", "frodokem-salted-640-aes/wolfssl"),
        ("saber/pqclean-r3", "ntru-hrss701/pqclean-r3", "sntrup653/pqclean-r3"),
    ],
)
def test_other_schemes_from(builds):
    require(builds[0].partition("/")[2])
    assert [answers_known(build) for build in passing(*builds)] == [True] * len(builds)

"""From a selector to a stored run and its table, by the command line and from Python."""

import csv
import hashlib
import io
import subprocess
import sys

import pytest

import kembench as package
from kembench_results.format import runfile
from support.cli import kembench
from support.postgres import free_port
from support.toy import toy

QUICK = ("--effort", "quick", "--budget", 0.2)


def test_run_prints_stores_and_exports(database_url, tmp_path):
    env = {"KEMBENCH_DATABASE_URL": database_url}
    done = kembench("run", "ml-kem-768/ref", *QUICK, "--out", tmp_path / "run.json.gz", env=env)
    assert all(word in done.stdout for word in ("Median", "Average", "1,184", "decaps", "Quiet slices"))

    file = runfile.read(tmp_path / "run.json.gz")
    [build] = file.run.builds
    assert len(build.source_digest) == 64
    assert {"known answers", "round trip", "tampered ciphertext"} <= {
        c.name for c in build.checks if c.outcome == "passed"
    }
    assert file.run.environment.openssl.startswith("OpenSSL")
    assert file.id[:12] in kembench("runs", env=env).stdout

    exported = list(csv.DictReader(io.StringIO(kembench("export", "--format", "csv", env=env).stdout)))
    assert [row["operation"] for row in exported] == ["keygen", "encaps", "decaps"]
    assert all(0 < float(row["q1"]) <= float(row["median"]) <= float(row["q3"]) for row in exported)


def test_a_run_without_the_baseline_says_how_to_see_the_change(tmp_path):
    toy(tmp_path, "old")
    toy(tmp_path, "new", 'baseline = "old"')
    call = ("run", "--path", tmp_path, "--operation", "encaps", *QUICK)
    assert "select old too" in kembench(*call, "new").stderr
    assert "select old too" not in kembench(*call).stderr


def test_without_a_database_the_run_is_kept_and_the_message_says_how_to_store_it(tmp_path):
    env = {"KEMBENCH_DATABASE_URL": f"postgresql://me:hunter2@127.0.0.1:{free_port()}/none"}
    done = kembench("run", "--path", toy(tmp_path), *QUICK, env=env, status=1)
    assert "encaps" in done.stdout
    assert "hunter2" not in done.stderr
    kembench(*done.stderr.split("later with: kembench ")[1].split())
    assert package.load().builds[0].variant == "toy"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("run", "--budget", "0"), "budget"),
        (("run", "--precision", "nan"), "precision"),
        (("run", "--unit", "cycle"), "did you mean cycles"),
        (("run", "--cpu", "9999"), "may use only CPUs"),
        (("run", "--out", "/"), "is a folder"),
        (("run", "--path", "/no/such/folder"), "no such folder"),
        (("run", "--path", __file__), "is a file; name its folder"),
        (("run", "my-own"), "needs --path"),
        (("kat", "ml-kem-768", "--entropy", "00"), "48 bytes"),
        (("kat", "ml-kem-*"), "name one"),
        (("compare", "ml-kem-768"), "no baseline"),
    ],
)
def test_a_wrong_call_exits_with_2_and_its_cause(arguments, cause):
    assert cause in kembench(*arguments, status=2).stderr


def test_kat_prints_the_published_records():
    printed = kembench("kat", "ml-kem-768", "--count", 1).stdout
    published = "5352539586b6c3df58be6158a6250aeff402bd73060b0a3de68850ac074c17c3"
    assert hashlib.sha256(printed.encode()).hexdigest() == published
    two = kembench("kat", "ml-kem-768", "--count", 2, "--tampered", "--entropy", "ab" * 48).stdout.split(
        "\n\n"
    )
    assert [line.split(" = ")[0] for line in two[1].splitlines()] == [
        *("count", "seed", "pk", "sk", "ct", "ss", "ss_first", "ss_last")
    ]
    assert two[0].splitlines()[1] != printed.splitlines()[1]


def test_the_python_interface(tmp_path):
    run = package.run(paths=toy(tmp_path), operations="encaps", effort="quick", budget=0.1)
    assert isinstance(run, package.Run)
    assert package.load().rows[0].samples.tolist() == run.rows[0].samples.tolist()
    assert isinstance(package.table(run), package.Table)
    assert package.table(run).to_csv() == package.table().to_csv()
    with pytest.raises(package.KembenchError, match="did you mean"):
        package.run("ml-kem-786")


def test_the_command_line_starts_without_the_heavy_packages():
    code = "import sys, kembench.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pydantic", "sqlalchemy", "fastapi", "scipy", "httpx"} & set(loaded)

"""`table`, `export`, `reproduce` and `verdicts`, through the real command."""

import io
import json

import pandas as pd
import pytest

from kembench_results import suites
from kembench_results.format import runfile
from kembench_results.format.model import Counter
from kembench_results.store import Store
from support.cli import kembench
from support.latex import typeset
from support.made_up import for_suite, made_up
from support.toy import toy

OWN = """name = "own"
backends = ["ref"]

[[table]]
name = "main"
title = "Decapsulation"
rows = [{ variant = "ml-kem-512" }, { variant = "ml-kem-plus-512-poly1305" }]
columns = [
    { title = "Decaps", operation = "decaps", show = "value+change" },
    { title = "Sent", operation = "ake-server-tx", statistic = "size" },
]

[[claim]]
text = "The ciphertext is no longer"
variant = "ml-kem-plus-512-poly1305"
operation = "ct"
statistic = "size"
show = "difference"
range = [0, 0]
"""


@pytest.fixture(scope="module")
def kyber(tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "kyber.json.gz"
    for_suite(suites.load("kyber2018")).write(path)
    return path


def frame(*arguments):
    return pd.read_csv(io.StringIO(kembench("export", *arguments).stdout))


def test_the_latest_run_in_another_unit():
    timer = Counter(kind="timer", name="rdtsc", hertz=2e9, chain_cycles=1500)
    with Store() as store:
        store.add(made_up({"a/ref": {"encaps": 1000}, "b/ref": {"encaps": 4000}}, counter=timer))
    assert frame()[["median", "unit"]].values.tolist() == [[1500, "est-cycles"], [6000, "est-cycles"]]
    shown = kembench("table", "--unit", "ns", "--select", "B", env={"PYTHONIOENCODING": "ascii"}).stdout
    assert "2,000" in shown
    assert "500" not in shown.partition("CPU:")[0]
    assert "only in est-cycles, ticks, ns" in kembench("table", "--unit", "cycles", status=2).stderr


def test_one_table_of_a_suite_keeps_its_layout(kyber):
    table = frame(kyber, "--suite", "kyber2018", "--table", "table-4", "--backend", "avx2")
    assert table["Protocol"].tolist() == ["UAKE", "AKE"]
    assert table["Time P2 (cycles)"].dtype.kind == "i"
    paper = json.loads(
        kembench("export", kyber, "--suite=kyber2018", "--table=published", "--format=json").stdout
    )
    assert [table["name"] for table in paper["tables"]][-1] == "kyber2018-components-published"


def test_a_folder_has_the_lot_and_the_same_bytes_every_time(kyber, tmp_path):
    def written(name, **environment):
        folder = tmp_path / name
        kembench("reproduce", "kyber2018", "--run", kyber, "--out", folder, env=environment)
        return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}

    files = written("one", PYTHONHASHSEED="1", TZ="UTC")
    assert files == written("two", PYTHONHASHSEED="2", TZ="Asia/Tokyo", LC_ALL="C", COLUMNS="50")
    assert files["run.json.gz"] == kyber.read_bytes()
    expected = {
        "samples.csv",
        "setup.tex",
        "report.html",
        "tables/kyber2018-table-3.tex",
        "more/resources.md",
    }
    assert expected <= set(files)
    identity = runfile.read(kyber).id[:12].encode()
    bare = [name for name, data in files.items() if identity not in data and "published" not in name]
    assert sorted(bare) == [".kembench-files.json", "macros.tex", "run.json.gz", "suite.toml"]
    kembench("export", kyber, "--out", tmp_path / "tidy.csv")
    assert (tmp_path / "tidy.csv").read_bytes() == files["results.csv"]


def test_the_page_of_verdicts(kyber):
    page = kembench("verdicts", kyber.parent).stdout
    assert page.startswith("# What reproduces\n")
    assert f"    kembench verdicts {kyber.parent}\n" in page
    [row] = [line for line in page.splitlines() if line.startswith("| Public keys have 736, 1088 and 1440")]
    # The made-up run gives every set the sizes of ML-KEM-768.
    assert row.endswith("| exact | 0 of 3 equal: contradicted in 3 of 3 |")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("table RUN --suite kyber2018 --table tabel-4", 2, "did you mean table-"),
        ("table RUN --suite skem", 1, "none of the variants of the suite skem"),
        ("export RUN --select kyber2018-786", 2, "did you mean kyber2018-768"),
        ("export RUN --samples --format latex", 2, "CSV only"),
        ("export RUN --out RUN", 2, "an input of this command"),
        ("reproduce kyber2018 --run RUN --effort quick", 2, "--effort has no effect"),
        ("reproduce skem --with pqch1r4", 2, "did you mean pqch1r3"),
    ],
)
def test_wrong_calls(kyber, arguments, status, message):
    done = kembench(*(kyber if word == "RUN" else word for word in arguments.split()), status=status)
    assert message in done.stderr
    assert not done.stdout


def test_a_users_own_suite_is_measured_and_a_failed_claim_is_a_result(tmp_path):
    (tmp_path / "own.toml").write_text(OWN)
    shown = kembench("reproduce", tmp_path / "own.toml", "--effort", "quick", "--budget", "1").stdout
    assert "contradicted" in shown
    assert "not IND-CCA secure" in shown
    # The run carries the suite, so the file is no longer needed.
    (tmp_path / "own.toml").unlink()
    table = frame("--suite", "own", "--table", "main")
    assert table["Sent (bytes)"].tolist() == [2 * 768, 2 * 784]
    assert table.filter(like="change").notna().values.ravel().tolist() == [False, True]


def test_a_paper_is_judged_on_other_code_that_lacks_some_of_its_operations(tmp_path):
    (tmp_path / "own.toml").write_text(OWN.replace('"ake-server-tx", statistic = "size"', '"prf"'))
    toy(tmp_path, "their-512")
    toy(tmp_path, "their-plus-512-poly1305", 'baseline = "their-512"')
    theirs = ("--path", tmp_path, "--use", "ml-kem-*=their-*", "--whose", "the authors' code")
    shown = kembench(
        "reproduce", tmp_path / "own.toml", *theirs, "--effort", "quick", "--budget", "0.5"
    ).stdout
    assert "The code that was judged: the authors' code." in shown
    assert "missing" in shown
    assert frame("--suite", "own", "--table", "claims")["Verdict"].tolist() == ["supported"]


@pytest.mark.full
@pytest.mark.parametrize("name", ["kyber2018", "forro-xote", "etm-ml-kem", "skem"])
def test_a_shipped_suite_finds_all_that_it_asks_for(name, tmp_path):
    kembench("reproduce", name, "--backend", "ref", "--effort", "quick", "--budget", "2", "--out", tmp_path)
    tables = json.loads((tmp_path / "report.json").read_text())["tables"]
    lacking = [
        (table["name"], row[0]["text"])
        for table in tables
        for section in table["sections"]
        for row in section["rows"]
        if any(cell.get("mark") in ("missing", "failed") for cell in row)
        and "--with" not in str([section["title"], row])
    ]
    assert not lacking
    assert "Published claims" in typeset((tmp_path / "report.tex").read_text(), tmp_path)

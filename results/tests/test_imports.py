"""Other tools' output. The small logs here are made up in the tools' formats."""

import codecs
import gzip
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_results import imports
from kembench_results.errors import KembenchError, UsageError
from kembench_results.tables import tidy
from kembench_results.tables.view import RunView
from support.made_up import made_up
from support.tools import shared

START = "20260330 box amd64 20260401 crypto_kem toy/constbranchindex "


def supercop(*lines):
    return "".join(f"{START}{line}\n" for line in lines)


BLOCK = (
    "try aa/bb ok 1 2 3 crypto_kem/toy/ref gcc_-O2",
    "implementation crypto_kem/toy/ref -",
    *("publickeybytes 10", "secretkeybytes 20", "outputbytes 32", "ciphertextbytes 30"),
    *("cpuid Example-1_", "cpucycles_implementation amd64-pmc", "compiler gcc_-O2 12.2.0"),
)
SUPERCOP = "+ a line of the log\n20260330 box amd64 20260401 crypto_hash other dec_cycles - x\n" + supercop(
    *BLOCK, "new_keyword 1", "dec_cycles - 100 +30-10+0", "dec_randombytes - 0 +0", "dec_cycles - 200 +5-5"
)
LIBOQS = """Target platform:  aarch64-Linux-6.1
Compiler:         clang (15.0.0)
OQS version:      0.12.0
Git commit:
Started at 2026-01-02 03:04:05
Operation | Iterations | Total time (s) | Time (us): mean | pop. stdev | High-prec time (ns): mean | pop. stdev
--------- | ----------:| --------------:| ---------------:| ----------:| -------------------------:| ----------:
Toy-1     |            |                |                 |            |                           |
keygen    |          1 |          3.000 |          45.090 |      0.000 |                     45090 |          0
decaps    |        500 |          3.000 |          10.000 |      1.000 |                     10000 |       1000
public key bytes: 10, ciphertext bytes: 30, secret key bytes: 20, shared secret key bytes: 32, NIST level: 1, IND-CCA: Y
Ended at 2026-01-02 03:04:11
"""  # noqa: E501
CRYSTALS = "".join(
    f"./test/test_speed{size}\nNTT: \nmedian: 7 cycles/ticks\naverage: 8 cycles/ticks\n\n"
    f"kyber_decaps:\nmedian: {size}0 cycles/ticks\naverage: {size}5 cycles/ticks\n\n"
    for size in (512, 768)
)
LOGS = {"supercop": SUPERCOP, "liboqs": LIBOQS, "pq-crystals": CRYSTALS}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log"

    def read(data, **options):
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return imports.read(path, warn=print, **options)

    return read


def rows(files, *names):
    return [
        tuple(record[name] for name in names) for file in files for record in tidy.records(RunView.of(file))
    ]


def test_supercop_pools_a_blocks_passes(read):
    [file] = read(SUPERCOP)
    assert file.run.rows[0].samples.tolist() == [130, 90, 100, 205, 195]
    names = ("variant", "backend", "toolchain", "operation", "unit", "median", "ci_low", "ct_bytes", "origin")
    assert rows([file], *names) == [("toy", "ref", "gcc -O2", "decaps", "cycles", 130, None, 30, "imported")]
    assert [(check.name, check.outcome) for check in file.run.builds[0].checks] == [("checksum", "passed")]


@given(st.lists(st.integers(1, 2**40), min_size=1, max_size=30), st.integers(0, 2**40))
def test_supercops_sample_forms_agree(read, samples, summary):
    for form in (" ".join(map(str, samples)), "".join(f"{sample - summary:+}" for sample in samples)):
        files = read(supercop(*BLOCK, f"enc_cycles - {summary} {form}"))
        assert files[0].run.rows[0].samples.tolist() == samples
        assert rows(files, "median") == [(statistics.median(samples),)]


def test_supercop_summaries_give_no_quartiles_and_a_timer_gives_ticks(read):
    files = read(supercop(*BLOCK, *(f"dec_cycles - {n}" for n in (9, 5, 6))).replace("pmc", "tsc"))
    assert rows(files, "median", "mean", "q1", "unit") == [(6, None, None, "ticks")]


def test_a_build_measured_twice_is_not_pooled(read):
    files = read(supercop(*BLOCK, "dec_cycles - 1 10 10", *BLOCK, "dec_cycles - 1 20 20"))
    assert [rows([file], "median") for file in files] == [[(10,)], [(20,)]]


def test_liboqs_keeps_its_means(read):
    files = read(LIBOQS, cpu="Example")
    assert rows(
        files, "variant", "operation", "unit", "median", "mean", "q1", "samples", "reported_deviation"
    ) == [
        ("toy-1", "keygen", "ns", None, 45090, None, 1, 0),
        ("toy-1", "decaps", "ns", None, 10000, None, 500, 1000),
    ]
    assert rows(files, "cpu", "created", "sk_bytes")[0] == ("Example", "2026-01-02T03:04:05Z", 20)
    assert len(read(LIBOQS + LIBOQS.replace("45090", "1"))) == 2


def test_pq_crystals_is_named_by_the_user(read):
    assert rows(read(CRYSTALS), "variant")[::2] == [("pq-crystals-512",), ("pq-crystals-768",)]
    names = ("variant", "backend", "operation", "median", "mean", "q1", "samples")
    named = rows(read(CRYSTALS, variant="ml-kem-{size}/avx2"), *names)
    assert named[3] == ("ml-kem-768", "avx2", "decaps", 7680, 7685, None, None)
    with pytest.raises(UsageError, match="several parameter sets"):
        read(CRYSTALS, variant="ml-kem-768")


def test_run_files_are_read_as_they_are(read):
    file = made_up({"a/ref": {"encaps": 1}})
    assert read(file.data)[0].id == read(gzip.decompress(file.data))[0].id == file.id


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\n  "),
    "title": lambda text: b"Results of Tuesday:\n" + b"Jos\xe9's laptop\n" + text.encode(),
    "colours": lambda text: "\x1b[1m" + text.replace("\n", "\x1b[0m\n\x1b[1;32m"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("tool", LOGS)
def test_a_log_as_people_save_it_is_the_same_run(read, tool):
    [clean] = read(LOGS[tool], tool=tool)
    for name, save in SAVED.items():
        assert [file.id for file in read(save(LOGS[tool]))] == [clean.id], name
    names = ("variant", "backend", "operation", "unit", "median", "mean", "pk_bytes")
    assert rows(read(LOGS[tool].upper()), *names) == rows([clean], *names)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SUPERCOP.replace("+30-10", "+30-x10"), "line 13: the samples must be signed differences"),
        (SUPERCOP.replace("+30-10", "+30-101"), "line 13: a difference makes a sample of -1"),
        (SUPERCOP.replace("20260401 crypto_kem", "20261301 crypto_kem"), "line 3: the date must be"),
        (supercop("dec_cycles - 1 2 3"), "line 1: dec_cycles comes before the implementation line"),
        (supercop(*BLOCK), "no KEM results"),
        (LIBOQS.replace(" 45090", "45,090"), "line 9: the mean must be a whole number"),
        (LIBOQS[: LIBOQS.index("10.000")], "line 10: a row of the table has 7 cells, but this has 4"),
        (LIBOQS.replace("High-prec time (ns)", "Joules"), "line 6: the sixth column"),
        (CRYSTALS[: CRYSTALS.index("average: 5125")], "line 6: kyber_decaps lacks its average"),
        (CRYSTALS.replace("NTT: \n", ""), "line 2: expected `LABEL:`"),
        (CRYSTALS + "x" * (imports.MAX_LINE + 1), "line 19: longer than the limit"),
        (gzip.compress(SUPERCOP.encode())[:-12], "damaged gzip data"),
        (b"PK\x03\x04\x14\x00\xff", "`kembench rerun` measures a bundle"),
        (" \n", "the file is empty"),
        ("variant,median\n", "neither a run file"),
    ],
    ids=lambda value: value if len(value) < 60 else "log",
)
def test_a_fault_names_the_file_the_line_and_the_cause(read, text, message):
    with pytest.raises(KembenchError, match="/log") as error:
        read(text)
    assert message in str(error.value)


@pytest.mark.parametrize("tool", LOGS)
@given(st.data())
def test_a_damaged_log_gives_a_run_or_an_error(read, tool, data):
    text = LOGS[tool]
    start = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.text("0-+|: \n\x00é", max_size=3) | st.just("9" * 30))
    try:
        files = read(text[:start] + patch + text[start + data.draw(st.integers(0, 40)) :])
    except KembenchError as error:
        assert "/log" in str(error)
    else:
        assert set(rows(files, "origin")) == {("imported",)}


def sample(name, *columns):
    return rows(imports.read(shared(f"formats/samples/{name}")), *columns)


def medians(name):
    return [median for (median,) in sample(name, "median")]


def test_real_supercop_files():
    assert medians("supercop-20221122-kyber768.data") == [
        *(44612, 60244, 57184, 178400, 219200, 253092),
        *(41732, 55404, 44492, 191952, 232566, 271816),
    ]
    assert sample("supercop-20251222-kyber768.data", "median", "samples") == [
        (48240, 93),
        (64260, 93),
        (51525, 93),
    ]
    newest = "supercop-20260330-mlkem768-kyber768.data"
    assert medians(newest) == [48206.5, 49511.5, 51322.5, 34639, 44865, 36495]
    quartiles = sample(newest, "stq1", "stq2", "stq3", "samples")[2]
    assert quartiles == pytest.approx((50061.625, 51484.625, 58570.292, 96), abs=0.001)
    assert sample("supercop-20260330-failures.data", "variant", "status") == [
        *[("myvar", "ok")] * 3,
        *(("myvarck", "failed"), ("myvar", "failed")),
    ]


def test_real_liboqs_and_pq_crystals_files():
    assert sample("liboqs-0.16.0-speed_kem.txt", "variant", "mean", "samples")[-1] == (
        "ml-kem-768",
        234287,
        9581,
    )
    one = sample("kyber-test_speed768-avx2.txt", "operation", "median", "mean")
    assert (len(one), one[-1]) == (20, ("decaps", 48488, 232215))
    three = medians("kyber-test_speed-ref-three-sets.txt")
    assert (len(three), three[-1]) == (15, 246245)

"""Other tools' output as people save it, with parts that are no results or cannot be right."""

from pathlib import Path

import pytest

from kembench_results import imports
from kembench_results.errors import KembenchError
from support.cli import kembench

LOGS = Path(__file__).parent / "fixtures" / "imports"


@pytest.fixture
def read(tmp_path):
    def read(name, *changes, **options):
        """The runs, and the warnings."""
        text = (LOGS / name).read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / name).write_text(text)
        warnings = []
        files = imports.read(tmp_path / name, warn=warnings.append, **options)
        return [file.run for file in files], "\n".join(warnings)

    return read


def means(run):
    return {(run.builds[row.build].variant, row.operation): row.reported.mean for row in run.rows}


def test_one_configuration_holds_for_the_tables_below_it(read):
    runs, warnings = read("context.txt")
    facts = [(run.machine.architecture, run.builds[0].toolchain.name, run.source) for run in runs]
    assert facts == [("aarch64", "gcc", "liboqs 0.12.0 speed_kem")] * 3
    assert len({run.machine_key for run in runs}) == 1
    assert not warnings


def test_a_second_configuration_inherits_nothing(read):
    second = "Target platform: x86_64-Linux\nStarted at 2025-03-01 10:01:00"
    runs, _ = read("context.txt", ("Started at 2025-03-01 10:01:00", second))
    facts = [(run.machine.architecture, run.builds[0].toolchain.name) for run in runs]
    assert facts == [("aarch64", "gcc"), ("x86_64", "unknown"), ("x86_64", "unknown")]


def test_a_table_after_the_end_is_left_out_with_a_warning():
    done = kembench("import", LOGS / "stray.txt")
    assert done.stdout.count("stored") == 1
    assert "warning" in done.stderr and "lines 22, 23, 24, 25" in done.stderr


@pytest.mark.parametrize(
    ("mean", "cause"),
    [
        ("148362190455120", "contradicted by its own time column"),
        ("18446744073709551615", "contradicted by its own time column"),
        ("9125", "contradicted by its own time column"),
        ("0", "stood still"),
    ],
)
def test_a_mean_that_cannot_be_right_is_left_out(read, mean, cause):
    [run], warnings = read("impossible.txt", ("148362190455120", mean))
    assert means(run) == {("kyber512", "keygen"): 78000, ("kyber512", "decaps"): 82750}
    assert "line 17" in warnings and cause in warnings


def test_a_counter_that_never_ran_gives_no_run(read):
    with pytest.raises(KembenchError, match=r"no KEM results.*stood still"):
        read("impossible.txt", ("148362190455120", "0"), ("78000", "0"), ("82750", "0"))


def test_a_wrapped_average_leaves_the_median(read):
    [run], warnings = read("variant.txt", ("average: 50100", "average: 18465209282992544"))
    assert (run.rows[1].reported.median, run.rows[1].reported.mean) == (50000, None)
    assert "line 8" in warnings


def test_a_signature_is_no_kem(read):
    assert "no KEM results" in kembench("import", LOGS / "not-kem.txt", status=1).stderr
    with pytest.raises(KembenchError, match=r"no KEM results.*signature"):
        read("impossible.txt", ("keygen", "keypair"), ("encaps", "sign"), ("decaps", "verify"))
    both = ("./test_speed768-90s", (LOGS / "not-kem.txt").read_text() + "./test_speed768-90s")
    [run], warnings = read("variant.txt", both)
    assert len(run.rows) == 6 and "signature" in warnings


@pytest.mark.parametrize("command", ["test_speed768-90s", "test_speed768_90s.exe"])
def test_another_algorithm_gets_its_own_name(read, command):
    [run], _ = read("variant.txt", ("test_speed768-90s", command), variant="kyber-{size}/avx2")
    assert means(run)["kyber-768", "keygen"] == 41090
    assert means(run)["kyber-768-90s", "keygen"] == 24090


def test_unlike_programs_do_not_share_the_given_name(read):
    with pytest.raises(KembenchError, match="another parameter set or back end"):
        read("variant.txt", ("./test_speed768-90s", ""), ("./test_speed768", ""), variant="kyber-768")


def test_another_tools_json_is_told_the_formats():
    message = kembench("import", LOGS / "foreign-json.json", status=1).stderr
    assert "this JSON is neither a run file" in message and "SUPERCOP" in message


def test_supercop_samples_of_zero_are_a_stopped_counter(tmp_path):
    lines = ("implementation crypto_kem/toy/ref -", "enc_cycles - 0 0 0 0", "dec_cycles - 5 4 5 6")
    (tmp_path / "data").write_text(
        "".join(f"20260330 box amd64 20260401 crypto_kem toy {one}\n" for one in lines)
    )
    warnings = []
    [file] = imports.read(tmp_path / "data", warn=warnings.append)
    assert [row.operation for row in file.run.rows] == ["decaps"]
    assert "stood still during encaps" in warnings[0]

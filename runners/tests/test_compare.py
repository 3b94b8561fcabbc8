import json
import subprocess

import pytest

from kembench.cli.comparing import conclusion
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.build_key import BuildKey
from kembench_results.tables.view import RunView
from kembench_runners import jobs
from kembench_runners.comparison import choosing, compare
from support.cli import kembench
from support.made_up import made_up
from support.tools import need
from support.toy import toy

QUICK = ("--effort", "quick", "--budget", 0.2, "--operation", "encaps")


def pairs(plan):
    return [(base and base.name, head.name) for base, head in plan.pairs]


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        ("ml-kem-768/ref", "ml-kem-768/avx2", [("ml-kem-768/ref", "ml-kem-768/avx2")]),
        (
            "ml-kem-768",
            "kyber-512",
            [(f"ml-kem-768/{end}", f"kyber-512/{end}") for end in ("ref", "avx2", "avx512")],
        ),
        ("ml-kem-???/ref", "kyber-???/ref", [(f"ml-kem-{n}/ref", f"kyber-{n}/ref") for n in (512, 768)]),
        ("kyber-???/ref", "kyber-???/avx2", [(f"kyber-{n}/ref", f"kyber-{n}/avx2") for n in (512, 768)]),
        (
            "ml-kem-768/ref",
            "ml-kem-768",
            [("ml-kem-768/ref", f"ml-kem-768/{end}") for end in ("avx2", "avx512")],
        ),
    ],
)
def test_builds_are_paired(base, head, expected):
    assert pairs(choosing.of_selectors(jobs.make_job(), base, head)) == expected


def test_an_ambiguous_pairing_is_refused():
    with pytest.raises(UsageError, match="cannot tell which build"):
        choosing.of_selectors(jobs.make_job(), "kyber-???", "mceliece-348864")


def judged(heads):
    view = RunView.of(made_up({"a/ref": dict.fromkeys(heads, 100_000), "b/ref": heads}))
    sides = [BuildKey.of(build) for build in view.run.builds]
    return compare.judge(view, choosing.Comparison(jobs.make_job(), (tuple(sides),)), trust_identity=False)


def test_verdicts_and_the_threshold():
    lines = judged(
        {
            "same": 100_100,
            "slower": 102_000,
            "faster": 98_000,
            "scattered": {"median": 100_500, "spread": 0.014},
            "noisy": {"median": 150_000, "noisy": True},
            "broken": "failed",
        }
    )
    verdicts = ["no difference", "slower", "faster", "inconclusive", "inconclusive", "failed"]
    assert [line.verdict for line in lines] == verdicts
    assert [line.head.row.operation for line in lines if line.exceeds(1)] == ["slower"]
    assert not any(line.exceeds(3) for line in lines)


def test_the_last_line_names_the_largest_changes():
    lines = judged({"a": 105_000, "b": 120_000, "c": 90_000, "d": 97_000, "e": 100_000})
    assert conclusion(lines) == (
        "Head against base: 2 slower, 2 faster, 1 no difference. "
        "Largest loss: b/ref b, +20.0%. Largest gain: b/ref c, -10.0%."
    )


def test_more_rows_need_more_evidence():
    assert judged({"one": 100_400})[0].verdict == "slower"
    assert judged({f"op{n}": 100_400 for n in range(50)})[0].verdict == "no difference"


def test_builds_are_found_although_the_default_compiler_was_another_where_they_ran(monkeypatch):
    monkeypatch.setenv("CC", "clang")
    plan = choosing.of_selectors(jobs.make_job(), "ml-kem-768/ref", "ml-kem-768/avx2")
    view = RunView.of(made_up({"ml-kem-768/ref": {"op": 3000}, "ml-kem-768/avx2": {"op": 1000}}))
    lines = compare.judge(view, plan, trust_identity=False)
    assert [line.verdict for line in lines] == ["faster"]
    assert not compare.nothing_compared(lines)
    with pytest.raises(KembenchError, match="nothing was compared"):
        compare.judge(RunView.of(made_up({"other/ref": {"op": 1000}})), plan)


def test_a_comparison_without_a_ratio_says_so():
    lines = judged({"one": "unsupported", "two": "not measured"})
    assert compare.nothing_compared(lines) == "nothing was compared: 1 unsupported, 1 not measured"


def test_identical_binaries_are_unchanged(tmp_path):
    toy(tmp_path)
    arguments = ("compare", "toy", "toy", "--path", tmp_path, *QUICK)
    assert kembench(*arguments, "--fail-above", 0).stdout.endswith("\nHead against base: 1 unchanged.\n")
    assert "unchanged" not in kembench(*arguments, "--time-identical").stdout


def test_two_toolchains(tmp_path):
    done = kembench("compare", "--path", toy(tmp_path), "--cflags", "-O0", "--cflags", "-O2", *QUICK)
    assert "-O2 against" in done.stdout


def test_a_sweep_keeps_every_result_and_marks_the_best(tmp_path):
    need("gcc", "clang")
    done = kembench("run", "--path", toy(tmp_path), "--sweep", *QUICK, "--out", tmp_path / "run.json")
    built = [
        build["toolchain"]["name"] for build in json.loads((tmp_path / "run.json").read_text())["builds"]
    ]
    assert built == [f"{cc} {level}" for cc in ("gcc", "clang") for level in ("-O2", "-O3", "-Os")]
    assert "lowest median" in done.stdout


def test_two_revisions(tmp_path):
    need("git")

    def git(*arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True)

    tree = tmp_path / "implementations"
    toy(tree, "edited", enc="spin(10000);")
    toy(tree, "kept")
    git("init")
    git("add", ".")
    git("commit", "-m", "First")
    toy(tree, "edited", enc="spin(40000);")
    toy(tree, "added", manifest='baseline = "kept"', enc="spin(100);")
    toy(tree, "alone")

    out = tmp_path / "run.json.gz"
    text = kembench("compare", "*", "--base", "HEAD", *QUICK, "--out", out, cwd=tmp_path).stdout
    assert "edited/ref: working tree against" in text
    assert "added/ref against kept/ref" in text
    assert "1 unchanged" in text
    assert "1 new" in text
    edited = [build for build in runfile.read(out).run.builds if build.variant == "edited"]
    assert len({build.binary_digest for build in edited}) == len({build.revision for build in edited}) == 2
    assert "not a revision" in kembench("compare", "--base", "nowhere", cwd=tmp_path, status=2).stderr

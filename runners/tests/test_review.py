"""A pull request's report, and its comment on a local mock of GitHub's API."""

import json
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_harness.build import toolchain
from kembench_harness.catalog import Catalog
from kembench_harness.job import Compiler, Job
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError
from kembench_results.format import runfile
from kembench_results.format.model import one_line
from kembench_runners.review import changes, findings, github, process, report
from support.cli import kembench
from support.github import mock_hub
from support.planted import check_of
from support.tools import need
from support.toy import toy

# A toy that claims a notion must not have its secret key as its public key.
MASKED = {
    "keypair": "for (int i = 0; i < 16; i++) pk[i] = ~sk[i];",
    "dec": "for (int i = 0; i < 16; i++) ss[i] ^= 255;",
}


def test_shared_code_affects_its_users_and_their_combiners_only(tmp_path):
    for name, code in {"user": '#include "shared.h"', "other": '#if 0\n#include "shared.h"\n#endif'}.items():
        toy(tmp_path / "base", name, more=code)
    toy(tmp_path / "base", "both", 'members = ["user", "other"]')
    (tmp_path / "base/shared.h").write_text("")
    base, head = Catalog(tmp_path / "base"), Catalog(shutil.copytree(tmp_path / "base", tmp_path / "head"))

    def affected(chain):
        return {found.variant for found in changes.affected(base, head, head.everything(), chain)}

    assert affected(toolchain.resolve(Compiler())) == affected(None) == set()
    (head.root / "shared.h").write_text("\n")
    assert affected(toolchain.resolve(Compiler())) == {"user", "both"}
    assert affected(None) == {"user", "both", "other"}


def committed(tmp_path):
    """The tree of a new repository, and the arguments that review it."""
    need("git", "valgrind")
    tree = tmp_path / "implementations"
    for name in ("edited", "kept"):
        toy(tree, name)
    for arguments in (
        "init",
        "add .",
        "-c user.name=test -c user.email=test@example.invalid commit -m First",
    ):
        subprocess.run(["git", *arguments.split()], cwd=tmp_path, check=True, capture_output=True)
    return tree, ("review", "--base", "HEAD", "--effort", "quick", "--out", tmp_path / "out")


def test_a_review_that_compared_nothing_fails(tmp_path):
    tree, arguments = committed(tmp_path)
    toy(tree, "edited", manifest='features = ["no_such_feature"]')
    done = kembench(*arguments, cwd=tmp_path, status=1)
    assert done.stdout.startswith("## kembench: nothing was compared")
    assert "can run none of the affected builds" in done.stderr


def test_a_review_without_valgrind_says_so_before_it_checks(tmp_path, monkeypatch):
    tree, _ = committed(tmp_path)
    toy(tree, "edited", enc="spin(10);")
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **more: name != "valgrind" and which(name, **more))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(KembenchError, match="a review needs Valgrind, or --docker"):
        process.review(Job(), (), "HEAD", Progress(), "local", None)


def test_a_change_is_gated_timed_and_reported(tmp_path):
    tree, arguments = committed(tmp_path)
    assert kembench(*arguments, cwd=tmp_path).stdout == "## kembench: no variant is affected\n"

    toy(tree, "edited", more="/* only a remark */")
    claims = (
        'baseline = "kept"\ncaveat = "A toy."\nsecurity = "IND-CPA"\nlevel = 1\npublic_functions = ["spin"]'
    )
    toy(tree, "added", manifest=claims, pk=20, enc="spin(1000 + ss[0]);", **MASKED)
    toy(tree, "leaky", enc="spin(ss[0]);")
    text = kembench(*arguments, cwd=tmp_path, status=1).stdout
    assert text.startswith("## kembench: 1 build failed")
    shown, _, folded = text.partition("<details>")
    assert all(
        part in shown for part in ("`leaky/ref` | failed", "`added/ref` against `kept/ref`", "added: A toy.")
    )
    assert re.search(r"`added/ref` \| `IND-CPA` \| 1 \| 20 \| 16 \| 16 \| 16 \| [\d,]+ \| [\d,]+ \|", shown)
    assert re.search(r"\*\*new exemption\*\* \| `added/ref` \| `constant time` \|  \| `[^`]*spin", shown)
    assert "`tampered ciphertext: it does not claim IND-CCA`" in folded
    assert "`edited/ref` | `encaps`" not in shown
    builds = runfile.read(tmp_path / "out/run.json.gz").run.builds
    [added] = [build for build in builds if build.variant == "added"]
    assert {check_of(added, name).outcome for name in ("sanitizers", "constant time")} <= {
        "passed",
        "partial",
    }
    assert "`edited/ref` | `encaps` | unchanged" in folded
    assert {gate.build for gate in findings.read(tmp_path / "out/review.json").gates} == {
        *("added/ref", "edited/ref", "leaky/ref")
    }


def timing(verdict, build="a/ref"):
    return findings.Timing(build=build, operation="encaps", verdict=verdict, unit="ticks", base=100, head=110)


@given(st.text(st.sampled_from("`|\\<>@[]()!#*&-\n a"), max_size=30))
def test_a_forks_text_stays_inside_code_spans(text):
    text = one_line(f"@{text}")
    found = findings.Review(
        gates=(findings.Gate(build=text, target=text, status="failed", detail=text, exempted=(text,)),),
        newcomers=(findings.Newcomer(build=text, security=text),),
        alerts=(findings.Alert(build=text, kind="claim", what=text, before=text, after=text),),
        footprints=(findings.Footprint(build=text, what=text, base=0, head=1),),
        problem=text,
        timings=(timing("slower", text),),
        notes=(text,),
    )
    plain = found.model_dump_json().replace(json.dumps(text), '"x"')
    shapes = (
        re.sub(r"`[^`|<\\\n]+`", "CODE", report.markdown(one, 10_000))
        for one in (found, findings.Review.model_validate_json(plain))
    )
    assert len(set(shapes)) == 1


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with mock_hub(tmp_path) as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        yield server


def written(folder, *timings):
    (folder / "review.json").write_text(findings.Review(timings=timings).model_dump_json())
    return folder / "review.json"


def test_one_comment_is_posted_and_then_updated_past_the_first_page(hub, tmp_path):
    assert "Commented on #7" in kembench("comment", written(tmp_path, timing("slower"))).stderr
    assert "1 slower" in hub.comments[250]["body"].splitlines()[1]
    assert github.comment(written(tmp_path, timing("faster"))) == "Updated the comment on #7."
    assert len(hub.comments) == 251
    assert "1 faster" in hub.comments[250]["body"]
    assert {comment["body"] for comment in hub.comments[:250]} == {github.MARKER}


def test_a_long_report_keeps_its_telling_rows_within_the_limit(hub, tmp_path):
    github.comment(
        written(tmp_path, *[timing("unchanged", "é" * 150)] * 3000, timing("slower", "telling/ref"))
    )
    body = hub.comments[250]["body"]
    assert 60_000 < len(body.encode()) <= 65_536
    assert "telling/ref" in body
    assert "more lines are left out" in body


@pytest.mark.parametrize(
    "content",
    [None, '{"pull_request": 1}', "[" * 100_000, " " * (5 << 20), "@everyone"],
    ids=lambda text: repr(text)[:12],
)
def test_a_missing_or_bad_artifact_says_only_that(hub, tmp_path, content):
    if content:
        (tmp_path / "review.json").write_text(content)
    github.comment(tmp_path / "review.json")
    assert hub.comments[250]["body"].startswith(f"{github.MARKER}\n## kembench: no report\n")
    assert "everyone" not in hub.comments[250]["body"]


def test_a_stale_run_posts_nothing(hub, tmp_path):
    hub.pulls["fork:a&b"][0]["head"]["sha"] = "b" * 40
    assert "nothing posted" in github.comment(written(tmp_path))
    assert len(hub.comments) == 250


def test_a_refusal_and_a_missing_variable_are_clear(hub, tmp_path):
    assert "403" in kembench("comment", written(tmp_path), env={"GITHUB_TOKEN": "other"}, status=1).stderr
    assert "GITHUB_TOKEN" in kembench("comment", written(tmp_path), env={"GITHUB_TOKEN": ""}, status=2).stderr

"""The Action's own steps, run as GitHub would in another project's repository, and its report."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kembench_results.format import runfile
from support.cli import kembench
from support.github import mock_hub
from support.repository import Repository
from support.tools import need
from support.toy import toy

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
QUICK = ("--effort", "quick", "--budget", "0.3")


def run_action(folder, event, inputs, origin, artifacts, variables=()):
    """Runs one job of the Action. Returns whether it passed, the names of its steps, and its summary."""
    work, temp = folder / "work", folder / "temp"
    for each in (work, temp / "bin"):
        each.mkdir(parents=True)
    (temp / "bin/kembench").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m kembench "$@"\n')
    (temp / "bin/kembench").chmod(0o755)
    given = {name: each["default"] for name, each in ACTION["inputs"].items()} | {"install": "false"} | inputs
    context = {f"inputs.{name}": value for name, value in given.items()}
    context |= {"runner.temp": str(temp), "github.token": "token", "github.event.workflow_run.id": "5"}
    env = {**os.environ, **dict(variables), "GITHUB_EVENT_NAME": event, "RUNNER_TEMP": str(temp)}
    env |= {
        "PATH": f"{temp}/bin:{env['PATH']}",
        "GITHUB_STEP_SUMMARY": str(temp / "summary"),
        "GITHUB_TOKEN": "",
    }
    passed, names = True, []

    def filled(table):
        return {k: re.sub(r"\$\{\{ (\S+) \}\}", lambda m: context[m[1]], str(v)) for k, v in table.items()}

    for step in ACTION["runs"]["steps"]:
        condition = step.get("if", "")
        tests = re.findall(r"([\w.]+) ([!=])= '(\w*)'", condition)
        assert len(tests) == bool(condition), condition
        holds = all((context.get(name, "") == value) == (sign == "=") for name, sign, value in tests)
        if not holds or not (passed or "!cancelled()" in condition):
            continue
        names.append(step["name"])
        uses, arguments = step.get("uses", "").partition("@")[0], filled(step.get("with", {}))
        if uses == "actions/checkout":
            subprocess.run(["git", "clone", "--quiet", origin, work], check=True, capture_output=True)
        elif uses == "actions/upload-artifact" and Path(arguments["path"]).exists():
            shutil.copytree(arguments["path"], artifacts / arguments["name"])
        elif uses == "actions/download-artifact":
            shutil.copytree(artifacts / arguments["name"], arguments["path"])
        elif not uses:
            (output := temp / "output").write_text("")
            own = env | filled(step.get("env", {})) | {"GITHUB_OUTPUT": str(output)}
            passed &= not subprocess.run(
                ["bash", "-eo", "pipefail", "-c", step["run"]], cwd=work, env=own
            ).returncode
            for name, _, value in (line.partition("=") for line in output.read_text().splitlines()):
                context[f"steps.{step['id']}.outputs.{name}"] = value
    return passed, names, (temp / "summary").read_text() if (temp / "summary").exists() else ""


def test_another_repository_gets_a_comment_that_leads_with_what_must_not_be_missed(tmp_path):
    need("valgrind")
    theirs, artifacts = Repository(tmp_path / "theirs"), tmp_path / "artifacts"
    toy(theirs.root / "my bench", manifest='caveat = "A toy."', enc="spin(9000);")
    theirs.commit()
    theirs.git("switch", "--create", "proposal")
    frame = "volatile char big[4096] = {0}; (void)big[sk[0] * 0];"
    toy(theirs.root / "my bench", manifest='public_functions = ["spin"]', pk=20, enc="spin(10);", dec=frame)
    theirs.commit()
    theirs.git("switch", "--detach", "main")
    theirs.git("merge", "--no-ff", "--no-edit", "proposal")

    inputs = {"path": "my bench\n", "selectors": "'t*'", "options": " ".join(QUICK)}
    passed, _, summary = run_action(tmp_path / "first", "pull_request", inputs, theirs.root, artifacts)
    assert passed
    title, first, *_ = summary.split("\n\n")
    assert title.startswith(
        "## kembench: changed claim, changed known answers, changed size, new exemption; 1 b"
    )
    assert "| **changed claim** | `toy/ref` | `caveat` | `A toy.` |  |" in first
    assert "| **changed size** | `toy/ref` | `pk` | `16` | `20` |" in first
    assert re.search(r"`stack of decaps` \| \+[34],\d\d\d", summary.partition("<details>")[0])
    assert "`stack of encaps`" in summary

    run = runfile.read(artifacts / "kembench/run.json.gz").run
    assert [build.commit.pull_request for build in run.builds] == [False, True]
    entries = json.loads((artifacts / "kembench/github-action-benchmark.json").read_text())
    bencher = json.loads((artifacts / "kembench/bencher.json").read_text())
    assert (
        [entry["name"] for entry in entries]
        == list(bencher)
        == [f"toy/ref {op}" for op in ("keygen", "encaps", "decaps")]
    )
    assert all(
        bencher[e["name"]][e["unit"].replace("ns", "latency")]["value"] == e["value"] > 0 for e in entries
    )

    with mock_hub(tmp_path) as hub:
        passed, steps, _ = run_action(tmp_path / "second", "workflow_run", {}, None, artifacts, hub.variables)
    assert passed and steps == ["Choose the task", "Fetch the findings", "Comment"]
    assert summary.strip() in hub.comments[250]["body"]


def test_the_event_that_would_give_a_fork_the_secrets_is_refused(tmp_path):
    passed, steps, _ = run_action(tmp_path, "pull_request_target", {}, None, tmp_path)
    assert not passed and "Check and time the code" not in steps


def test_the_manuals_workflows_are_ten_lines_and_use_the_actions_inputs():
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/pull-requests.md").read_text(), re.S)[:2]
    review, comment = map(yaml.safe_load, blocks)
    assert sum(len(block.splitlines()) for block in blocks) <= 10
    assert set(review["jobs"]["review"]["steps"][0]["with"]) <= set(ACTION["inputs"])
    # YAML reads the key `on` as True.
    assert (review["permissions"], comment[True]["workflow_run"]["workflows"]) == (
        {"contents": "read"},
        [review["name"]],
    )


@pytest.mark.full
def test_arm_code_is_built_and_checked(tmp_path):
    need("valgrind", "aarch64-linux-gnu-gcc", "qemu-aarch64")
    theirs = Repository(tmp_path)
    folder = toy(tmp_path, manifest='[backend.neon]\nfeatures = ["asimd"]\nsources = ["neon.c"]')
    (folder / "neon.c").write_text("#include <arm_neon.h>\n")
    theirs.commit()
    asked = ("review", "--path", folder, "--base", "HEAD", *QUICK)

    (folder / "neon.c").write_text("#include <arm_neon.h>\n/* a remark */\n")
    text = kembench(*asked).stdout
    assert (
        text.startswith("## kembench: 1 build passed the checks\n")
        and "`toy/neon` for `aarch64` | ok" in text
    )

    with (folder / "toy.c").open("a") as source:
        source.write("#ifdef __aarch64__\n#error not on Arm\n#endif\n")
    text = kembench(*asked, status=1).stdout
    assert re.search(r"`toy/ref` for `aarch64` \| failed \| `[^`]*not on Arm", text)


@pytest.mark.full
def test_a_project_that_never_passed_the_strict_checks_is_still_timed(tmp_path):
    need("valgrind")
    theirs = Repository(tmp_path)
    toy(tmp_path, enc="spin(ss[0] & 1);")
    theirs.commit()
    folder = toy(tmp_path, enc="spin(ss[0] & 1); spin(1000);")
    text = kembench("review", "--path", folder, "--base", "HEAD", *QUICK).stdout
    assert "`toy/ref` | fails, as at the base | `constant time" in text and "| `toy/ref` | `encaps` |" in text

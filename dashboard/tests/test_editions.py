"""A static site that is written again: what it keeps, drops and withdraws, and the workflow that does so."""

import os
import re
import shlex
import subprocess
import zipfile
from pathlib import Path

import pytest
import yaml

from kembench_dashboard import papers
from kembench_dashboard.site import write_site
from kembench_results.errors import UsageError
from kembench_results.format.model import Machine
from kembench_results.format.runfile import pack
from kembench_results.store import Store
from support.cli import COMMAND
from support.runs import synthetic_file
from support.tools import need

SMALL = {"variants": ["ml-kem-768"], "backends": ["ref"], "operations": ["encaps", "decaps"]}
WORKFLOW = Path(__file__).parents[2] / ".github/workflows/publish.yml"


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr(papers, "shipped", dict)
    with Store() as opened:
        yield opened


def contents(site):
    """Each file's bytes, with archives unpacked."""
    found = {}
    for path in filter(Path.is_file, site.rglob("[!.]*")):
        found[path] = path.read_bytes()
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                found[path] = b"".join(map(archive.read, archive.namelist()))
    return found


def broken_links(site):
    return [
        (page, link)
        for page in site.rglob("*.html")
        for link in re.findall(r'(?:href|src)="?([\w./-]+\.\w+)["#> ]', page.read_text())
        if not (page.parent / link).exists()
    ]


def test_a_retracted_run_leaves_the_site_and_its_addresses_say_so(store, tmp_path):
    plain, other = synthetic_file(1, **SMALL), synthetic_file(0, **SMALL, cpu="Other CPU")
    private = pack(
        plain.run.model_copy(
            update={"machine": Machine(**dict(plain.run.machine) | {"label": "MY-OWN-LABEL"})}
        )
    )
    store.add(private)
    store.add(other)
    write_site(store, tmp_path)
    before, id = contents(tmp_path), private.id[:12]
    showing = [path for path, text in before.items() if id.encode() in text and path.suffix == ".html"]
    store.retract(private.id, "lab")
    for _ in range(2):
        write_site(store, tmp_path)
        after = contents(tmp_path)
        assert [path for path, text in after.items() if b"MY-OWN-LABEL" in text] == []
        assert all(b"was retracted" in text for text in after.values() if id.encode() in text)
        assert b"was retracted" in after[tmp_path / "runs" / id / "index.html"]
        assert set(showing) <= set(after) and tmp_path / "runs" / id / "run.json.gz" not in after
        assert after[tmp_path / "runs" / other.id[:12] / "run.json.gz"] == other.data
        assert broken_links(tmp_path) == []


def test_the_oldest_editions_go_when_there_is_no_room(store, tmp_path):
    site, runs = tmp_path / "site", [synthetic_file(seed, **SMALL) for seed in range(4)]

    def publish(number, **options):
        with Store(f"sqlite:///{tmp_path}/{number}.sqlite") as fresh:
            fresh.add(runs[number])
            write_site(fresh, site, **options)
        return [(site / "runs" / run.id[:12]).exists() for run in runs]

    def size():
        return sum(path.stat().st_size for path in site.rglob("[!.]*") if path.is_file())

    publish(0)
    first = size()
    assert publish(1) == [True, True, False, False]
    growth = size() - first
    (site / "CNAME").write_text("mine")
    assert publish(2, keep=1.5 * growth / 1e6) == [False, True, True, False]
    assert broken_links(site) == []
    assert publish(3, keep=0) == [False, False, False, True]
    assert (site / "CNAME").read_text() == "mine"


def test_a_page_that_the_user_changed_is_not_overwritten(store, tmp_path):
    write_site(store, tmp_path)
    (tmp_path / "index.html").write_text("mine")
    before = contents(tmp_path)
    store.add(synthetic_file(**SMALL))
    with pytest.raises(UsageError, match=r"index\.html was changed"):
        write_site(store, tmp_path)
    assert contents(tmp_path) == before


def test_a_site_without_a_list_of_its_files_is_taken_over(store, tmp_path):
    """Release 0.2 wrote none, and its workflow lost even the marker."""
    store.add(synthetic_file(0, **SMALL))
    write_site(store, tmp_path)
    before = set(contents(tmp_path))
    for hidden in tmp_path.glob(".*"):
        hidden.unlink()
    (tmp_path / "notes.html").write_text("mine")
    store.add(synthetic_file(1, **SMALL))
    assert write_site(store, tmp_path).kept
    assert before < set(contents(tmp_path))
    write_site(store, tmp_path, keep=0)
    assert (tmp_path / "notes.html").read_text() == "mine"


@pytest.mark.full
def test_the_workflow_publishes_twice(tmp_path):
    need("git", "tar")
    jobs = yaml.safe_load(WORKFLOW.read_text())["jobs"]
    steps = {
        step.get("name") or step.get("uses", "").partition("@")[0]: step for step in jobs["measure"]["steps"]
    }
    hidden = steps["actions/upload-pages-artifact"]["with"].get("include-hidden-files")
    # What that action leaves out of its archive.
    excluded = [".git", ".github", *([] if hidden else [".[^/]*"])]
    remote, runs = tmp_path / "lab.git", [synthetic_file(seed, **SMALL) for seed in range(2)]
    subprocess.run(["git", "init", "--quiet", "--bare", remote], check=True)

    def publish(runner, run):
        checkout, tools = runner / "checkout", runner / "checkout/.venv/bin"
        subprocess.run(["git", "clone", "--quiet", remote, checkout], check=True, capture_output=True)
        tools.mkdir(parents=True)
        for name, line in (("gh", "true"), ("kembench", f'{shlex.join(map(str, COMMAND))} "$@"')):
            (tools / name).write_text(f"#!/bin/sh\n{line}\n")
            (tools / name).chmod(0o755)
        run.write(checkout / "results/runs/run.json.gz")
        env = os.environ | {
            "PATH": f"{tools}:{os.environ['PATH']}",
            "KEMBENCH_HOME": str(runner / "home"),
            "RUNNER_TEMP": str(runner),
            "GITHUB_SERVER_URL": str(tmp_path),
            "GITHUB_REPOSITORY": remote.name,
        }
        for name in ("Restore the earlier site", "Build the site"):
            subprocess.run(["bash", "-ec", steps[name]["run"]], cwd=checkout, env=env, check=True)
        (runner / "keep").mkdir()
        archive = ["tar", "-C", runner / "site", "-cf", runner / "keep/artifact.tar"]
        subprocess.run([*archive, *(f"--exclude={each}" for each in excluded), "."], check=True)
        subprocess.run(
            ["bash", "-ec", jobs["keep"]["steps"][-1]["run"]], cwd=runner / "keep", env=env, check=True
        )

    for number, run in enumerate(runs):
        publish(tmp_path / f"runner-{number}", run)
    kept = subprocess.check_output(["git", "ls-tree", "-r", "--name-only", "site"], cwd=remote, text=True)
    assert {".kembench-site", *(f"runs/{run.id[:12]}/index.html" for run in runs)} <= set(kept.split())
    assert "run '*'" in steps["Measure"]["run"]

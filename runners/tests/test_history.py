"""`history`: the search on made-up timings, and the command on a real toy."""

import csv
import io
import random
import re

import pytest

from kembench_harness.job import Job
from kembench_harness.pipeline import Outcome
from kembench_results.errors import UsageError
from kembench_results.format import runfile
from kembench_results.tables.view import RunView
from kembench_runners.comparison import history, history_tables
from support.cli import kembench
from support.made_up import made_up
from support.repository import Repository
from support.toy import toy


class Bench:
    """Stands in for the compiler and the timer. A commit's source says what it costs."""

    def __init__(self, folder, costs):
        self.repository, self.runs = Repository(folder), []
        self.ids = []
        for number, cost in enumerate(costs):
            toy(folder, more=f"// cost {cost}")
            self.ids.append(self.repository.commit(f"Commit {number}"))
        self.template = made_up({"toy/ref": {"op": 1}}).run.builds[0]

    def _builds(self, job):
        for tree in job.trees:
            cost = re.search(r"// cost (.*)", (tree.paths[0] / "toy.c").read_text())[1]
            yield self.template.model_copy(update={"revision": tree.revision, "binary_digest": cost}), cost

    def build(self, job):
        return [
            Outcome(build=b, status="failed" if cost == "broken" else "ok") for b, cost in self._builds(job)
        ]

    def measure(self, job):
        builds, costs = zip(*self._builds(job), strict=True)
        self.runs.append([self.ids.index(tree.commit.id) for tree in job.trees])
        # `A/B` costs A in the first run and B afterwards, as a figure that was wrong by chance does.
        now = [cost.split()[0].split("/")[0 if len(self.runs) == 1 else -1] for cost in costs]
        figures = {f"v{n}/ref": {"op": cost if cost == "failed" else int(cost)} for n, cost in enumerate(now)}
        run = made_up(figures).run
        variants = {"toy": run.variants["v0"]}
        return RunView.of(runfile.pack(run.model_copy(update={"builds": builds, "variants": variants})))

    def search(self, revisions=None):
        job = Job(paths=[self.repository.root / "toy"])
        revisions = revisions or f"{self.ids[0]}.."
        return history.Search(job, revisions, (), 0.005, self.build, self.measure, print).run()


def test_each_commit_is_judged_against_the_last_that_works(tmp_path):
    costs = [100_000, 100_000, "100000 again", 102_000, "broken", "failed", 99_000, "99900/99000", 99_300]
    bench = Bench(tmp_path, costs)
    steps = bench.search()
    assert [step.commit for step in steps] == bench.ids[1:]
    assert [step.verdict for step in steps] == [
        *(
            "unchanged",
            "no difference",
            "slower",
            "failed",
            "failed",
            "faster",
            "no difference",
            "no difference",
        )
    ]
    assert (steps[2].ratio.value, steps[5].against) == (pytest.approx(1.02, abs=0.002), bench.ids[3])
    assert bench.runs == [[0, 2, 3, 5, 6, 7, 8], [2, 3, 6, 7, 8]]
    assert history_tables.summary(steps, 0.005).startswith(
        "Of 8 commits, 2 changed the speed by 0.5% or more, 2 did"
    )
    assert f"Against {bench.ids[3][:12]}" in history_tables.table(steps, ()).to_text(200)


@pytest.mark.parametrize("seed", range(2))
def test_a_long_range_is_searched_without_measuring_every_commit(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(history, "COMMITS_IN_A_RUN", 4)
    planted = sorted(random.Random(seed).sample(range(1, 33), 2))
    bench = Bench(tmp_path, [f"{100_000 + 2000 * sum(n >= at for at in planted)} {n}" for n in range(33)])
    steps = bench.search()
    assert [bench.ids.index(step.commit) for step in steps if step.verdict in history.MOVED] == planted
    assert len(steps) == 32
    assert len({at for run in bench.runs for at in run}) <= 16
    assert {step.ratio for step in steps if step.verdict == "not measured"} == {None}


@pytest.mark.parametrize(
    ("revisions", "cause"),
    [
        ("HEAD", "not a range"),
        ("a...b", "not a range"),
        ("HEAD..HEAD~1", "older revision comes first"),
        ("x..", "'x' is not"),
    ],
)
def test_a_wrong_range_is_named(tmp_path, revisions, cause):
    with pytest.raises(UsageError, match=cause):
        Bench(tmp_path, [1, 2]).search(revisions)


def test_the_command_measures_only_the_commits_whose_binaries_differ(tmp_path):
    mine, ids = Repository(tmp_path / "mine"), []
    for code in ("spin(1000);", "spin(1000); /* a remark */", "spin(90000);", "oops"):
        toy(mine.root, enc=code)
        ids.append(mine.commit(f"={code}"))
    options = (
        "--effort",
        "quick",
        "--budget",
        0.3,
        "--operation",
        "encaps",
        "--out",
        tmp_path / "run.json.gz",
    )
    done = kembench("history", "HEAD~3..main", "--path", "toy", "--format", "csv", *options, cwd=mine.root)
    assert done.stdout.startswith("commit,variant,backend,operation,ratio,verdict,")
    remark, slower, broken = csv.DictReader(io.StringIO(done.stdout))
    assert [row["commit"] for row in (remark, slower, broken)] == ids[1:]
    assert (remark["verdict"], remark["ratio"], broken["verdict"]) == ("unchanged", "1", "failed")
    assert slower["ratio"] and slower["against"] == ids[1] and slower["subject"] == "'=spin(90000);"
    run = runfile.read(tmp_path / "run.json.gz").run
    assert [(build.commit.id, build.commit.branch) for build in run.builds] == [
        (ids[0], "main"),
        (ids[2], "main"),
    ]

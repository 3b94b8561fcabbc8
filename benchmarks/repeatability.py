"""How well figures repeat, and whether marks, intervals and verdicts are honest.

The parts named replay-* run the real scheduler on a recorded busy host, and need no idle machine. The others
are for an idle x86-64 machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import combinations, product
from pathlib import Path

import numpy as np

from common import seconds, show
from kembench_harness import pipeline
from kembench_harness.job import Job
from kembench_results.analysis import Statistics
from kembench_results.format import runfile
from kembench_results.tables.view import RunView
from kembench_runners import jobs

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.replay import Call, replay

WORKLOADS = Path(__file__).resolve().parent / "workloads"
KNOWN_CYCLES = 50_000
LONG_MS = {3: 200, 30: 2000, 300: 20_000}
# ML-KEM-768's six rows on the recorded host, in nanoseconds.
REPLAYED_NS = (21_000, 23_000, 26_000, 6_800, 6_200, 6_400)
COPIES, PLANTED = 12, 6


class Bench:
    def __init__(self, share: float, keep: Path | None) -> None:
        self.share, self.keep = share, keep

    def runs(self, count: int) -> range:
        return range(max(round(count * self.share), min(count, 2)))

    def measure(self, job: Job, count: int, name: str) -> Iterator[RunView]:
        for index in self.runs(count):
            file = runfile.pack(pipeline.measure(job))
            if self.keep:
                file.write(self.keep / f"{name}-{index:03}.json.gz")
            yield RunView.of(file)

    def spread(self) -> bool:
        """20 runs of ml-kem-768."""
        views = list(self.measure(jobs.make_job(["ml-kem-768"]), 20, "spread"))
        runs = [[result for result in view.results if result.row.failure != "unsupported"] for view in views]
        names = [f"{result.build.backend} {result.row.operation}" for result in runs[0]]
        return repeats(names, [[result.figures for result in results] for results in runs])

    def warm(self) -> bool:
        """The whole command, with everything cached."""
        with tempfile.TemporaryDirectory() as home:
            database = {"KEMBENCH_DATABASE_URL": f"sqlite:///{home}/runs.sqlite"}
            command = ("run", "ml-kem-768", "--out", f"{home}/run.json.gz")
            took = sorted(seconds(*command, env=os.environ | database) for _ in range(5))
        figure = f"{took[2]:.1f} s, of five from {took[0]:.1f} to {took[-1]:.1f} s"
        return show("a warm run", figure, "within 10 s", took[2] <= 10)

    def replay_spread(self) -> bool:
        """The same on the busy trace, a tenth of which is quiet."""
        calls = [Call(ns, by_input=0.01, name=f"{ns / 1000:g} us") for ns in REPLAYED_NS]
        runs = [replay("busy", calls, seed) for seed in self.runs(20)]
        print(f"a run took {np.median([run.seconds for run in runs]):.0f} s of the trace")
        return repeats([call.name for call in calls], [run.figures for run in runs])

    def long(self) -> bool:
        """Calls of 3, 30 and 300 ms, alone and beside a busy loop on the other core and on the same."""
        paths, names = [WORKLOADS / "long-calls"], [f"times-{units}" for units in (1, *LONG_MS.values())]
        # The longest has runs of its own, since it would take the others' part of a budget.
        shorter = jobs.make_job(paths=paths, operations=names[:-1], budget=20)
        longest = jobs.make_job(paths=paths, operations=names[-1:], budget=12)
        cpus, met = sorted(os.sched_getaffinity(0)), True
        for place, cpu, count in (("alone", None, 4), ("other core", cpus[0], 2), ("same core", cpus[-1], 2)):
            with nullcontext() if cpu is None else busy(cpu):
                runs = [[r.figures for r in view.results] for view in self.measure(shorter, count, place)]
                last = [view.results[0].figures for view in self.measure(longest, count // 2, f"{place} 300")]
            units, *rows = zip(*runs, strict=True)
            if cpu is None:
                unit = float(np.median([row.median or 0 for row in units if row.status == "ok"]))
            met &= right_or_marked(place, [*rows, last], [unit * n for n in LONG_MS.values()])
        return met

    def replay_long(self) -> bool:
        """The same on the busy and the calm trace."""
        calls = [Call(1e6 * ms, by_layout=0.001, name=f"{ms} ms") for ms in LONG_MS]
        met = True
        for trace in ("busy", "calm"):
            runs = [replay(trace, calls, seed).figures for seed in self.runs(20)]
            met &= right_or_marked(
                f"{trace} trace", list(zip(*runs, strict=True)), [call.ns for call in calls]
            )
        return met

    def layout(self) -> bool:
        """The key generations of ML-KEM+, whose source is ML-KEM's."""
        sizes = [f"ml-kem-{size}" for size in (512, 768, 1024)]
        selectors = [f"{name}/{end}" for name in (*sizes, "ml-kem-plus-*") for end in ("ref", "avx2")]
        job = jobs.make_job(selectors, operations=["keygen"]).model_copy(update={"time_identical": True})
        [view] = self.measure(job, 1, "layout")
        pairs = [(head, base) for head in view.results if (base := view.baseline(head))]
        ratios = [ratio for head, base in pairs if (ratio := view.ratio([head], [base]))]
        apart = sum(ratio.verdict in ("faster", "slower") for ratio in ratios)
        width = np.median([((ratio.high or np.inf) - (ratio.low or 0)) / 2 for ratio in ratios])
        figure = f"{apart} of {len(ratios)} intervals exclude 1, at a median half-width of {width:.2%}"
        return show("ML-KEM+ against ML-KEM", figure, "at most 2", apart <= 2 and len(ratios) == 24)

    def verdicts(self) -> bool:
        """Copies of ML-KEM-768, each with its own layouts, and some with 0.5% planted, at thorough effort.

        Every pair of a run is judged as a comparison of its own, so the pairs are not independent.
        """
        fields = {"operations": ["encaps"], "paths": [WORKLOADS / "delayed"]}
        plain = RunView(pipeline.measure(jobs.make_job(["delayed"], **fields))).results[0].figures
        # Whole multiplications, and in steps coarse enough that the builds are cached for the next time.
        delay = 6 * round((plain.median or 0) * 0.005 / 6)
        flags = [
            f"-O3 -DCOPY={copy} -DDELAY_CYCLES={delay if copy >= COPIES else 0}"
            for copy in range(COPIES + PLANTED)
        ]
        job = jobs.make_job(["delayed"], cflags=flags, effort="thorough", **fields)
        job = job.model_copy(update={"time_identical": True})
        same, slowed = [], []
        for view in self.measure(job, 3, "verdicts"):
            copies, planted = view.results[:COPIES], view.results[COPIES:]
            same += [ratio for a, b in combinations(copies, 2) if (ratio := view.ratio([a], [b]))]
            slowed += [ratio for a, b in product(planted, copies) if (ratio := view.ratio([a], [b]))]
        different = sum(ratio.verdict in ("faster", "slower") for ratio in same)
        found = sum(ratio.verdict == "slower" for ratio in slowed)
        size = np.median([ratio.value for ratio in slowed]) - 1
        label = f"{delay} planted cycles, measured as {size:+.2%}"
        met = show(label, f"found in {found} of {len(slowed)}", "in 90%", found >= 0.9 * len(slowed))
        figure = f"called different in {different} of {len(same)}"
        return show("relinked copies", figure, "in at most 5%", different <= 0.05 * len(same)) and met

    def known(self) -> bool:
        """A chain of 50,000 instructions of one cycle each."""
        views = self.measure(jobs.make_job(paths=[WORKLOADS / "known-cost"]), 10, "known")
        rows = [view.results[0].figures for view in views]
        errors = [abs((row.median or 0) / KNOWN_CYCLES - 1) for row in rows if row.status == "ok"]
        worst = max(errors, default=1)
        figure = f"within {worst:.2%} in {len(errors)} unmarked runs of {len(rows)}"
        return show(f"{KNOWN_CYCLES:,} cycles", figure, "within 0.5%", worst <= 0.005)


def repeats(names: Sequence[str], runs: Sequence[Sequence[Statistics]]) -> bool:
    print(
        f"{'row':14}{'median':>9}{'CV':>8}{'average':>9}{'CV':>8}{'plain CV':>10}{'error':>8}  unmarked  held"
    )
    worst, unmarked = np.zeros(2), 0
    for name, rows in zip(names, zip(*runs, strict=True), strict=True):
        kept = [row for row in rows if row.status == "ok"]
        values = np.array(
            [(row.median, row.mean, row.plain_mean, row.half_width) for row in kept], dtype=float
        )
        values = values if len(kept) > 1 else np.full((2, 4), np.nan)
        middle, cv = np.median(values, axis=0), values.std(axis=0, ddof=1) / values.mean(axis=0)
        held = sum((row.ci_low or 0) <= middle[0] <= (row.ci_high or 0) for row in kept)
        print(
            f"{name:14}{middle[0]:9,.0f}{cv[0]:8.2%}{middle[1]:9,.0f}{cv[1]:8.2%}{cv[2]:10.2%}{middle[3]:8.2%}"
            f"{len(kept):10}{held:6}"
        )
        worst, unmarked = np.maximum(worst, cv[:2]), unmarked + len(kept)
    total = len(names) * len(runs)
    met = show("medians", f"CV at most {worst[0]:.2%}", "within 0.2%", bool(worst[0] <= 0.002))
    met &= show("averages", f"CV at most {worst[1]:.2%}", "within 0.5%", bool(worst[1] <= 0.005))
    return show("unmarked rows", f"{unmarked} of {total}", "95%", unmarked >= 0.95 * total) and met


def right_or_marked(place: str, by_length: Sequence[Sequence[Statistics]], truths: Sequence[float]) -> bool:
    met = True
    for ms, truth, rows in zip(LONG_MS, truths, by_length, strict=True):
        kept = [row for row in rows if row.status == "ok"]
        errors = [(row.median or 0) / truth - 1 for row in kept]
        held = sum((row.ci_low or 0) <= truth <= (row.ci_high or 0) for row in kept)
        figure = f"{len(kept)} of {len(rows)} unmarked"
        if kept:
            figure += f", off by {min(errors):+.1%} to {max(errors):+.1%}, {held} inside their intervals"
        right = held == len(kept) and all(abs(error) <= 0.03 for error in errors)
        if ms < 300:
            met &= show(f"{ms} ms, {place}", figure, "half, all right", right and 2 * len(kept) >= len(rows))
        else:
            met &= show(f"{ms} ms, {place}", figure, "all right", right)
    return met


@contextmanager
def busy(cpu: int) -> Iterator[None]:
    with subprocess.Popen(["taskset", "-c", str(cpu), sys.executable, "-c", "while True: pass"]) as loop:
        try:
            yield
        finally:
            loop.kill()


PARTS: dict[str, Callable[[Bench], bool]] = {
    name: getattr(Bench, name.replace("-", "_"))
    for name in ("spread", "warm", "long", "layout", "verdicts", "known", "replay-spread", "replay-long")
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part; repeats")
    parser.add_argument("--share", type=float, default=1, help="make this share of the runs")
    parser.add_argument("--keep", type=Path, help="write every run file in this folder")
    arguments = parser.parse_args()
    bench, met = Bench(arguments.share, arguments.keep), True
    for name in arguments.only or PARTS:
        start = time.monotonic()
        met &= PARTS[name](bench)
        print(f"  ({name} took {time.monotonic() - start:.0f} s)", flush=True)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()

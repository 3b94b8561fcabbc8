"""How well figures repeat, and whether intervals and verdicts are honest. For an idle x86-64 machine."""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from kembench_harness import pipeline
from kembench_harness.job import Job
from kembench_results.analysis import Result
from kembench_results.format import runfile
from kembench_results.tables.view import RunView, Setting
from kembench_runners import jobs
from kembench_runners.comparison import compare

WORKLOADS = Path(__file__).resolve().parent / "workloads"
KNOWN_CYCLES = 50_000
# A row under load is wrong if it is unmarked and further than this from the idle figure.
RIGHT = 0.01


class Bench:
    def __init__(self, share: float, keep: Path | None) -> None:
        self.share, self.keep = share, keep
        self.idle: list[RunView] = []

    def measure(self, job: Job, count: int, name: str) -> Iterator[RunView]:
        for index in range(max(round(count * self.share), 2)):
            file = runfile.pack(pipeline.measure(job))
            if self.keep:
                file.write(self.keep / f"{name}-{index:03}.json.gz")
            yield RunView.of(file)

    def idle_runs(self) -> list[RunView]:
        self.idle = self.idle or list(self.measure(jobs.make_job(["ml-kem-768"]), 20, "idle"))
        return self.idle

    def long_run(self) -> dict[str, float]:
        return {
            name: float(np.median(unmarked(rows) or [np.nan]))
            for name, rows in by_row(self.idle_runs()).items()
        }

    def spread(self) -> None:
        rows = by_row(self.idle_runs())
        print(f"{'row':14}{'median':>9}{'CV':>8}{'plain CV':>10}{'mean/median':>13}  unmarked")
        for name, results in rows.items():
            kept, plain = unmarked(results), [np.median(result.row.samples) for result in results]
            skew = np.median(
                [(result.figures.mean or 0) / (result.figures.median or 1) for result in results]
            )
            print(
                f"{name:14}{np.median(kept):9,.0f}{cv(kept):8.2%}{cv(plain):10.2%}{skew:13.3f}"
                f"  {len(kept)} of {len(results)}"
            )

    def load(self) -> None:
        truth = self.long_run()
        cpus = sorted(os.sched_getaffinity(0))
        for place, cpu in (("other", cpus[0]), ("same", cpus[-1])):
            with busy(cpu):
                rows = by_row(list(self.measure(jobs.make_job(["ml-kem-768"]), 5, f"busy-{place}")))
            errors = [abs(median / truth[name] - 1) for name in rows for median in unmarked(rows[name])]
            wrong, marked = sum(error > RIGHT for error in errors), sum(map(len, rows.values())) - len(errors)
            print(
                f"busy loop on the {place} core: {len(errors) - wrong} right, {marked} marked, {wrong} wrong;"
                f" the worst unmarked row is off by {max(errors, default=0):.2%}"
            )

    def coverage(self) -> None:
        truth, covered = self.long_run(), []
        for view in self.idle_runs():
            for head in (result for result in view.results if result.build.backend == "avx2"):
                operation = head.row.operation
                base = view.find("ml-kem-768", Setting.of(head.build)._replace(backend="ref"), operation)
                ratio = base and view.ratio([head], [base])
                if ratio and ratio.low and ratio.high:
                    covered.append(
                        ratio.low <= truth[f"avx2 {operation}"] / truth[f"ref {operation}"] <= ratio.high
                    )
        print(f"intervals of avx2 over ref that cover the long-run ratio: {sum(covered)} of {len(covered)}")

    def verdicts(self, plan: compare.Comparison, count: int, name: str) -> list[list[compare.Judged]]:
        return [
            compare.judge(view, plan, trust_identity=False) for view in self.measure(plan.job, count, name)
        ]

    def copy(self) -> None:
        plan = compare.of_selectors(jobs.make_job(), "ml-kem-768/avx2", "ml-kem-768/avx2")
        found = self.verdicts(plan, 200, "copy")
        different = sum(any(line.verdict in ("faster", "slower") for line in lines) for lines in found)
        print(f"comparisons with a copy in which any row was called different: {different} of {len(found)}")
        print("  rows:", dict(Counter(line.verdict for lines in found for line in lines)))

    def planted(self) -> None:
        delay = round(self.long_run()["avx2 encaps"] / 100)
        flags = ["-O3", f"-O3 -DDELAY_CYCLES={delay}"]
        job = jobs.make_job(operations=["encaps"], cflags=flags, paths=[WORKLOADS / "delayed"])
        lines = [lines[0] for lines in self.verdicts(compare.of_toolchains(job, ["delayed"]), 100, "planted")]
        size = np.median([line.ratio.value for line in lines if line.ratio]) - 1
        print(
            f"{delay} planted cycles, measured as {size:+.2%}:", dict(Counter(line.verdict for line in lines))
        )

    def known(self) -> None:
        views = self.measure(jobs.make_job(paths=[WORKLOADS / "known-cost"]), 10, "known")
        medians = unmarked([view.results[0] for view in views])
        worst = max(abs(median / KNOWN_CYCLES - 1) for median in medians)
        print(
            f"{KNOWN_CYCLES:,} cycles measured as {min(medians):,.0f} to {max(medians):,.0f}:"
            f" within {worst:.2%}"
        )


def by_row(views: list[RunView]) -> dict[str, list[Result]]:
    rows = defaultdict(list)
    for result in (result for view in views for result in view.results):
        rows[f"{result.build.backend} {result.row.operation}"].append(result)
    return rows


def unmarked(results: list[Result]) -> list[float]:
    return [result.figures.median or 0 for result in results if result.figures.status == "ok"]


def cv(values: list[float]) -> float:
    return float(np.std(values, ddof=1) / np.mean(values))


@contextmanager
def busy(cpu: int) -> Iterator[None]:
    with subprocess.Popen(["taskset", "-c", str(cpu), sys.executable, "-c", "while True: pass"]) as loop:
        try:
            yield
        finally:
            loop.kill()


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part
    for part in (Bench.spread, Bench.coverage, Bench.load, Bench.known, Bench.planted, Bench.copy)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part; repeats")
    parser.add_argument("--share", type=float, default=1, help="make this share of the runs")
    parser.add_argument("--keep", type=Path, help="write every run file in this folder")
    arguments = parser.parse_args()
    bench = Bench(arguments.share, arguments.keep)
    for name in arguments.only or PARTS:
        start = time.monotonic()
        PARTS[name](bench)
        print(f"  ({name} took {time.monotonic() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()

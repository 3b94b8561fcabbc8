"""How long the default checks take for each build of ML-KEM, the first time and once they are remembered."""

import os
import sys
import tempfile
import time

from common import show
from kembench_harness import pipeline
from kembench_harness.check import stage
from kembench_harness.job import Job, Selection


def main() -> int:
    job = Job(selections=(Selection(selectors=("ml-kem-512", "ml-kem-768", "ml-kem-1024")),))
    with tempfile.TemporaryDirectory(prefix="kembench-") as os.environ["KEMBENCH_CACHE"]:
        built = [subject for subject in pipeline.build(job) if not subject.failure]
        # On one core, so that the builds' times add up.
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        seconds = []
        for _ in range(2):
            started = time.monotonic()
            if refused := [s for s in stage.check(job, built, pipeline.SILENT) if s.failure]:
                sys.exit(f"{refused[0].name}: {refused[0].reason}")
            seconds.append((time.monotonic() - started) / len(built))
    print(f"Remembered: {seconds[1]:.2f} s a build")
    return int(
        not show(
            f"First time, {len(built)} builds", f"{seconds[0]:.2f} s a build", "at most 1 s", seconds[0] <= 1
        )
    )


if __name__ == "__main__":
    sys.exit(main())

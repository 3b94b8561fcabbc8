"""How long the default checks take for each build of ML-KEM, the first time and once they are cached."""

import os
import sys
import tempfile
import time

from common import show
from kembench_harness import pipeline
from kembench_harness.check import stage
from kembench_harness.job import Job, Selection

LIMIT_SECONDS = 1.5


def main() -> int:
    job = Job(
        selections=(Selection(selectors=("x25519-kem/ref", "ml-kem-512", "ml-kem-768", "ml-kem-1024")),)
    )
    with tempfile.TemporaryDirectory(prefix="kembench-") as os.environ["KEMBENCH_CACHE"]:
        other, *built = [subject for subject in pipeline.build(job) if not subject.failure]
        # The first check in a cache also compiles the tools that all checks share.
        stage.check(job, [other], pipeline.SILENT)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        slowest = 0.0
        # A variant's anchor comes first, so each build pays only for itself.
        for subject in built:
            seconds = []
            for _ in range(2):
                started = time.monotonic()
                [checked] = stage.check(job, [subject], pipeline.SILENT)
                seconds.append(time.monotonic() - started)
            if checked.failure:
                sys.exit(f"{checked.name}: {checked.reason}")
            print(f"{subject.name:20}{seconds[0]:.2f} s, then {seconds[1]:.2f} s from the cache")
            slowest = max(slowest, seconds[0])
    met = slowest <= LIMIT_SECONDS
    return int(not show("Slowest, on one core", f"{slowest:.2f} s", f"at most {LIMIT_SECONDS} s", met))


if __name__ == "__main__":
    sys.exit(main())

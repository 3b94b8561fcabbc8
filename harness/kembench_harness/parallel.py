"""Untimed work on many subjects, on all cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from kembench_harness.build.subject import Built
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault, Worker

S = TypeVar("S", bound=Built)
Tracked = Callable[[Worker], Worker]


def in_workers(
    stage: str, subjects: Sequence[S], work: Callable[[S, Worker], S], progress: Progress
) -> list[S]:
    """Runs `work` on each subject that has not failed, with a worker of its own. A fault fails it."""

    def in_worker(subject: S, tracked: Tracked) -> S:
        with tracked(subject.start()) as worker:
            return work(subject, worker)

    return in_threads(stage, subjects, in_worker, progress)


def in_threads(
    stage: str,
    subjects: Sequence[S],
    work: Callable[[S, Tracked], S],
    progress: Progress,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[S]:
    """Runs work that starts its own workers. It passes each to `tracked`, so that Ctrl-C can end it."""
    live: list[Worker] = []

    def tracked(worker: Worker) -> Worker:
        live.append(worker)
        return worker

    def attempt(subject: S) -> S:
        try:
            return work(subject, tracked)
        except Fault as fault:
            return subject.refused("failed", str(fault), fault.log)

    ready = [subject for subject in subjects if not subject.failure]
    if ready:
        progress.stage(stage, len(ready))
    results: dict[S, S] = {}
    # One more than the cores, since each thread spends some time waiting for the interpreter.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 1) as threads:
        try:
            # Families list their largest sets last, and the cores finish together if those start first.
            futures = {threads.submit(attempt, subject): subject for subject in reversed(ready)}
            meanwhile()
            for future in as_completed(futures):
                results[futures[future]] = future.result()
                progress.reach(len(results))
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in live:
                worker.kill()
            raise
    return [results.get(subject, subject) for subject in subjects]

"""Runs one job in each of the places that `--on` names, all at once."""

import re
import threading
from collections.abc import Callable, Sequence
from concurrent import futures
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from kembench_harness.job import Job
from kembench_harness.pipeline import Outcomes
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError
from kembench_runners import journal, places
from kembench_runners.execute import Delivery, Executed, carry_out
from kembench_runners.journal import Ticket
from kembench_runners.places.child import Child
from kembench_runners.protocol.attempt import Attempt

Done = TypeVar("Done")
# Gives the progress of the place of that name. The only place has no name.
Reporter = Callable[[str], Progress]


def check(job: Job, reporter: Reporter, on: Sequence[str]) -> dict[str, Outcomes | KembenchError]:
    return _in_each(on, reporter, lambda _on, _name, place, attempt: place.check(job, attempt))


def execute(
    job: Job,
    reporter: Reporter,
    on: Sequence[str],
    delivery: Delivery,
    resume: bool = False,
) -> list[Executed]:
    """With several places, each run's label and file carry its place's name.

    The errors of places that gave no run are added to the last run's problems.
    """

    def measure(where: str, name: str, place: places.Place, attempt: Attempt) -> Executed:
        own = job.model_copy(update={"label": f"{job.label} {name}".strip()}) if name else job
        ticket = Ticket(job=own, on=where)
        if resume:
            begun, attempt.earlier = journal.like(own, where)
            ticket = begun.model_copy(update={"job": own})
        out = _named(delivery.out, name) if delivery.out and name else delivery.out
        return carry_out(ticket, place, attempt, replace(delivery, out=out))

    ended = _in_each(on, reporter, measure)
    errors = [f"{name}: {each}" for name, each in ended.items() if isinstance(each, KembenchError)]
    runs = [each for each in ended.values() if isinstance(each, Executed)]
    if not runs:
        raise KembenchError("\n".join(errors))
    return [*runs[:-1], replace(runs[-1], problems=(*runs[-1].problems, *errors))]


def _named(path: Path, name: str) -> Path:
    stem, dot, suffixes = path.name.partition(".")
    return path.parent / f"{stem}-{'-'.join(re.findall(r'[A-Za-z0-9_.]+', name))}{dot}{suffixes}"


def _in_each(
    on: Sequence[str], reporter: Reporter, work: Callable[[str, str, places.Place, Attempt], Done]
) -> dict[str, Done | KembenchError]:
    """By the places' names. One that fails leaves the others alone; if it is the only one, that is raised."""
    chosen = [places.place(where) for where in on]
    if len(on) == 1:
        return {"": work(on[0], "", chosen[0], Attempt(reporter("")))}
    interrupted, cancelled = threading.Event(), threading.Event()
    with futures.ThreadPoolExecutor(len(on)) as threads:
        pending = {}
        for where, name, place in zip(on, places.names(on), chosen, strict=True):
            attempt = Attempt(reporter(name), cancelled, interrupted)
            # Only the main thread hears Ctrl-C, and this process must not be pinned to one core.
            pending[name] = threads.submit(
                work, where, name, Child() if where == places.LOCAL else place, attempt
            )
        for event in (interrupted, cancelled):
            try:
                futures.wait(pending.values())
            except KeyboardInterrupt:
                event.set()
    ended: dict[str, Done | KembenchError] = {}
    for name, future in pending.items():
        try:
            ended[name] = future.result()
        except KembenchError as error:
            ended[name] = error
        except KeyboardInterrupt:
            ended[name] = KembenchError("interrupted before anything was measured")
    if interrupted.is_set() and all(isinstance(each, KembenchError) for each in ended.values()):
        raise KeyboardInterrupt
    return ended

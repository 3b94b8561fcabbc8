"""Puts a worker together, and finds wrong settings before it registers."""

import re
import threading
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

from kembench_harness.host import machine
from kembench_harness.job import Job
from kembench_harness.progress import Progress
from kembench_results.atomic import drafted
from kembench_results.errors import KembenchError, UsageError
from kembench_results.fleet.records import NAME_PATTERN
from kembench_results.format.model import Run
from kembench_results.settings import Settings
from kembench_results.store import Database
from kembench_runners import execute
from kembench_runners.client import check_target, submit
from kembench_runners.container.engine import ContainerSettings, engine_cpus
from kembench_runners.fleet.queue import require_postgresql
from kembench_runners.fleet.worker import FleetWorker, Registration


def make_worker(
    name: str, server: str, *, cpu: int | None, in_place: bool, log: Callable[[str], None]
) -> FleetWorker:
    if not re.fullmatch(NAME_PATTERN, name):
        raise UsageError("a machine's name is 1 to 40 letters, digits and . _ -, starting with no sign")
    database = Database()
    require_postgresql(database)
    check_target(server)
    cpu = machine.choose_cpu(cpu)
    in_place |= ContainerSettings.read().in_runner
    if not in_place:
        try:
            engine_cpus()
        except KembenchError as error:
            raise KembenchError(f"{error}; --in-place measures without containers") from None
    folder = Settings().data_dir / "fleet" / name
    with drafted(folder / "started") as draft:  # Fails now if no run could be kept there.
        draft.touch()

    def measure(job: Job, progress: Progress, cancelled: threading.Event) -> Run:
        job = job.model_copy(update={"cpu": cpu, "label": name})
        return execute.measure(job, progress, execute.CHILD if in_place else execute.DOCKER, cancelled)

    # All features, not only those that name a machine: a job may ask for any that a manifest can.
    described = machine.describe(cpu).model_copy(update={"features": tuple(sorted(machine.features()))})
    identity = Registration(name, described, "in-place" if in_place else "container", version("kembench"))
    return FleetWorker(identity, database, folder, measure, partial(submit, url=server, patience=0), log)

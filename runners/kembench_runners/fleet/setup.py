"""Puts a worker together, and finds wrong settings before it registers."""

import re
import threading
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

from kembench_harness.host import machine
from kembench_harness.job import Job
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError, UsageError
from kembench_results.fleet.records import NAME_PATTERN
from kembench_results.format.model import Run
from kembench_results.settings import Settings
from kembench_results.store import Database
from kembench_runners.client import check_target, submit
from kembench_runners.container import confined
from kembench_runners.container.engine import ContainerSettings, engine_cpus
from kembench_runners.fleet.queue import require_postgresql
from kembench_runners.fleet.worker import Identity, Worker


def make_worker(
    name: str, server: str, *, cpu: int | None, in_place: bool, log: Callable[[str], None]
) -> Worker:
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
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "probe").touch()
        (folder / "probe").unlink(missing_ok=True)
    except OSError as error:
        raise KembenchError(f"cannot write in {folder}: {error.strerror}; set KEMBENCH_HOME") from None

    def measure(job: Job, progress: Progress, cancelled: threading.Event) -> Run:
        job = job.model_copy(update={"cpu": cpu, "label": name})
        return (confined.measure_in_place if in_place else confined.measure)(job, progress, cancelled)

    # All features, not only those that name a machine: a job may ask for any that a manifest can.
    described = machine.describe(cpu).model_copy(update={"features": tuple(sorted(machine.features()))})
    identity = Identity(name, described, "in-place" if in_place else "container", version("kembench"))
    return Worker(identity, database, folder, measure, partial(submit, url=server, patience=0), log)

"""Puts a worker together, and finds wrong settings before it registers."""

import re
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

from kembench_harness.host import machine, system
from kembench_harness.job import Job
from kembench_results.atomic import drafted
from kembench_results.errors import KembenchError, UsageError
from kembench_results.fleet.records import NAME_PATTERN
from kembench_results.format.model import Run
from kembench_results.settings import Settings
from kembench_results.store import Database
from kembench_runners import places
from kembench_runners.client import check_target, submit
from kembench_runners.fleet.queue import require_postgresql
from kembench_runners.fleet.worker import FleetWorker, Registration
from kembench_runners.places.container.engine import ContainerSettings, Engine
from kembench_runners.places.container.image import tag_for
from kembench_runners.places.local import Child
from kembench_runners.protocol import own_code
from kembench_runners.protocol.attempt import Attempt


def make_worker(
    name: str, server: str, *, cpu: int | None, in_place: bool, log: Callable[[str], None]
) -> FleetWorker:
    if not re.fullmatch(NAME_PATTERN, name):
        raise UsageError("a machine's name is 1 to 40 letters, digits and . _ -, starting with no sign")
    database = Database()
    require_postgresql(database)
    check_target(server)
    system.require_linux()
    cpu, settings = machine.choose_cpu(cpu), ContainerSettings.read()
    in_place |= settings.in_runner
    if not in_place:
        try:
            Engine.find()
        except KembenchError as error:
            raise KembenchError(f"{error}; --in-place measures without containers") from None
    folder = Settings().data_dir / "fleet" / name
    with drafted(folder / "started") as draft:  # Fails now if no run could be kept there.
        draft.touch()

    place = Child(settings.container_seconds) if in_place else places.place("docker")
    # Inside a container nothing tells the image's id, so it goes by the name that its files give it.
    image = tag_for(dict(own_code.files()), None) if settings.in_runner else ""

    def measure(job: Job, attempt: Attempt) -> Run:
        run = place.measure(job.model_copy(update={"cpu": cpu, "label": name}), attempt)
        environment = run.environment.model_copy(update={"image": run.environment.image or image})
        return run.model_copy(update={"environment": environment})

    # All features, not only those that name a machine: a job may ask for any that a manifest can.
    described = machine.describe(cpu).model_copy(update={"features": tuple(sorted(machine.features()))})
    identity = Registration(name, described, "in-place" if in_place else "container", version("kembench"))
    return FleetWorker(identity, database, folder, measure, partial(submit, url=server, patience=0), log)

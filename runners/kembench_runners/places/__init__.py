"""Where a job can run, by the names that `--on` takes."""

from collections.abc import Sequence
from typing import Protocol

from kembench_harness import pipeline
from kembench_harness.host import system
from kembench_harness.job import Job
from kembench_results.format.model import Run
from kembench_runners.places.local import ThisProcess
from kembench_runners.places.ssh.address import Address
from kembench_runners.protocol.attempt import Attempt
from kembench_runners.protocol.wire import Action

LOCAL = "local"
ENGINES = ("docker", "podman")


class Place(Protocol):
    def measure(self, job: Job, attempt: Attempt) -> Run: ...

    def check(self, job: Job, attempt: Attempt, action: Action = "check") -> pipeline.Outcomes: ...


def is_remote(on: str) -> bool:
    return on not in (LOCAL, *ENGINES)


def place(on: str) -> Place:
    if on == LOCAL:
        system.require_linux()
        return ThisProcess()
    if on in ENGINES:
        from kembench_runners.places.container.place import InContainer

        return InContainer(on)
    from kembench_runners.places.ssh.client import Remote

    return Remote(Address.parse(on))


def names(places: Sequence[str]) -> list[str]:
    """Returns short names that tell the places apart, for labels and messages."""
    short = [Address.parse(on).name if is_remote(on) else on for on in places]
    return [
        f"{name} ({short[: at + 1].count(name)})" if short.count(name) > 1 else name
        for at, name in enumerate(short)
    ]

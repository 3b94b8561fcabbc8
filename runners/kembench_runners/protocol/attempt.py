"""One try at a job, as its caller sees it, whichever place it runs in."""

import os
import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import get_args

from kembench_harness.job import Job
from kembench_harness.progress import Progress
from kembench_results.format.model import Run
from kembench_runners.protocol.wire import Action, Assignment, Frame, Tag, Variable


def new_key() -> str:
    return uuid.uuid4().hex[:12]


@dataclass
class Attempt:
    progress: Progress = field(default_factory=Progress)
    # Stops a job in another process at once, with no result.
    cancelled: threading.Event = field(default_factory=threading.Event)
    # Stops it as Ctrl-C does: what was finished comes back.
    interrupted: threading.Event = field(default_factory=threading.Event)
    # The run to continue, and where the run so far goes after each launch, as JSON.
    earlier: Run | None = None
    keep: Callable[[bytes], None] | None = None
    # The job's folders, if they were packed elsewhere. The job then names them as a container sees them.
    sources: Sequence[bytes] | None = None
    # The name under which another machine keeps the job.
    key: str = field(default_factory=new_key)
    # What the place found: why the run ended early, and whether another machine still holds the job.
    stopped: str = ""
    away: bool = False

    def frames(self, action: Action, job: Job, *, contained: bool, hand_back: bool = False) -> list[Frame]:
        """Returns the frames that tell `entry` to start."""
        assignment = Assignment(
            action=action,
            job=job,
            hand_back=hand_back,
            contained=contained,
            keep=self.keep is not None,
            variables={name: os.environ[name] for name in get_args(Variable) if name in os.environ},
        )
        frames = [(Tag.ASSIGNMENT, assignment.model_dump_json().encode())]
        if self.earlier and action == "measure":
            frames.insert(0, (Tag.EARLIER, self.earlier.model_dump_json().encode()))
        return frames

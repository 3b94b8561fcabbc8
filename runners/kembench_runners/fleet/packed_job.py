"""A user's own job with its folders, packed by the sender. Only a container ever unpacks them."""

import base64
from collections.abc import Callable
from typing import Annotated, Self

from pydantic import Base64Bytes, Field, model_validator

from kembench_harness.job import Job
from kembench_results.errors import UsageError
from kembench_results.format.model import Record
from kembench_runners.places.container import place

# It lies in the queue, and must pass the service's limit on a request's body.
MAX_BYTES = 1 << 20


class PackedJob(Record):
    job: Job = Field(description="Its folders are named as a container sees them")
    archives: Annotated[tuple[Base64Bytes, ...], Field(max_length=8, description="Compressed tar files")]

    @model_validator(mode="after")
    def _limited(self) -> Self:
        if sum(map(len, self.archives)) > MAX_BYTES:
            raise ValueError(f"the archives are larger than {MAX_BYTES >> 20} MiB")
        if self.job.peer:
            raise ValueError("a fleet job may not name a peer")
        return self

    @classmethod
    def of(cls, job: Job, say: Callable[[str], None]) -> "PackedJob":
        seen, archives = place.packed(job, say, compile_here=True)
        if (size := sum(map(len, archives))) > MAX_BYTES:
            raise UsageError(
                f"the job's files take {size / (1 << 20):.1f} MiB when compressed, and the fleet's limit is "
                f"{MAX_BYTES >> 20} MiB; name a smaller folder, or use --on ssh://HOST"
            )
        return cls(job=seen, archives=tuple(map(base64.b64encode, archives)))

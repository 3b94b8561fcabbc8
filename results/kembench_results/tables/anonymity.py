"""A run without what could name its author, for double-blind review."""

import re

from kembench_results import redaction
from kembench_results.format import runfile
from kembench_results.format.model import Upstream
from kembench_results.format.runfile import RunFile


def anonymous(file: RunFile) -> RunFile:
    """Returns the run without label, repositories, image, revisions' names, folders and time of day."""
    run = redaction.publishable(file.run)
    named = dict.fromkeys(build.revision for build in run.builds if build.revision)
    revisions = {"": ""} | {name: f"revision {number}" for number, name in enumerate(named, 1)}
    builds = tuple(
        build.model_copy(
            update={
                "revision": revisions[build.revision],
                "log": "",
                "commit": None,
                "upstream": build.upstream
                and Upstream(name=build.upstream.name, version=build.upstream.version),
            }
        )
        for build in run.builds
    )
    # A kernel's own name can hold that of its host or its builder.
    system = re.sub(r"(Linux [0-9.]+)\S*", r"\1", run.environment.system)
    changed = {
        "created": run.created.replace(hour=0, minute=0, second=0, microsecond=0),
        "machine": run.machine.model_copy(update={"label": ""}),
        "environment": run.environment.model_copy(update={"commit": "", "image": "", "system": system}),
        "resumes": "",
        "builds": builds,
    }
    return runfile.pack(run.model_copy(update=changed))

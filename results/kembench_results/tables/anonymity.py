"""A run without what could name its author, for double-blind review."""

import re
from typing import Any

from kembench_results.format import runfile
from kembench_results.format.runfile import RunFile

_FOLDERS = re.compile(r"(?:(?<![\w./-])|(?<=-[IL]))/(?:[^\s/]+/)+")


def _without_folders(value: Any) -> Any:
    """Cuts each absolute path down to its last part, since a home folder has its owner's name."""
    if isinstance(value, str):
        return _FOLDERS.sub(".../", value)
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    return [_without_folders(item) for item in value] if isinstance(value, tuple | list) else value


def anonymous(file: RunFile) -> RunFile:
    """Returns the run without label, commit, image, revisions' names, folders and time of day."""
    run = file.run
    named = dict.fromkeys(build.revision for build in run.builds if build.revision)
    revisions = {"": ""} | {name: f"revision {number}" for number, name in enumerate(named, 1)}
    builds = tuple(
        build.model_validate(
            _without_folders(build.model_dump()) | {"revision": revisions[build.revision], "log": ""}
        )
        for build in run.builds
    )
    rows = tuple(
        row.model_copy(update={"reason": _without_folders(row.reason), "note": _without_folders(row.note)})
        for row in run.rows
    )
    # A kernel's own name can hold that of its host or its builder.
    system = re.sub(r"(Linux [0-9.]+)\S*", r"\1", run.environment.system)
    changed = {
        "created": run.created.replace(hour=0, minute=0, second=0, microsecond=0),
        "machine": run.machine.model_copy(update={"label": ""}),
        "environment": run.environment.model_copy(update={"commit": "", "image": "", "system": system}),
        "resumes": "",
        "builds": builds,
        "rows": rows,
    }
    return runfile.pack(run.model_copy(update=changed))

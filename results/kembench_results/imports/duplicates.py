"""Finds a log that an earlier release imported: a run's id changes with the fields that a release writes."""

from kembench_results.format import runfile
from kembench_results.format.model import Run
from kembench_results.format.runfile import RunFile
from kembench_results.store import RunInfo, Store


def stored_as(store: Store, file: RunFile) -> RunInfo | None:
    """Returns the stored import, retracted or not, that has the same date, machine and figures."""
    run = file.run
    if run.origin != "imported":
        return None
    alike = store.runs(
        origin="imported", machine=run.machine_key, until=run.created, retracted=True, limit=None
    )
    for info in alike:
        if (info.created, info.label, info.sender) == (run.created, run.machine.label, None):
            data = store.file(info.id, retracted=True)
            # An earlier release may have kept rows that are left out now.
            if _figures(run) <= _figures(runfile.parse(data, room=runfile.STORED_ROOM).run):
                return info
    return None


def _figures(run: Run) -> set[tuple[object, ...]]:
    found: set[tuple[object, ...]] = set()
    for row in run.rows:
        build, reported = run.builds[row.build], row.reported
        figure = (reported.median or reported.mean) if reported else row.samples.tobytes()
        found.add((build.variant, build.backend, build.toolchain.flags, row.operation, figure))
    return found

"""Checks an upload and stores it. This runs in a child, under limits."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from kembench_results import suites
from kembench_results.errors import KembenchError
from kembench_results.format import runfile
from kembench_results.format.runfile import BadRunFile
from kembench_results.store import Store
from kembench_results.textfile import TooDeep

CLOCK_SKEW = timedelta(hours=1)


def admit(store: Store, path: Path, sender: str) -> tuple[str, bool]:
    """Stores the run file at `path`. Returns its id, and whether it is new."""
    file = runfile.read(path, "run file")
    if file.run.created > datetime.now(UTC) + CLOCK_SKEW:
        date = f"{file.run.created.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        raise BadRunFile(f"run file: it is dated {date}, in the future; set that machine's clock")
    try:
        # Pages read the suite later, with more room.
        suites.of_run(file.run)
    except TooDeep as error:
        raise BadRunFile(f"run file: {error}") from None
    except KembenchError:
        pass  # A suite of a newer kembench costs only its own tables.
    return file.id, store.add(file, sender)

"""What an upload must pass before it is stored. This runs in the confined child."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from kembench_results import suites
from kembench_results.errors import KembenchError
from kembench_results.format import runfile
from kembench_results.format.runfile import BadRunFile
from kembench_results.store import derived
from kembench_results.store.runs import Prepared
from kembench_results.textfile import TooDeep

CLOCK_SKEW = timedelta(hours=1)


def admit(path: Path) -> Prepared:
    """The bytes to store are left at `path`: returned from the child, they would be copied several times."""
    file = runfile.read(path, "run file")
    if file.run.created > datetime.now(UTC) + CLOCK_SKEW:
        date = f"{file.run.created.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        raise BadRunFile(f"run file: it is dated {date}, in the future; set that machine's clock")
    try:
        # Pages read the suite later, and without the child's limits.
        suites.of_run(file.run)
    except TooDeep as error:
        raise BadRunFile(f"run file: {error}") from None
    except KembenchError:
        pass  # A suite of a newer kembench costs only its own tables.
    path.write_bytes(file.data)
    return Prepared(file.id, b"", derived.derive(file.run))

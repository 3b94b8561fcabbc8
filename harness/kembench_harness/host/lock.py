"""The lock that keeps two runs on one machine apart. Its file says who holds it."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from kembench_harness.host import cores
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError

# One path for all users, whatever their TMPDIR.
LOCK = "/tmp/kembench.lock"
# Anyone can write the file, so only numbers are read from it: the user, the process, the time and the CPU.
HOLDER = re.compile(rb"(\d{1,10}) (\d{1,10}) (\d{1,10}) (\d{1,5})?\n")


@contextmanager
def exclusive(
    progress: Progress, cpu: int | None = None, meanwhile: Callable[[list[int]], object] | None = None
) -> Iterator[None]:
    """Waits for any other run on this machine. KEMBENCH_LOCK names another lock file.

    `cpu` is where this run will measure. Before a wait, `meanwhile` gets the CPUs on which work cannot
    disturb the holder, if there are any.
    """
    path = os.environ.get("KEMBENCH_LOCK") or LOCK
    with _explained(path):
        file = _open(path)
    try:
        if not _take(file, path, wait=False):
            holder = HOLDER.fullmatch(os.pread(file, 64, 0))
            progress.say(f"Waiting for another run on this machine to finish{_described(holder)}")
            if meanwhile and holder and holder[4] and (spare := cores.apart_from(int(holder[4]))):
                meanwhile(spare)
            _take(file, path, wait=True)
        with suppress(OSError):
            os.ftruncate(file, 0)
            os.write(
                file,
                f"{os.getuid()} {os.getpid()} {int(time.time())} {'' if cpu is None else cpu}\n".encode(),
            )
        try:
            yield
        finally:
            with suppress(OSError):
                os.ftruncate(file, 0)
    finally:
        os.close(file)


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KembenchError(f"cannot open the lock {path}: {error.strerror}; set KEMBENCH_LOCK") from None


def _open(path: str) -> int:
    """Opens the lock, or creates it for all users. In /tmp, O_CREAT fails on another user's file."""
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)  # noqa: PTH103, PTH120
    try:
        file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return os.open(path, os.O_NOFOLLOW | (os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY))
    os.fchmod(file, 0o666)
    return file


def _take(file: int, path: str, wait: bool) -> bool:
    import fcntl

    with _explained(path):
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
    return True


def _described(holder: re.Match[bytes] | None) -> str:
    import pwd

    if not holder:
        return ""
    uid, pid, since = map(int, holder.groups()[:3])
    user = f"user {uid}"
    with suppress(KeyError, OverflowError):
        user = pwd.getpwuid(uid).pw_name
    clock = time.strftime(
        "%H:%M:%S" if time.time() - since < 12 * 3600 else "%Y-%m-%d %H:%M", time.localtime(since)
    )
    return f": process {pid} of {user}, since {clock}"

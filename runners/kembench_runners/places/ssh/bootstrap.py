"""The first program on another machine. It travels as text, and needs nothing but Python.

It says what the machine is and has, unpacks the parts that it is sent, and becomes the `agent`.
Its frames are those of `wire`, which it cannot import yet.
"""

import io
import json
import os
import platform
import shutil
import struct
import sys
import sysconfig
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path

HEADER = struct.Struct("<cQ")
UNUSED_SECONDS = 30 * 86400


def send(tag: bytes, text: str) -> None:
    payload = text.encode(errors="replace")
    sys.stdout.buffer.write(HEADER.pack(tag, len(payload)) + payload)
    sys.stdout.flush()


def receive(count: int) -> bytes:
    """Reads exactly so many bytes, since what follows is the agent's."""
    data = bytearray()
    while len(data) < count:
        data += (chunk := os.read(0, min(count - len(data), 1 << 20)))
        if not chunk:
            sys.exit(1)
    return bytes(data)


def unpack(data: bytes, folder: Path) -> None:
    """Unpacks a part, whole or not at all. Another connection may get there first."""
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            archive.extraction_filter = lambda member, _: member  # The archive is the user's own.
            archive.extractall(Path(scratch, "part"))
        with suppress(OSError):
            Path(scratch, "part").rename(folder)


def prepare(cache: Path, key: str) -> None:
    parts = cache / "remote" / "parts"
    (cache / "remote").mkdir(mode=0o700, parents=True, exist_ok=True)
    parts.mkdir(exist_ok=True)
    if os.statvfs(parts).f_flag & os.ST_NOEXEC:
        raise OSError(0, "its file system does not let programs run (noexec)")
    started = cache / "remote" / "jobs" / key / "started"
    greeting = {
        "cache": str(cache),
        "python": sys.version_info[:2],
        "abi": "cp" + sysconfig.get_config_var("SOABI").split("-")[1],
        "architecture": platform.machine(),
        "glibc": platform.libc_ver()[1] if platform.libc_ver()[0] == "glibc" else "",
        "parts": [each.name for each in parts.iterdir()],
        "job_commit": json.loads(started.read_text())["commit"] if started.exists() else None,
    }
    send(b"G", json.dumps(greeting))
    while True:
        tag, length = HEADER.unpack(receive(HEADER.size))
        if tag != b"T":
            break
        name, _, archive = receive(length).partition(b"\n")
        unpack(archive, parts / name.decode())
    setup = json.loads(receive(length))
    for name in setup["parts"]:
        os.utime(parts / name)
    for part in parts.iterdir():
        with suppress(OSError):
            if part.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(part.rename(part.with_name(f".{part.name}")))
    os.environ.update(
        KEMBENCH_CACHE=str(cache),
        PYTHONPATH=":".join(str(parts / folder) for folder in setup["modules"]),
        PATH=f"{parts / setup['programs']}:{os.environ.get('PATH', os.defpath)}",
        OPENBLAS_NUM_THREADS="1",
    )
    os.chdir(cache)


def main(chosen: str, key: str) -> None:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "kembench")
    cache = Path(chosen or os.environ.get("KEMBENCH_CACHE") or usual).expanduser().absolute()
    try:
        if ":" in str(cache):
            raise OSError(0, "Python cannot import from a folder with a colon in its name")
        prepare(cache, key)
    except OSError as error:
        send(b"F", f"cannot work in {cache}: {error.strerror}; choose another folder with ?cache=FOLDER")
        return
    os.execv(sys.executable, [sys.executable, "-s", "-P", "-m", "kembench_runners.places.ssh.agent"])


if __name__ == "__main__":
    main(*sys.argv[1:])

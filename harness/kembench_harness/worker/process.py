"""The scheduler's end of a worker process."""

import fcntl
import os
import re
import select
import shutil
import signal
import struct
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from kembench_harness import confinement
from kembench_harness.worker import crashes
from kembench_harness.worker.binary import Binary
from kembench_harness.worker.randomness import Source
from kembench_results.errors import KembenchError
from kembench_results.format.model import MAX_LOG, as_log

MAX_FIELD_BYTES = 1 << 29
PIPE_BYTES = 1 << 20
MAX_FIELDS = 10_000
LARGE_PAIR_BYTES = 128 << 10
# The flags of kembench.h and worker.h.
DEFAULT, BATCHABLE, ON_WALL_CLOCK = 1, 2, 1 << 16
STEPS_SHIFT = 20
WORDS = {
    "enc-refusals": "enc",
    "load": "loading",
    "make-keys": "key generation",
    "dec-changed": "dec",
    "round-trips": "a round trip",
}
TELLING = re.compile(
    r"^kembench: (.*)|(runtime error: .*)|SUMMARY: (.*)|(.*Assertion .* failed)|(\*\*\* .*)", re.M
)


class Fault(KembenchError):
    """A build crashed, hung or gave a wrong answer. `log` is what it printed."""

    # Set if the worker found a result wrong, so that neither the machine nor a peer is at fault.
    wrong_result = False

    def __init__(self, reason: str, log: str = "") -> None:
        super().__init__(reason)
        self.log = log
        self.explain(log)

    def explain(self, log: str) -> None:
        """Adds to the reason any access that the log shows to be denied, as the likely cause."""
        if (advice := confinement.advice(log)) and advice not in str(self):
            self.args = (f"{self}; {advice}",)


@dataclass(frozen=True)
class Description:
    sizes: dict[str, int] = field(default_factory=dict)
    operations: dict[str, int] = field(default_factory=dict)
    functions: dict[str, int] = field(default_factory=dict)
    facts: dict[str, int] = field(default_factory=dict)

    @property
    def large(self) -> bool:
        return self.sizes.get("pk", 0) + self.sizes.get("sk", 0) > LARGE_PAIR_BYTES

    @property
    def self_verifying(self) -> list[str]:
        """The usual operations that need no peer."""
        return [
            name for name, flags in self.operations.items() if flags & DEFAULT and not flags & ON_WALL_CLOCK
        ]


def number(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)


class Worker:
    """A confined process with one build loaded. Any fault ends the process and raises `Fault`.

    It can write only in `scratch`, which is for a tool that runs it, such as Valgrind.
    `placement` (0 or 1) says where the buffers of the single KEM calls lie. `random_calls` collects the
    size of each request to a `Source`.
    """

    def __init__(
        self,
        command: Sequence[str],
        binary: Binary | None,
        timeout: float,
        pass_fds: Sequence[int] = (),
        scratch: Path | None = None,
    ) -> None:
        command = _confined(command, binary, scratch)
        self.timeout = timeout
        self.placement = 0
        self.random_calls: list[int] = []
        self._source: Source | None = None
        self._buffer = bytearray()
        self._loaded: set[Path] = set()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._shares: bytes | Path = b""
        self._shared = os.memfd_create("inputs")
        their_input, self._requests = os.pipe()
        self._replies, their_output = os.pipe()
        # Large keys go through the pipes. The system may refuse larger ones.
        with suppress(OSError):
            fcntl.fcntl(self._requests, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        self._closed = False
        self._poll = select.poll()
        self._poll.register(self._replies, select.POLLIN)
        try:
            self._process = subprocess.Popen(
                [*command, str(their_input), str(their_output)],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=(their_input, their_output, self._shared, *pass_fds),
                env=_environment(scratch),
                start_new_session=True,
            )
        except OSError as error:
            self._release()
            raise Fault(f"cannot start the worker: {error.strerror}") from None
        finally:
            os.close(their_input)
            os.close(their_output)
        try:
            if binary:
                self._load(binary)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, Fault) and not error.log:
            error.explain(self.log())
        self.close()

    def restart(self, binary: Binary) -> None:
        """Becomes a fresh worker, for half the cost of a new one. It can read only what it could before."""
        self._output.seek(0)
        self._output.truncate()
        self.send("restart")
        self._load(binary)

    def _load(self, binary: Binary) -> int:
        members = [self._load(member) for member in binary.members]
        self._loaded.add(binary.path)
        index = number(self.request("load", str(binary.path), *members)[0])
        if binary.key:
            self.request("store-key", str(binary.key))
        return index

    def share(self, data: bytes | Path) -> tuple[int, int]:
        """Returns the descriptor and size of a file in the worker that holds `data` and outlasts restarts."""
        if data is not self._shares:
            with open(self._shared, "wb", closefd=False) as file:
                file.seek(0)
                file.write(data.read_bytes() if isinstance(data, Path) else data)
                file.truncate()
            self._shares = data
        return self._shared, os.fstat(self._shared).st_size

    def describe(self) -> Description:
        found = Description()
        tables = {b"size": found.sizes, b"operation": found.operations, b"function": found.functions}
        reply = self.request("describe")
        for kind, name, value in zip(reply[::3], reply[1::3], reply[2::3], strict=True):
            text = name.decode(errors="replace")
            if not re.fullmatch(r"[\w.+:/ -]{1,100}", text) or number(value) < 0:
                raise self._fault(f"the descriptor has a bad entry named {text!r}")
            tables.get(kind, found.facts)[text] = number(value)
        return found

    def use(self, source: Source | int) -> None:
        """Where randombytes draws from: a source, or the worker's cheap generator with this seed."""
        self.random_calls = []
        if isinstance(source, int):
            self.request("random", source)
        else:
            self._source = source
            self.request("random")

    def keypair(self) -> tuple[int, bytes, bytes]:
        """The return value, pk and sk."""
        status, pk, sk = self.request("keypair", self.placement)
        return number(status), pk, sk

    def enc(self, pk: bytes, checked: bool = False) -> tuple[int, bytes, bytes]:
        """The return value, ct and ss."""
        status, ct, ss = self.request("enc-checked" if checked else "enc", self.placement, pk)
        return number(status), ct, ss

    def dec(self, ct: bytes, sk: bytes, checked: bool = False) -> tuple[int, bytes]:
        """The return value and ss."""
        status, ss = self.request("dec-checked" if checked else "dec", self.placement, ct, sk)
        return number(status), ss

    def filler(self, size: int) -> bytes:
        """What an output of those three calls holds before the call."""
        return bytes((0xA5 + 59 * index + 101 * self.placement) % 256 for index in range(size))

    def cpu_seconds(self) -> float:
        return number(self.request("cpu-time")[0]) / 1e9

    def spent_seconds(self) -> float:
        """A clock for budgets: its CPU time, which a busy machine does not stretch.

        A tenth of the wall time is added, for a build that sleeps or waits for a device.
        """
        return self.cpu_seconds() + time.monotonic() / 10

    def call(self, function: str, data: bytes = b"") -> tuple[int, bytes]:
        """The return value and output of one of the build's functions."""
        status, output = self.request("function", function, data)
        return number(status), output

    def request(self, *fields: str | int | bytes) -> list[bytes]:
        self.send(*fields)
        return self.reply(_doing(fields))

    def send(self, *fields: str | int | bytes) -> None:
        """Starts a request. Use `request` unless the worker has to run beside another."""
        if self._closed:
            raise Fault("the worker has ended")
        parts = [struct.pack("<Q", len(fields))]
        for item in fields:
            data = os.fsencode(item) if isinstance(item, str) else item
            data = struct.pack("<Q", data) if isinstance(data, int) else data
            parts += [struct.pack("<Q", len(data)), data]
        message = memoryview(b"".join(parts))
        # A dead worker is reported when its reply is missed.
        with suppress(BrokenPipeError):
            while message:
                message = message[os.write(self._requests, message) :]

    def reply(self, doing: str) -> list[bytes]:
        deadline = time.monotonic() + self.timeout
        while True:
            count = self._length(MAX_FIELDS, deadline, doing)
            fields = [
                self._read(self._length(MAX_FIELD_BYTES, deadline, doing), deadline, doing)
                for _ in range(count)
            ]
            tag = fields.pop() if fields else b""
            if tag == b"ok":
                return fields
            if tag != b"random" or self._source is None:
                fault = self._fault(b"".join(fields).decode(errors="replace") or f"{doing} garbled its reply")
                fault.wrong_result = tag == b"wrong"
                raise fault
            size = number(fields[0])
            if not 0 <= size <= MAX_FIELD_BYTES:
                raise self._fault(f"{doing} asked randombytes for {size % 2**64:,} bytes")
            self.random_calls.append(size)
            self.send(self._source(size))

    def _length(self, limit: int, deadline: float, doing: str) -> int:
        value = number(self._read(8, deadline, doing))
        if not 0 <= value <= limit:
            raise self._fault(f"{doing} garbled its reply")
        return value

    def _read(self, size: int, deadline: float, doing: str) -> bytes:
        while len(self._buffer) < size:
            left = deadline - time.monotonic()
            if left <= 0:
                raise self._fault(f"{doing} hung: no answer within {self.timeout:g} s (see --timeout)")
            ready = self._poll.poll(1000 * min(left, 0.5))
            chunk = os.read(self._replies, 1 << 16) if ready else None
            # A child of the build can keep the pipe open after the worker has died.
            if chunk == b"" or (chunk is None and self._process.poll() is not None):
                raise self._crash(doing)
            self._buffer += chunk or b""
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def _crash(self, doing: str) -> Fault:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        status = self._process.returncode or 0
        how = f"crashed: {signal.strsignal(-status)}" if status < 0 else f"exited with status {status}"
        places, log = crashes.locate(self.log(), self._loaded)
        if told := TELLING.search(log):
            how += f" ({told[told.lastindex or 0]})"
        self.close()
        return Fault(f"{doing} {how}" + (f", in {places[0]}" if places else ""), as_log(log))

    def _fault(self, reason: str) -> Fault:
        fault = Fault(reason, self.log())
        self.close()
        return fault

    def log(self) -> str:
        """What the process has printed. Of a long text, the start, and the end that tells of a crash."""
        if self._closed:
            return ""
        file, part = self._output.fileno(), MAX_LOG * 2 // 5
        size = os.fstat(file).st_size
        pieces = [(size, 0)] if size <= 2 * part else [(part, 0), (part, size - part)]
        return as_log("\n[...]\n".join(os.pread(file, *piece).decode(errors="replace") for piece in pieces))

    def kill(self) -> None:
        """Safe from another thread, whose request then fails."""
        if not self._closed:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        if not self._closed:
            self.kill()
            self._release()
            self._process.wait()

    def _release(self) -> None:
        self._closed = True
        os.close(self._requests)
        os.close(self._replies)
        os.close(self._shared)
        self._shares = b""
        self._output.close()


def _doing(fields: Sequence[str | int | bytes]) -> str:
    """A request in the user's words."""
    command = str(fields[0])
    if command in ("slice", "footprint", "function"):
        return str(fields[1]) or command
    return WORDS.get(command, command)


def _confined(command: Sequence[str], binary: Binary | None, scratch: Path | None) -> list[str]:
    """The command's own paths are the worker's program and an emulator's libraries."""
    programs = (shutil.which(word) for word in command if word.startswith("qemu-"))
    named = (Path(word) for word in (*command, *programs) if word and word.startswith("/") and word != "/")
    read = [*named, *(binary.files() if binary else ())]
    return confinement.confined(command, read, [scratch] if scratch else (), tools=False)


def _environment(scratch: Path | None) -> dict[str, str]:
    """Only what a build can need: tokens and database passwords stay out of its reach."""
    kept = ("PATH", "LD_LIBRARY_PATH")
    passed = {key: value for key, value in os.environ.items() if key in kept or key.startswith("OPENSSL_")}
    sanitizers = {"ASAN_OPTIONS": "detect_leaks=0", "UBSAN_OPTIONS": "print_stacktrace=1"}
    return passed | sanitizers | ({"TMPDIR": str(scratch)} if scratch else {})

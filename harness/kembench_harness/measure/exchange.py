"""Connects the two sides of a protocol over TCP. The rounds themselves run in the workers."""

import json
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from kembench_harness.build.graph import digest
from kembench_harness.check.gates import protocols
from kembench_harness.check.subject import Checked
from kembench_harness.measure import inputs
from kembench_harness.measure.inputs import Pool, Ready
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault, Worker
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import one_line

VERSION = 1
DEFAULT_PORT = 7433
MAX_GREETING_BYTES = 1024
GREETING_SECONDS = 10
MAX_CONNECTIONS = 64


def parse_address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not colon or text.endswith("]"):
        host, port = text, str(DEFAULT_PORT)
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise UsageError(f"--peer {text}: expected HOST or HOST:PORT")
    return host.strip("[]"), int(port)


def _attach(
    subject: Ready, pool: Pool | None, protocol: str, connection: socket.socket, cpu: int, timeout: float
) -> Worker:
    """A worker that owns the connection. It gives up on a peer that is silent for `timeout` seconds."""
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    limit = struct.pack("ll", int(timeout), int(timeout % 1 * 1e6))
    for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
        connection.setsockopt(socket.SOL_SOCKET, option, limit)
    with ExitStack() as stack:
        worker = stack.enter_context(subject.start([connection.fileno()]))
        worker.timeout = subject.timeout + timeout
        worker.request("pin", cpu)
        if pool:
            pool.load(worker)
        worker.request("attach", connection.fileno(), protocol)
        stack.pop_all()
    return worker


@contextmanager
def client(subject: Ready, pool: Pool | None, operation: str, cpu: int, peer: str) -> Iterator[Worker]:
    """A worker ready to time `operation`. Ask it to `hang-up` at the end, which compares the keys."""
    protocol = operation.removesuffix("-rtt")
    with ExitStack() as stack:
        try:
            if peer:
                connection = stack.enter_context(_greet(subject, pool, protocol, peer))
            else:
                # The sides take turns, so one core serves both and no round waits for another to wake.
                with socket.create_server(("127.0.0.1", 0)) as listener:
                    connection = stack.enter_context(socket.create_connection(listener.getsockname()))
                    with listener.accept()[0] as accepted:
                        server = stack.enter_context(_attach(subject, pool, protocol, accepted, cpu, 0))
                server.send("serve")
        except OSError as error:
            cause = "it stalled" if isinstance(error, TimeoutError) else error.strerror or str(error)
            raise Fault(f"cannot reach the peer {peer or 'on loopback'}: {cause}") from None
        yield stack.enter_context(_attach(subject, pool, protocol, connection, cpu, subject.timeout))


def _identity(subject: Ready, pool: Pool | None) -> dict[str, Any]:
    if not pool:
        return {"members": digest(*(member.implementation.variant for member in subject.members))}
    return {"sizes": subject.description.sizes, "kat": subject.implementation.kat1_sha256, "keys": pool.keys}


def _greet(subject: Ready, pool: Pool | None, protocol: str, peer: str) -> socket.socket:
    with ExitStack() as stack:
        limit = min(subject.timeout, GREETING_SECONDS)
        connection = stack.enter_context(socket.create_connection(parse_address(peer), timeout=limit))
        _say(connection, {"build": subject.name, "protocol": protocol, **_identity(subject, pool)})
        if error := _hear(connection).get("error"):
            raise Fault(f"the peer refused: {one_line(str(error))}")
        stack.pop_all()
    return connection


def _say(connection: socket.socket, message: dict[str, Any]) -> None:
    connection.sendall(json.dumps({"kembench": VERSION, **message}).encode() + b"\n")


def _hear(connection: socket.socket) -> dict[str, Any]:
    """Reads one byte at a time, since what follows the line belongs to the worker."""
    line = b""
    while not line.endswith(b"\n") and len(line) < MAX_GREETING_BYTES:
        if not (byte := connection.recv(1)):
            raise Fault("the peer closed the connection early")
        line += byte
    with suppress(ValueError, RecursionError):
        message = json.loads(line)
        if isinstance(message, dict) and message.get("kembench") == VERSION:
            return message
    raise Fault(f"the peer does not speak version {VERSION} of kembench's greeting")


def _servable(checked: Sequence[Checked], progress: Progress) -> list[Ready]:
    asked = [replace(subject, wanted=("*-rtt",)) for subject in checked]
    subjects = inputs.prepare(protocols.prepare(asked, progress), progress)
    served = [subject for subject in subjects if subject.protocols and not subject.failure]
    for subject in subjects:
        if subject not in served:
            progress.say(f"Not serving {subject.name}: {subject.reason or 'it has no round trips'}")
    if not served:
        raise KembenchError("there is nothing to serve")
    return served


def serve(checked: Sequence[Checked], host: str, port: int, cpu: int, progress: Progress) -> None:
    """Answers clients until interrupted. A client keeps one connection open for each row."""
    subjects = _servable(checked, progress)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise KembenchError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    slots = threading.Semaphore(MAX_CONNECTIONS)

    def answer(connection: socket.socket) -> None:
        try:
            with connection:
                _answer(connection, subjects, cpu)
        except (Fault, OSError) as error:
            progress.say(f"Dropped a client: {error}")
        finally:
            slots.release()

    with listener:
        progress.say(f"Serving {len(subjects)} builds on {host}:{listener.getsockname()[1]}")
        while slots.acquire():
            threading.Thread(target=answer, args=(listener.accept()[0],), daemon=True).start()


def _answer(connection: socket.socket, subjects: Sequence[Ready], cpu: int) -> None:
    connection.settimeout(GREETING_SECONDS)
    greeting = _hear(connection)
    wanted, protocol = one_line(str(greeting.get("build")), 200), str(greeting.get("protocol"))
    subject = next((subject for subject in subjects if subject.name == wanted), None)
    if subject is None:
        error = f"it runs {', '.join(subject.name for subject in subjects)[:500]}, not {wanted}"
    elif any(greeting.get(key) != value for key, value in _identity(subject, subject.pool).items()):
        error = f"its {wanted} has other sizes, members or known answers"
    elif refusal := subject.refusals.get(f"{protocol}-rtt"):
        error = refusal[1][:500]
    elif protocol not in subject.protocols:
        error = "it does not know that protocol"
    else:
        # A client is silent while it measures its other rows.
        with _attach(subject, subject.pool, protocol, connection, cpu, 10 * subject.timeout) as worker:
            worker.timeout = float("inf")
            _say(connection, {})
            worker.request("serve")
        return
    _say(connection, {"error": error})
    raise Fault(error)

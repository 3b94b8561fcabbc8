"""Plays both sides of a build's protocol in one worker: to count what they send, and to plant faults."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kembench_harness.worker import Fault, Worker, number

CLIENT, SERVER = 0, 1
# kb_progress of kembench_protocol.h.
FAILED, DONE, WAITING = -1, 0, 1
MAX_FLIGHTS = 64
# Takes a flight's number and bytes, and returns the bytes that arrive.
Network = Callable[[int, bytes], bytes]


@dataclass(frozen=True)
class Conversation:
    """One connection. A flight is a side and all that it sends before it has to wait."""

    flights: tuple[tuple[int, bytes], ...]
    # The client's and the server's; None for a side that did not finish.
    keys: tuple[bytes | None, ...]
    error: str

    @property
    def agreed(self) -> bool:
        return self.keys[CLIENT] is not None and self.keys[CLIENT] == self.keys[SERVER]


def connect(worker: Worker, protocol: str, network: Network = lambda _, data: data) -> Conversation:
    """The sides take turns until one fails or neither has anything to say."""
    flights: list[tuple[int, bytes]] = []
    progress, arriving, error = [WAITING, WAITING], b"", b""
    for turn in range(MAX_FLIGHTS):
        side, sent = turn % 2, b""
        if progress[side] == WAITING:
            status, sent, error = worker.request("party-step", protocol, side, arriving)
            progress[side] = number(status)
        if progress[side] == FAILED or (turn and not sent):
            break
        arriving = b""
        if sent:
            arriving = network(len(flights), sent)
            flights.append((side, sent))
    closed = [worker.request("party-close", protocol, side)[0] for side in (CLIENT, SERVER)]
    keys = tuple(key if state == DONE else None for key, state in zip(closed, progress, strict=True))
    return Conversation(tuple(flights), keys, error.decode(errors="replace"))


def rehearse(worker: Worker, protocol: str, connections: int) -> dict[str, int]:
    """Checks a protocol, and returns the bytes and flights of one sample's connections as facts."""
    _clean(worker, protocol)
    sample = [_clean(worker, protocol) for _ in range(connections)]
    if connect(worker, protocol, _change_first).agreed:
        raise Fault("the two sides agree on a key although the first flight was changed")
    _clean(worker, protocol, "after a changed flight, ")

    earlier = _clean(worker, protocol)
    replay = connect(worker, protocol, lambda i, data: earlier.flights[0][1] if i == 0 else data)
    if replay.agreed or earlier.keys[CLIENT] in replay.keys:
        raise Fault("a replayed flight was accepted")
    _clean(worker, protocol, "after a replayed flight, ")
    return _traffic(protocol, sample)


def _clean(worker: Worker, protocol: str, when: str = "") -> Conversation:
    found = connect(worker, protocol)
    if not found.agreed:
        raise Fault(when + (found.error or "the two sides do not arrive at the same key"))
    return found


def _change_first(flight: int, data: bytes) -> bytes:
    """Past the headers, and before any KEM's public key, in which not every bit need matter."""
    at = min(20, len(data) - 1)
    return data if flight else data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def _traffic(protocol: str, sample: Sequence[Conversation]) -> dict[str, int]:
    facts: dict[str, int] = {}
    for side, name in ((CLIENT, "client"), (SERVER, "server")):
        sent = [data for one in sample for sender, data in one.flights if sender == side]
        facts |= {f"{protocol}-{name}-tx": sum(map(len, sent)), f"{protocol}-{name}-flights": len(sent)}
    return facts

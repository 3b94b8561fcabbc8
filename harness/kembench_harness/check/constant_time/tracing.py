"""Has the worker compare a build's traces under many sets of secrets. driver/trace/ does the tracing."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, get_args

from kembench_harness.build import elf
from kembench_harness.check import stored_keys
from kembench_harness.check.constant_time import exemptions, source_paths
from kembench_harness.check.constant_time.keys import Keys
from kembench_harness.check.subject import Checked
from kembench_harness.worker import Worker, crashes, number
from kembench_results.format.model import ConstantTime, SourceLine, VectorCode, one_line
from kembench_results.format.work import CHECKED

SETS = 1000
# Of CPU time: for all of a build's sets beyond the first few, and for one call that is not traced.
BUDGET_SECONDS, LONGEST_SECONDS = 0.6, 2.0
PLACES = 8
# Unknown, and then as driver/trace/cache.h numbers them.
VECTOR_CODES: tuple[VectorCode, ...] = get_args(VectorCode)
LEAKS = {
    "branch": "a branch depends on a secret",
    "address": "an address depends on a secret",
    "mask": "the mask of a load or store depends on a secret",
    "division": "a division takes a secret",
}
NO_SECRET = "it draws no randomness, so nothing in it is known to be secret"
EXEMPT = "its manifest exempts it"
OBSTACLES = {
    "unsupported": "code cannot be traced on this machine",
    "no secret": NO_SECRET,
    "slow": "one call takes too long; --effort thorough allows more",
    "threads": "it works in other threads, which are not traced",
    "unknown": "the tracer does not know an instruction",
    "altered": "it gives another result when it is traced",
    "unsteady": "its path differs between two calls with the same secrets",
    "crashed": "it crashes or hangs with other secrets",
}
OPENSSL = re.compile(r"lib(crypto|ssl)\.so\.")
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|gcc_s|stdc\+\+|pthread)\.so|ld-linux|linux-vdso)")


class Address(NamedTuple):
    file: str
    offset: int


@dataclass
class Traced:
    """One operation's outcome, and what it does not speak for. `members` are (file, operation) pairs."""

    outcome: ConstantTime
    out_of_time: bool = False
    public_seed: bool = False
    openssl: bool = False
    members: set[tuple[str, str]] = field(default_factory=set)
    vector_code: VectorCode = ""


def operations(subject: Checked) -> Sequence[str]:
    """Returns the usual operations, and a KEM's checked ones if they are to be timed."""
    if not subject.kind.has_records:
        return subject.description.self_verifying
    offered = (name for name in CHECKED.values() if name in subject.description.operations)
    wanted = (name for name in offered if any(fnmatchcase(name, pattern) for pattern in subject.wanted))
    return (*subject.kind.usual_operations, *wanted)


def trace(subject: Checked, worker: Worker, keys: Keys | None, scale: int) -> list[Traced]:
    """Returns the outcome of each operation. `scale` multiplies the sets of secrets and the time allowed.

    Members are called untraced: they have their own outcomes.
    """
    assert subject.binary
    for member in subject.binary.members:
        worker.request("trace-skip", str(member.path))
    if offsets := list(_public_functions(subject)):
        worker.request("trace-skip", str(subject.binary.path), *offsets)
    names = operations(subject)
    budget, longest = int(1e9 * BUDGET_SECONDS * scale / max(len(names), 1)), int(1e9 * LONGEST_SECONDS)

    def ask(command: str, name: str, part: int, parts: int, *inputs: bytes) -> Traced:
        sets = SETS * scale // parts
        worker.send(command, name, part * sets, sets + part, budget // parts, longest * scale, *inputs)
        return _read(subject, name, worker.reply(name))

    def operation(name: str) -> Traced:
        if not keys:
            return ask("trace-operation", name, 0, 1)
        if name == "keygen" and (stored_keys.slow(subject) or subject.implementation.variable_time_keygen):
            return Traced(unchecked(name, EXEMPT))
        if not name.startswith("decaps"):
            return ask("trace-kem", name, 0, 1, keys.pk)
        valid = ask("trace-kem", name, 0, 2, keys.pk, keys.ct, keys.mask, *keys.sks)
        if valid.outcome.outcome != "none found":
            return valid
        changed = keys.ct[:-1] + bytes([keys.ct[-1] ^ 1])
        return _joined(valid, ask("trace-kem", name, 1, 2, keys.pk, changed, keys.mask, *keys.sks))

    return [_if_compared(operation(name)) for name in names]


def has_one_path(subject: Checked, worker: Worker, operation: str) -> bool:
    """Returns whether an operation is known to take the same branches and addresses on all its inputs."""
    worker.send("trace-operation", operation, 0, SETS, int(1e8 * BUDGET_SECONDS), int(1e9 * LONGEST_SECONDS))
    found = _read(subject, operation, worker.reply(operation)).outcome
    return found.outcome == "none found" or found.reason == NO_SECRET


def unchecked(operation: str, reason: str) -> ConstantTime:
    return ConstantTime(operation=operation, outcome="not checked", reason=one_line(reason))


def _joined(first: Traced, second: Traced) -> Traced:
    """Returns the outcome of two traces together. Both start from the same key, which counts once."""
    outcome = second.outcome.model_copy(update={"sets": max(first.outcome.sets + second.outcome.sets - 1, 0)})
    seed, openssl = first.public_seed or second.public_seed, first.openssl or second.openssl
    out_of_time, members = first.out_of_time or second.out_of_time, first.members | second.members
    return Traced(outcome, out_of_time, seed, openssl, members, first.vector_code)


def _if_compared(traced: Traced) -> Traced:
    found = traced.outcome
    if found.outcome == "none found" and found.sets < 2:
        return Traced(unchecked(found.operation, "it returns another status with any other secret"))
    return traced


def _read(subject: Checked, operation: str, reply: list[bytes]) -> Traced:
    verdict = reply[0].decode(errors="replace")
    sets, out_of_time, public_seed, on_heap, vectors = map(number, reply[1:6])
    located, called = reply[6 : 6 + 2 * PLACES], reply[6 + 2 * PLACES :]
    pairs = zip(located[::2], located[1::2], strict=True)
    addresses = [Address(os.fsdecode(file), number(offset)) for file, offset in pairs]
    untraced = {(os.fsdecode(f), role.decode()) for f, role in zip(called[::3], called[2::3], strict=True)}
    member_files = {str(member.binary.path) for member in subject.members if member.binary}
    openssl = any(OPENSSL.match(Path(file).name) for file, _ in untraced)
    called_members = {pair for pair in untraced if pair[0] in member_files}
    if ("", "keygen") in untraced:
        called_members |= {(file, "keygen") for file in member_files}
    if openssl and not called_members:
        # OpenSSL calls them in a TLS handshake, where the tracer does not see it.
        called_members = {(file, "") for file in member_files}
    limit = "outside OpenSSL" if openssl else ""
    traced = Traced(
        ConstantTime(operation=operation, outcome="none found", reason=limit, sets=sets),
        out_of_time=bool(out_of_time),
        public_seed=bool(public_seed),
        openssl=openssl,
        members=called_members,
        vector_code=dict(enumerate(VECTOR_CODES[1:])).get(vectors, "") if verdict in ("same", *LEAKS) else "",
    )
    if verdict == "same":
        return traced
    place, functions = _locate(subject, addresses)
    if verdict not in LEAKS:
        traced.outcome = unchecked(operation, f"{OBSTACLES.get(verdict, verdict)} {place}")
    elif any(exemptions.is_among(name, subject.implementation.public_functions) for name in functions):
        traced.outcome = unchecked(
            operation, f"a public function was inlined, and traces part there, {place}"
        )
    elif on_heap and (traced.openssl or subject.members):
        traced.outcome = unchecked(operation, f"code that is not traced may have moved a buffer {place}")
    else:
        library = SYSTEM_LIBRARY.match(Path(addresses[0].file).name)
        reason = LEAKS[verdict] + (f" in {library[1].removesuffix('.so')}, called" if library else "")
        traced.outcome = ConstantTime(
            operation=operation, outcome="leak", reason=reason, place=place, sets=sets
        )
    return traced


def _locate(subject: Checked, addresses: Sequence[Address]) -> tuple[SourceLine, list[str]]:
    """Returns the place of the first address that is not the system's, and the functions inlined there."""
    # The worker names the files, and it runs other people's code.
    own = set(map(Path.resolve, subject.binary.files())) if subject.binary else set()
    named: list[str] = []
    for file, offset in addresses:
        if Path(file).resolve() in own:
            frames = crashes.frames(Path(file), offset)
            functions = [frame.function for frame in frames]
            if place := source_paths.own_line(subject, frames):
                return place, functions
            if frames and not named:
                named = functions
            if frames and file == addresses[0].file:
                break
    return SourceLine(function=one_line(named[0] if named else "")), named


def _public_functions(subject: Checked) -> Iterator[int]:
    """Yields the addresses of the functions that the manifest declares public."""
    assert subject.binary
    names = subject.implementation.public_functions
    for symbol in elf.symbols(subject.binary.path) if names else ():
        # The compiler reaches a function's cold part by a jump, from the middle of the function.
        if (
            symbol.type == "STT_FUNC"
            and ".cold" not in symbol.name
            and exemptions.is_among(symbol.name, names)
        ):
            yield symbol.addresses.start

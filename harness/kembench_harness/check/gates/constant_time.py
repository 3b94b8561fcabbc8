"""Follows the secrets through the build that is timed: under Valgrind, or else step by step."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from kembench_harness.build import stage as building
from kembench_harness.build.subject import Built
from kembench_harness.check import disassembly, memcheck, outcome_cache, source_paths, stepping, stored_keys
from kembench_harness.check.disassembly import Instruction
from kembench_harness.check.gates import divisions
from kembench_harness.check.gates.divisions import Division
from kembench_harness.check.memcheck import Complaint, Frame
from kembench_harness.check.subject import EXEMPT, Checked, Skipped
from kembench_harness.host import system
from kembench_harness.parallel import Tracked
from kembench_harness.progress import Progress
from kembench_harness.worker import Binary, Fault, Worker
from kembench_results.errors import KembenchError

NAME = "constant time"
DIVISIONS = "divisions"
SLOWDOWN = 10
KINDS = {"UninitCondition": "a branch depends on a secret", "UninitValue": "an address depends on a secret"}
# The worker has memcheck look at what a build declassifies.
DECLASSIFIED = "ClientCheck"
OPENSSL = re.compile(r"/libcrypto[^/]*$")
DECLARE = (
    "If such a value is public, as a matrix seed is, call crypto_declassify on it, or list the function "
    "under public_functions in a manifest, which may name the folder with `directory`."
)
KEYGEN_ONLY = (
    "; all in key generation. If it only samples public values there, declare that with crypto_declassify, "
    "or in a manifest with public_functions or variable_time_keygen"
)


def require_tools() -> None:
    for program, package in (("valgrind", "valgrind"), ("objdump", "binutils")):
        if not shutil.which(program):
            raise KembenchError(f"--constant-time needs {program}: {system.install(package)}")


def marking_worker(progress: Progress) -> str:
    """The timing worker, but for the marks. The builds that it loads are the same."""
    require_tools()
    headers = Path(shutil.which("valgrind") or "").resolve().parents[1] / "include"
    return building.plain_worker(progress, ("-DKB_VALGRIND", f"-idirafter{headers}"))[0]


def run(program: str, subject: Checked, tracked: Tracked) -> Checked:
    readable = subject.toolchain.native and not subject.implementation.provider
    code = disassembly.read(subject) if readable else []
    found = divisions.find(subject, code)
    # The detail names files and lines, which the binary's digest leaves out.
    question = (NAME, program, subject.source_digest, sorted(source_paths.files(subject)))
    gate = partial(_check, subject, program, code, tracked)
    subject = subject.after(NAME, partial(outcome_cache.passed_before, subject, question, gate))
    if not readable:
        return subject
    if not found:
        return subject.noting(DIVISIONS, "passed", "none")
    detail = f"make sure that no secret reaches these: {divisions.listed(found)}"
    if subject.failure:
        subject = replace(subject, log=f"{subject.log}\nDivisions: {detail}")
    # A secret may reach one on a path that was not traced, so a list is no pass.
    return subject.noting(DIVISIONS, "skipped", detail).remarking(divisions.note(found))


def _providers(subject: Built) -> list[str]:
    below = (name for member in subject.members for name in _providers(member))
    return [name for name in (subject.implementation.provider, *below) if name]


def _check(subject: Checked, program: str, code: Sequence[Instruction], tracked: Tracked) -> str:
    if not subject.toolchain.native:
        raise Skipped("Valgrind cannot run a build for another architecture")
    if libraries := _providers(subject):
        raise Skipped(f"the insides of the library {libraries[0]} are out of scope")
    follow, binary = _under_valgrind, stored_keys.for_tracing(subject)
    trace = follow(subject, program, binary, code, tracked)
    # The other checks have run the same code on the CPU itself.
    if trace.unknown_instruction and not trace.leaks:
        if subject.toolchain.architecture != "x86_64":
            raise Skipped("Valgrind cannot run one of its instructions")
        follow, binary = _stepped, stored_keys.for_tracing(subject, always=subject.description.large)
        trace = follow(subject, program, binary, code, tracked)
    if trace.leaks:
        reason = next(iter(trace.leaks)) + (
            f" (and {len(trace.leaks) - 1} more)" if len(trace.leaks) > 1 else ""
        )
        if subject.kind.has_records and not binary.key:
            rest = follow(subject, program, stored_keys.for_tracing(subject, always=True), code, tracked)
            if rest.covered and not rest.leaks:
                reason += KEYGEN_ONLY
        raise Fault(reason, "\n".join([*map("".join, trace.leaks.items()), DECLARE]))
    if trace.stopped:
        raise Fault(f"while traced, {trace.stopped}", trace.stopped.log)
    if not trace.covered:
        raise Skipped("it draws no randomness, so nothing in it is known to be secret")
    passed = f"no branch or address of its own code depends on a secret in {trace.covered}"
    if follow is _stepped:
        passed += ", by a comparison of its steps under 3 sets of secrets, since Valgrind cannot run it"
    exempt = list(trace.exemptions(binary))
    return f"{passed}{EXEMPT}{', '.join(exempt)}" if exempt else passed


@dataclass
class _Trace:
    """What following the secrets showed. `leaks` has the callers of each."""

    subject: Checked
    covered: str = ""
    stopped: Fault | None = None
    unknown_instruction: bool = False
    leaks: dict[str, str] = field(default_factory=dict)
    declassified: set[str] = field(default_factory=set)
    public_functions: set[str] = field(default_factory=set)
    in_openssl: set[Frame] = field(default_factory=set)

    def add(self, complaint: Complaint, watched: dict[int, Division]) -> None:
        subject, frames = self.subject, complaint.frames
        own = [place for frame in frames if (place := _place(subject, frame))]
        if division := watched.get(frames[0].address):
            if not self._declared([division.place.rpartition(" ")[2]]):
                self.leaks[f"a division takes a secret: {division}"] = ""
        elif complaint.kind == DECLASSIFIED:
            self.declassified.update(place.rpartition(" in ")[0] or place for place in own[:1])
        elif any(OPENSSL.search(frame.library) for frame in _before_own(subject, frames)):
            self.in_openssl.add(frames[0])
        elif not self._declared([frame.function for frame in frames]):
            first, *callers = own or [frames[0].function or Path(frames[0].library).name]
            what = KINDS.get(complaint.kind, complaint.what)
            self.leaks[f"{what} at {first}"] = "".join(f"\n    called from {place}" for place in callers[:3])

    def _declared(self, functions: Sequence[str]) -> bool:
        """A function's name in a binary may have a namespace before it, and the compiler's suffix after."""
        names = {
            name
            for name in _public_functions(self.subject)
            if any(re.fullmatch(rf"(\w*_)?{name}(\..*)?", function) for function in functions)
        }
        self.public_functions |= names
        return bool(names)

    def exemptions(self, binary: Binary) -> Iterator[str]:
        if binary.key:
            yield "key generation"
        yield from (f"the function {name}, as its manifest asks" for name in sorted(self.public_functions))
        yield from (f"crypto_declassify at {place}" for place in sorted(self.declassified))
        if self.in_openssl:
            yield f"{len(self.in_openssl)} reported inside OpenSSL"


def _under_valgrind(
    subject: Checked, program: str, binary: Binary, code: Sequence[Instruction], tracked: Tracked
) -> _Trace:
    trace, watched = _Trace(subject), {}
    with tempfile.TemporaryDirectory(prefix="kembench-") as scratch:
        report = Path(scratch) / "report.xml"
        try:
            with tracked(
                Worker(memcheck.command(program, report), binary, SLOWDOWN * subject.timeout)
            ) as worker:
                watched = divisions.watch(subject, worker, divisions.find(subject, code))
                trace.covered = subject.kind.trace(worker, subject.description, bool(binary.key))
        except Fault as fault:
            trace.stopped = fault
        elements = memcheck.read(report)
    trace.unknown_instruction = memcheck.met_unknown_instruction(elements)
    for complaint in memcheck.complaints(elements):
        trace.add(complaint, watched)
    return trace


def _stepped(
    subject: Checked, program: str, binary: Binary, code: Sequence[Instruction], tracked: Tracked
) -> _Trace:
    trace = _Trace(subject)
    with tracked(Worker((program,), binary, SLOWDOWN * subject.timeout)) as worker:
        # A step can take 25 µs on a virtual machine, so first see at full speed if there is any secret.
        if not subject.kind.trace(worker, subject.description, bool(binary.key)):
            return trace
    with tracked(Worker((program,), binary, SLOWDOWN * subject.timeout)) as worker:
        stepping.begin(subject, worker, code)
        trace.covered = subject.kind.trace(worker, subject.description, bool(binary.key))
        leak = stepping.leak(subject, worker, code)
    if leak and _public_functions(subject):
        raise Skipped(f"Valgrind cannot run it, and stepping cannot exempt public_functions: {leak}")
    if leak:
        trace.leaks[leak] = ""
    return trace


def _public_functions(subject: Built) -> set[str]:
    return set(subject.implementation.public_functions).union(*map(_public_functions, subject.members))


def _binaries(subject: Built) -> set[str]:
    own = {subject.binary.path.name} if subject.binary else set()
    return own.union(*map(_binaries, subject.members))


def _before_own(subject: Built, frames: list[Frame]) -> Iterator[Frame]:
    """The innermost frames, in libraries. What libc does for a build, as in memcmp, is its own."""
    for frame in frames:
        if Path(frame.library).name in _binaries(subject):
            return
        yield frame


def _place(subject: Built, frame: Frame) -> str | None:
    """None outside the build, and inside the compiler's own inline functions."""
    if Path(frame.library).name not in _binaries(subject):
        return None
    if not frame.file:
        return frame.function
    file = source_paths.source(subject, frame.file)
    return file and f"{file}:{frame.line} in {frame.function}"

"""Runs the build that is timed under Valgrind, with its randomness and secret key marked as secret."""

import html
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.build import graph, planner
from kembench_harness.build import toolchain as toolchains
from kembench_harness.build.subject import Subject
from kembench_harness.check import checks, divisions, places, stored_keys
from kembench_harness.job import Compiler
from kembench_harness.progress import Progress
from kembench_harness.worker import DEFAULT, ON_WALL_CLOCK, Fault, Worker, number
from kembench_results.errors import KembenchError
from kembench_results.format.model import MAX_LOG, Check

NAME = "constant time"
DIVISIONS = "divisions"
ENCAPSULATIONS = 2
SLOWDOWN = 10
OPTIONS = (
    *("--tool=memcheck", "--command-line-only=yes", "--quiet", "--vgdb=no", "--xml=yes"),
    *("--error-limit=no", "--num-callers=8", "--leak-check=no", "--max-stackframe=67108864"),
)
KINDS = {"UninitCondition": "a branch depends on a secret", "UninitValue": "an address depends on a secret"}
OPENSSL = re.compile(r"/libcrypto[^/]*$")

Tracked = Callable[[Worker], Worker]


@dataclass(frozen=True)
class Frame:
    library: str
    function: str
    file: str
    line: str


def require_tools() -> None:
    for program, package in (("valgrind", "valgrind"), ("objdump", "binutils")):
        if not shutil.which(program):
            raise KembenchError(f"--constant-time needs {program}: sudo apt install {package}")


def marking_worker(progress: Progress) -> Path:
    """The timing worker, but for the marks. The builds that it loads are the same."""
    require_tools()
    headers = Path(shutil.which("valgrind") or "").resolve().parents[1] / "include"
    step = planner.Builder().worker(toolchains.resolve(Compiler()), ("-DKB_VALGRIND", f"-idirafter{headers}"))
    logs = graph.make([step], progress)
    if not step.output.exists():
        raise KembenchError(f"cannot build the worker for Valgrind:\n{''.join(logs.values())}")
    return step.output


def run(subject: Subject, program: Path, tracked: Tracked) -> None:
    checks.record(subject, NAME, lambda: _trace(subject, program, tracked))
    if subject.toolchain.native and not subject.implementation.provider:
        found = divisions.find(subject)
        detail = "make sure that no secret reaches these: " + "; ".join(found) if found else ""
        # Whether an operand is secret cannot be told, so a list is no pass and no failure.
        subject.checks.append(
            Check(name=DIVISIONS, outcome="skipped" if found else "passed", detail=detail[:MAX_LOG] or "none")
        )
        if found and subject.failure:
            subject.log += f"\nDivisions: {detail}"


def _providers(subject: Subject) -> list[str]:
    below = (name for member in subject.members for name in _providers(member))
    return [name for name in (subject.implementation.provider, *below) if name]


def _trace(subject: Subject, program: Path, tracked: Tracked) -> str:
    if not subject.toolchain.native:
        raise checks.Skipped("Valgrind cannot run a build for another architecture")
    if libraries := _providers(subject):
        raise checks.Skipped(f"the insides of the library {libraries[0]} are out of scope")
    binary = stored_keys.for_tracing(subject)
    with tempfile.TemporaryDirectory(prefix="kembench-") as scratch:
        report = Path(scratch) / "report.xml"
        command = ("valgrind", *OPTIONS, f"--xml-file={str(report).replace('%', '%%')}", str(program))
        stopped, covered = None, ""
        try:
            with tracked(Worker(command, binary, SLOWDOWN * subject.timeout)) as worker:
                covered = _exercise(subject, worker, stored=bool(binary.key))
        except Fault as fault:
            stopped = fault
        text = report.read_text(errors="replace") if report.exists() else ""

    findings, in_openssl = {}, set()
    for what, frames in _errors(text):
        if any(OPENSSL.search(frame.library) for frame in _before_own(subject, frames)):
            in_openssl.add(frames[0])
        else:
            own = [place for frame in frames if (place := _place(subject, frame))]
            first, *callers = own or [frames[0].function or Path(frames[0].library).name]
            findings[f"{what} at {first}"] = "".join(f"\n    called from {caller}" for caller in callers[:3])
    if findings:
        more = f" (and {len(findings) - 1} more)" if len(findings) > 1 else ""
        raise Fault(next(iter(findings)) + more, "\n".join(map("".join, findings.items())))
    # The other checks have run the same code on the CPU itself.
    if "<signame>SIGILL</signame>" in text:
        raise checks.Skipped("Valgrind cannot run one of its instructions, as with AVX-512")
    if stopped:
        raise Fault(f"under Valgrind, {stopped}", stopped.log)
    if not covered:
        raise checks.Skipped("it draws no randomness, so nothing in it is known to be secret")
    outside = f"; out of scope: {len(in_openssl)} reported inside OpenSSL" if in_openssl else ""
    return f"no branch or address of its own code depends on a secret in {covered}{outside}"


def _exercise(subject: Subject, worker: Worker, stored: bool) -> str:
    """What was covered; nothing if there was no secret."""
    if subject.implementation.kind == "kem":
        worker.send("trace-kem", ENCAPSULATIONS)
        worker.reply("a round trip")
        return ("" if stored else "keypair, ") + "enc and dec"
    offered = subject.description.operations
    names = [name for name, flags in offered.items() if flags & DEFAULT and not flags & ON_WALL_CLOCK]
    drawn = 0
    for name in names:
        worker.send("trace", name)
        drawn += number(worker.reply(name)[0])
    return f"{len(names)} operations" if drawn else ""


def _errors(report: str) -> Iterator[tuple[str, list[Frame]]]:
    """The report has no end, because the worker is killed, so it is not a document for an XML parser."""
    for error in _all("error", report):
        frames = [
            Frame(
                _one("obj", frame),
                _one("fn", frame) or _one("ip", frame),
                str(Path(_one("dir", frame), _one("file", frame))) if "<file>" in frame else "",
                _one("line", frame),
            )
            for frame in _all("frame", _all("stack", error)[0])
        ]
        # Valgrind lists leaks in XML whatever it is asked, and misreads the loader's string functions.
        kind = _one("kind", error)
        if not kind.startswith("Leak_") and not any("/ld-" in frame.library for frame in frames[:2]):
            yield KINDS.get(kind) or _one("what", error).lower() or kind, frames


def _all(tag: str, text: str) -> list[str]:
    return re.findall(f"<{tag}>(.*?)</{tag}>", text, re.S)


def _one(tag: str, text: str) -> str:
    return html.unescape(next(iter(_all(tag, text)), ""))


def _binaries(subject: Subject) -> set[str]:
    own = {subject.binary.path.name} if subject.binary else set()
    return own.union(*map(_binaries, subject.members))


def _before_own(subject: Subject, frames: list[Frame]) -> Iterator[Frame]:
    """The innermost frames, in libraries. What libc does for a build, as in memcmp, is its own."""
    for frame in frames:
        if Path(frame.library).name in _binaries(subject):
            return
        yield frame


def _place(subject: Subject, frame: Frame) -> str | None:
    """None outside the build, and inside the compiler's own inline functions."""
    if Path(frame.library).name not in _binaries(subject):
        return None
    if not frame.file:
        return frame.function
    file = places.source(subject, frame.file)
    return file and f"{file}:{frame.line} in {frame.function}"

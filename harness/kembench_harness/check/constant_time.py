"""Runs the build that is timed under Valgrind, with its randomness and secret key marked as secret."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, XMLPullParser

from kembench_harness.build import stage as building
from kembench_harness.build.subject import Built
from kembench_harness.check import divisions, places, stored_keys
from kembench_harness.check.subject import Checked, Skipped
from kembench_harness.parallel import Tracked
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault, Worker
from kembench_results.errors import KembenchError

NAME = "constant time"
DIVISIONS = "divisions"
SLOWDOWN = 10
OPTIONS = (
    *("--tool=memcheck", "--command-line-only=yes", "--quiet", "--vgdb=no", "--xml=yes"),
    *("--error-limit=no", "--num-callers=8", "--leak-check=no", "--max-stackframe=67108864"),
)
KINDS = {"UninitCondition": "a branch depends on a secret", "UninitValue": "an address depends on a secret"}
OPENSSL = re.compile(r"/libcrypto[^/]*$")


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


def marking_worker(progress: Progress) -> str:
    """The timing worker, but for the marks. The builds that it loads are the same."""
    require_tools()
    headers = Path(shutil.which("valgrind") or "").resolve().parents[1] / "include"
    return building.plain_worker(progress, ("-DKB_VALGRIND", f"-idirafter{headers}"))[0]


def run(program: str, subject: Checked, tracked: Tracked) -> Checked:
    subject = subject.after(NAME, partial(_trace, subject, program, tracked))
    if not subject.toolchain.native or subject.implementation.provider:
        return subject
    if not (found := divisions.find(subject)):
        return subject.noting(DIVISIONS, "passed", "none")
    detail = "make sure that no secret reaches these: " + "; ".join(found)
    if subject.failure:
        subject = replace(subject, log=f"{subject.log}\nDivisions: {detail}")
    # Whether an operand is secret cannot be told, so a list is no pass and no failure.
    return subject.noting(DIVISIONS, "skipped", detail)


def _providers(subject: Built) -> list[str]:
    below = (name for member in subject.members for name in _providers(member))
    return [name for name in (subject.implementation.provider, *below) if name]


def _trace(subject: Checked, program: str, tracked: Tracked) -> str:
    if not subject.toolchain.native:
        raise Skipped("Valgrind cannot run a build for another architecture")
    if libraries := _providers(subject):
        raise Skipped(f"the insides of the library {libraries[0]} are out of scope")
    binary = stored_keys.for_tracing(subject)
    with tempfile.TemporaryDirectory(prefix="kembench-") as scratch:
        report = Path(scratch) / "report.xml"
        command = ("valgrind", *OPTIONS, f"--xml-file={str(report).replace('%', '%%')}", program)
        stopped, covered = None, ""
        try:
            with tracked(Worker(command, binary, SLOWDOWN * subject.timeout)) as worker:
                covered = subject.kind.trace(worker, subject.description, bool(binary.key))
        except Fault as fault:
            stopped = fault
        elements = _events(report.read_bytes()) if report.exists() else []

    findings, in_openssl = {}, set()
    for what, frames in _errors(elements):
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
    if any(element.tag == "signame" and element.text == "SIGILL" for element in elements):
        raise Skipped("Valgrind cannot run one of its instructions, as with AVX-512")
    if stopped:
        raise Fault(f"under Valgrind, {stopped}", stopped.log)
    if not covered:
        raise Skipped("it draws no randomness, so nothing in it is known to be secret")
    outside = f"; out of scope: {len(in_openssl)} reported inside OpenSSL" if in_openssl else ""
    return f"no branch or address of its own code depends on a secret in {covered}{outside}"


def _events(report: bytes) -> list[Element]:
    """The report has no end, because the worker is killed, so this takes the elements that are whole."""
    parser: XMLPullParser[Element] = XMLPullParser()
    parser.feed(report)
    return [event[-1] for event in parser.read_events() if isinstance(event[-1], Element)]


def _errors(elements: list[Element]) -> Iterator[tuple[str, list[Frame]]]:
    for error in (element for element in elements if element.tag == "error"):
        frames = [
            Frame(
                frame.findtext("obj", ""),
                frame.findtext("fn") or frame.findtext("ip", ""),
                str(Path(frame.findtext("dir", ""), file)) if (file := frame.findtext("file")) else "",
                frame.findtext("line", ""),
            )
            for frame in error.iterfind("stack[1]/frame")
        ]
        # Valgrind lists leaks in XML whatever it is asked, and misreads the loader's string functions.
        kind = error.findtext("kind", "")
        if not kind.startswith("Leak_") and not any("/ld-" in frame.library for frame in frames[:2]):
            yield KINDS.get(kind) or error.findtext("what", "").lower() or kind, frames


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
    file = places.source(subject, frame.file)
    return file and f"{file}:{frame.line} in {frame.function}"

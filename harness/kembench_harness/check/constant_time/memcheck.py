"""Follows the secrets under Valgrind's memcheck, which also sees a branch that only a rare secret takes."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, XMLPullParser

from kembench_harness.build import stage as building
from kembench_harness.build.subject import Built
from kembench_harness.check import stored_keys
from kembench_harness.check.constant_time import exemptions, source_paths
from kembench_harness.check.constant_time.keys import Keys
from kembench_harness.check.constant_time.tracing import LEAKS, OPENSSL
from kembench_harness.check.subject import Checked
from kembench_harness.host import system
from kembench_harness.parallel import Tracked
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault, Worker
from kembench_harness.worker.crashes import Frame
from kembench_results.errors import KembenchError
from kembench_results.format.model import ConstantTime, SourceLine, one_line

OPTIONS = (
    *("--tool=memcheck", "--command-line-only=yes", "--quiet", "--vgdb=no", "--xml=yes"),
    *("--error-limit=no", "--num-callers=8", "--leak-check=no", "--max-stackframe=67108864"),
)
SLOWDOWN = 10
KINDS = {"UninitCondition": LEAKS["branch"], "UninitValue": LEAKS["address"]}


def marking_worker(progress: Progress) -> str:
    """Returns the worker that tells memcheck which bytes are secret. It loads the builds that are timed."""
    for program, package in (("valgrind", "valgrind"), ("objdump", "binutils")):
        if not shutil.which(program):
            raise KembenchError(f"--constant-time needs {program}: {system.install(package)}")
    headers = Path(shutil.which("valgrind") or "").resolve().parents[1] / "include"
    return building.plain_worker(progress, ("-DKB_VALGRIND", f"-idirafter{headers}"))[0]


def run(
    subject: Checked, program: str, operations: Sequence[str], keys: Keys | None, tracked: Tracked
) -> tuple[list[ConstantTime], str]:
    """Returns every leak that it reports, and why it stopped early, if it did."""
    leaks: list[ConstantTime] = []
    stopped, seen = "", 0
    with tempfile.TemporaryDirectory(prefix="kembench-") as scratch:
        report = Path(scratch) / "report.xml"
        command = ("valgrind", *OPTIONS, f"--xml-file={str(report).replace('%', '%%')}", program)
        binary, timeout = stored_keys.for_tracing(subject), SLOWDOWN * subject.timeout
        try:
            with tracked(Worker(command, binary, timeout, scratch=Path(scratch))) as worker:
                for name in operations:
                    inputs = (keys.pk, keys.mask, keys.sks[0]) if keys else ()
                    worker.send("memcheck-kem" if keys else "memcheck-operation", name, *inputs)
                    try:
                        worker.reply(name)
                    finally:
                        errors = [element for element in _elements(report) if element.tag == "error"]
                        leaks += _leaks(subject, name, errors[seen:])
                        seen = len(errors)
        except Fault as fault:
            unknown = any(one.tag == "signame" and one.text == "SIGILL" for one in _elements(report))
            stopped = "it lacks one of the build's instructions" if unknown else str(fault)
    return list(dict.fromkeys(leaks)), stopped


def _elements(report: Path) -> list[Element]:
    """Returns the elements that are whole. The report never gets its end, because the worker is killed."""
    parser: XMLPullParser[Element] = XMLPullParser()
    parser.feed(report.read_bytes() if report.exists() else b"")
    return [event[-1] for event in parser.read_events() if isinstance(event[-1], Element)]


def _leaks(subject: Built, operation: str, errors: Sequence[Element]) -> Iterator[ConstantTime]:
    public = exemptions.public_functions(subject)
    for error in errors:
        kind, stack = error.findtext("kind", ""), error.findall("stack[1]/frame")
        libraries = [Path(frame.findtext("obj", "")).name for frame in stack]
        frames = list(map(_frame, stack))
        # Valgrind lists lost memory whatever it is asked, and misreads the loader's string functions.
        if kind.startswith("Leak_") or any(name.startswith("ld-") for name in libraries[:2]):
            continue
        if any(map(OPENSSL.match, libraries)):
            continue
        if not any(exemptions.is_among(frame.function, public) for frame in frames):
            place = source_paths.own_line(subject, frames) or SourceLine(
                function=one_line(frames[0].function)
            )
            reason = KINDS.get(kind) or one_line(error.findtext("what", "").lower() or kind)
            yield ConstantTime(operation=operation, outcome="leak", reason=reason, place=place)


def _frame(element: Element) -> Frame:
    file = Path(element.findtext("dir", ""), element.findtext("file", ""))
    return Frame(element.findtext("fn", ""), str(file), int(element.findtext("line", "0")))

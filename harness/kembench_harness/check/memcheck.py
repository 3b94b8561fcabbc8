"""Valgrind's memcheck: how to start it, and how to read its report."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, XMLPullParser

OPTIONS = (
    *("--tool=memcheck", "--command-line-only=yes", "--quiet", "--vgdb=no", "--xml=yes"),
    *("--error-limit=no", "--num-callers=8", "--leak-check=no", "--max-stackframe=67108864"),
)


@dataclass(frozen=True)
class Frame:
    address: int
    library: str
    function: str
    file: str
    line: str


@dataclass(frozen=True)
class Complaint:
    """`kind` is Valgrind's name for it. The innermost frame comes first."""

    kind: str
    what: str
    frames: list[Frame]


def command(program: str, report: Path) -> tuple[str, ...]:
    return ("valgrind", *OPTIONS, f"--xml-file={str(report).replace('%', '%%')}", program)


def read(report: Path) -> list[Element]:
    """The report has no end, because the worker is killed, so this takes the elements that are whole."""
    parser: XMLPullParser[Element] = XMLPullParser()
    parser.feed(report.read_bytes() if report.exists() else b"")
    return [event[-1] for event in parser.read_events() if isinstance(event[-1], Element)]


def met_unknown_instruction(elements: list[Element]) -> bool:
    return any(element.tag == "signame" and element.text == "SIGILL" for element in elements)


def complaints(elements: list[Element]) -> Iterator[Complaint]:
    for error in (element for element in elements if element.tag == "error"):
        frames = [
            Frame(
                int(frame.findtext("ip", "0"), 16),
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
            yield Complaint(kind, error.findtext("what", "").lower() or kind, frames)

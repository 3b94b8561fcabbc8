"""Names a place in a build's source as its author knows it."""

from collections.abc import Iterable
from pathlib import Path

from kembench_harness.build.subject import Built
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.worker.crashes import SYSTEM_HEADER, Frame
from kembench_results.format.model import SourceLine, one_line

SHOWN_PARTS = 3


def shown(implementation: Implementation, file: Path) -> str:
    """Returns the file's path from the tree's or the manifest's folder on, so that it names no home."""
    folders = (implementation.root, *(manifest.parent for manifest in implementation.manifests))
    home = next((folder for folder in folders if file.is_relative_to(folder)), None)
    return one_line(str(file.relative_to(home.parent) if home else Path(*file.parts[1:][-SHOWN_PARTS:])))


def files(subject: Built) -> dict[Path, str]:
    """Returns the files of a build and its members, each with the name to show."""
    below = {path: name for member in subject.members for path, name in files(member).items()}
    return below | {path: shown(subject.implementation, path) for path in sorted(subject.files)}


def own_line(subject: Built, frames: Iterable[Frame]) -> SourceLine | None:
    """Returns the first frame that lies in one of the build's files, and so not in an intrinsic."""
    known = files(subject)
    for frame in frames:
        if frame.line and (file := _meant(known, frame.file)):
            return SourceLine(file=known[file], line=frame.line, function=one_line(frame.function))
    return None


def _meant(known: Iterable[Path], recorded: str) -> Path | None:
    """Returns the file whose path ends most like the recorded one, which starts differently."""
    parts = Path(recorded).resolve().parts[::-1] if ".." in recorded else Path(recorded).parts[::-1]

    def shared(path: Path) -> int:
        pairs = zip(path.parts[::-1], parts, strict=False)
        return next((count for count, (a, b) in enumerate(pairs) if a != b), len(path.parts))

    best = max(known, key=shared, default=None)
    return best if best and shared(best) and not recorded.startswith(SYSTEM_HEADER) else None

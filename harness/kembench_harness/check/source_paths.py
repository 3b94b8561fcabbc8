"""Names a place in a build's source as its author knows it."""

from pathlib import Path

from kembench_harness.build.subject import Built


def files(subject: Built) -> set[Path]:
    return set(subject.files).union(*map(files, subject.members))


def source(subject: Built, recorded: str) -> str | None:
    """The build's own file that debug information means, if any. A cached object holds older paths."""
    parts = Path(recorded).resolve().parts[::-1] if ".." in recorded else Path(recorded).parts[::-1]

    def shared(path: Path) -> int:
        pairs = zip(path.parts[::-1], parts, strict=False)
        return next((count for count, (a, b) in enumerate(pairs) if a != b), len(path.parts))

    best = max(sorted(files(subject)), key=shared, default=None)
    if best is None or not shared(best):
        return None
    root = subject.implementation.root
    return str(Path(root.name) / best.relative_to(root) if best.is_relative_to(root) else best)

"""What a static site keeps of its earlier editions: the pages that people may have cited.

Each file carries the number of the last edition that had it. A page links only to files of its own edition
or a later one, so dropping the oldest editions breaks no link of those that stay.
"""

import json
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from markupsafe import escape
from pydantic import TypeAdapter, ValidationError

from kembench_results import owned
from kembench_results.errors import KembenchError, UsageError
from kembench_results.store import RunInfo

WRITER = "site"
INDEX = ".kembench-site"
NOTICE = (
    '<!doctype html>\n<html lang="en">\n<meta name="viewport" content="width=device-width">\n'
    '<meta name="color-scheme" content="light dark">\n<title>Retracted - kembench</title>\n'
    "<main>\n<h1>Retracted</h1>\n<p>This page showed run {run}, which was retracted.</p>\n"
    '<p><a href="{front}">Go to the front page</a></p>\n</main>\n</html>\n'
)
# Release 0.2 kept no list of its files.
_UNLISTED = re.compile(
    r"\.kembench-site|\.nojekyll|static/[0-9a-f]{8}/[\w.]+|runs/[0-9a-f]{12}/run\.json\.gz|"
    r"((leaderboard|versus|suites|variants|machines|runs|compare)/([\w-]+/)*)?"
    r"(index\.html|[0-9a-f]{16}\.(html|zip))"
)


class Editions:
    """The editions in a folder. It must be new, empty or an earlier site."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.present, self.kept, self.dropped = folder, 0, 0, 0
        try:
            names = owned.written(folder, WRITER) or _take_over(folder)
            text = (folder / INDEX).read_bytes() if (folder / INDEX).is_file() else b""
            numbers = TypeAdapter(dict[str, int]).validate_json(text or b"{}")
        except OSError as error:
            raise KembenchError(f"cannot read {error.filename or folder}: {error.strerror}") from None
        except ValidationError:
            raise UsageError(f"{folder / INDEX} is damaged; delete it") from None
        shown = (name for name in names if not name.startswith(".") and (folder / name).is_file())
        self._numbers = {name: numbers.get(name, 0) for name in shown}

    def carried_over(
        self, present: Collection[str], runs: Sequence[RunInfo], most_bytes: float
    ) -> Iterator[tuple[str, owned.Content]]:
        """Yields the files that go beside the `present` ones. None keeps an earlier file as it is."""
        newest = max(self._numbers.values(), default=0) + 1
        numbers = dict.fromkeys(present, newest)
        retracted = {f"runs/{run.short_id}/index.html": run for run in runs if run.retraction}
        for name, run in retracted.items():
            numbers[name] = newest
            yield name, _notice(name, run)
        self.present = len(numbers)
        earlier = {name: number for name, number in self._numbers.items() if name not in numbers}
        oldest = self._oldest_kept(earlier, most_bytes, newest)
        # Pages that were written since a run's page became a notice cannot show that run.
        pending = [run for name, run in retracted.items() if self._shows_figures(name, run)]
        for name, number in earlier.items():
            if number < oldest:
                self.dropped += 1
            elif not (shown := self._shown(name, pending)):
                numbers[name] = number
                self.kept += 1
                yield name, None
            elif name.endswith(".html"):
                numbers[name] = number
                yield name, _notice(name, shown)
        yield INDEX, json.dumps(numbers, indent=0, sort_keys=True)

    def _oldest_kept(self, earlier: dict[str, int], most_bytes: float, newest: int) -> int:
        sizes: Counter[int] = Counter()
        for name, number in earlier.items():
            sizes[number] += (self._folder / name).stat().st_size
        order = sorted(sizes, reverse=True)
        totals = accumulate(sizes[number] for number in order)
        return min((n for n, total in zip(order, totals, strict=True) if total <= most_bytes), default=newest)

    def _shows_figures(self, name: str, run: RunInfo) -> bool:
        return name in self._numbers and (self._folder / name).read_bytes() != _notice(name, run).encode()

    def _shown(self, name: str, runs: Sequence[RunInfo]) -> RunInfo | None:
        """Returns the first of the runs that a file shows: by its id, or by its label in a machine's name."""
        if not runs or name.startswith("static/"):
            return None
        text = name.encode() + _text(self._folder / name)
        for run in runs:
            labels = [f", {escape(run.label)}{end}" for end in ("<", " (")] if run.label else []
            if any(mark.encode() in text for mark in (run.short_id, *labels)):
                return run
        return None


def _text(path: Path) -> bytes:
    if path.suffix == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return path.read_bytes() if path.suffix == ".html" else b""


def _notice(name: str, run: RunInfo) -> str:
    return NOTICE.format(run=run.short_id, front="../" * name.count("/") + "index.html")


def _take_over(folder: Path) -> set[str]:
    """Lists the files of a site that release 0.2 wrote as kembench's own. Any other folder must be empty."""
    if not folder.exists():
        return set()
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    if not any(folder.glob("static/*/page.js")) or b"kembench</title>" not in _front_page(folder):
        if any(not path.name.startswith(".") and path.name != "CNAME" for path in folder.iterdir()):
            raise UsageError(f"{folder} holds files that `kembench site` did not write; name an empty folder")
        return set()
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    files = {name: path for name, path in files.items() if _UNLISTED.fullmatch(name)}
    owned.write_folder(folder, files, WRITER)
    return set(files)


def _front_page(folder: Path) -> bytes:
    return (folder / "index.html").read_bytes() if (folder / "index.html").is_file() else b""

"""Progress on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as rich
from rich.console import Console

from kembench_harness.progress import Progress

REFRESH_SECONDS = 0.2


class Lines(Progress):
    """One line per stage, for logs."""

    def stage(self, name: str, total: float) -> None:
        self.say(f"{name}...")

    def say(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)


class Bars(Progress):
    """Drawn only when the harness reports, so that no thread runs beside a slice."""

    def __init__(self, display: rich.Progress) -> None:
        self._display = display
        self._task: rich.TaskID | None = None
        self._drawn = 0.0

    def stage(self, name: str, total: float) -> None:
        if self._task is not None:
            self._display.remove_task(self._task)
        self._task = self._display.add_task(name, total=total)

    def reach(self, done: float) -> None:
        if self._task is not None:
            due = time.monotonic() - self._drawn > REFRESH_SECONDS
            self._display.update(self._task, completed=done, refresh=due)
            self._drawn = time.monotonic() if due else self._drawn

    def say(self, text: str) -> None:
        self._display.console.print(text, markup=False, highlight=False)


@contextmanager
def shown() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    with rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
        rich.TextColumn("left"),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    ) as display:
        yield Bars(display)

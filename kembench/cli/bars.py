"""Progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from rich import progress as rich
from rich.console import Console, RenderableType
from rich.segment import SegmentLines

from kembench_harness.progress import Next, Progress

if TYPE_CHECKING:
    from kembench_results.format.model import Run

REFRESH_SECONDS = 0.2
Meanwhile = Callable[[Next], None] | None


class Lines(Progress):
    """One line per stage, for logs. `place` says whose they are, where several work at once.

    `meanwhile` is called while compilers or workers are busy.
    """

    def __init__(self, place: str = "", meanwhile: Meanwhile = None) -> None:
        self._prefix = f"{place}: " if place else ""
        self._meanwhile = meanwhile
        self._waited = False

    def idle(self, before: Next) -> None:
        if self._meanwhile:
            self._meanwhile(before)

    def stage(self, name: str, total: float) -> None:
        self._waited = False
        self.say(f"{name}...")

    def wait(self, seconds: float) -> None:
        if seconds and not self._waited:
            self._waited = True
            self.say("Waiting for a quiet core")

    def say(self, text: str) -> None:
        sys.stderr.write(f"{self._prefix}{text}\n")
        sys.stderr.flush()


class Display(rich.Progress):
    """The bars, under the figures so far. Both vanish at the end."""

    figures: Sequence[RenderableType] = ()

    def get_renderables(self) -> Iterable[RenderableType]:
        return (*self.figures, *super().get_renderables())


class Bars(Lines):
    """Drawn only when the harness reports, so that no thread runs beside a slice."""

    def __init__(self, display: Display, place: str, meanwhile: Meanwhile = None) -> None:
        super().__init__(place, meanwhile)
        self._display = display
        self._task: rich.TaskID | None = None
        self._stage = ""
        self._drawn = 0.0

    def stage(self, name: str, total: float) -> None:
        self._stage = self._prefix + name
        if self._task is None:
            self._task = self._display.add_task(self._stage, total=total)
        else:
            self._display.reset(self._task, description=self._stage, total=total)

    def reach(self, done: float) -> None:
        self._update(completed=done)

    def wait(self, seconds: float) -> None:
        waiting = f"{self._stage} (waiting for a quiet core, {seconds:.0f} s)"
        self._update(description=waiting if seconds else self._stage)

    def so_far(self, run: "Run") -> None:
        """As much of the table as the terminal has room for. Only those rows are analysed."""
        from kembench_results.render import terminal
        from kembench_results.tables import standard
        from kembench_results.tables.view import RunView

        console = self._display.console
        room = console.height - len(self._display.tasks) - 1
        rows = [row for row in run.rows if row.samples.size][: max(room, 0)]
        if rows:
            table = standard.run_table(RunView(run.model_copy(update={"rows": tuple(rows)})))
            table = replace(table, title=f"{self._prefix}{table.title}, so far", facts=())
            lines = console.render_lines(terminal.draw(table, console.width), pad=False)
            self._display.figures = [SegmentLines(lines[:room], new_lines=True)]

    def _update(self, **changes: Any) -> None:
        if self._task is not None:
            due = time.monotonic() - self._drawn > REFRESH_SECONDS
            self._display.update(self._task, refresh=due, **changes)
            self._drawn = time.monotonic() if due else self._drawn

    def say(self, text: str) -> None:
        self._display.console.print(self._prefix + text, markup=False, highlight=False)


@contextmanager
def shown() -> Iterator[Progress]:
    with shown_for_each() as reporter:
        yield reporter("")


@contextmanager
def shown_for_each(meanwhile: Meanwhile = None) -> Iterator[Callable[[str], Progress]]:
    """Gives each place that is named a bar of its own."""
    if not sys.stderr.isatty():
        yield partial(Lines, meanwhile=meanwhile)
        return
    with Display(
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
        yield partial(Bars, display, meanwhile=meanwhile)

"""How the harness reports what it is doing."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from kembench_results.format.model import Run

Next = Literal["checks", "results"]


class Progress:
    """Says nothing. The command line and the containers have subclasses that do."""

    def stage(self, name: str, total: float) -> None:
        """Starts a stage, such as building, that is `total` units long."""

    def reach(self, done: float) -> None:
        """Says how many units of the stage are done."""

    def say(self, text: str) -> None:
        """One line for the user."""

    def wait(self, seconds: float) -> None:
        """The stage has been waiting this long for a quiet core. 0 ends the wait."""

    def idle(self, before: Next) -> None:
        """The harness is waiting for other processes, so this may take a moment to prepare what is next."""

    def so_far(self, run: "Run") -> None:
        """What an interruption would leave now. The time that this takes is lost to measuring."""

"""The errors that reach a user as a message, not as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

# More than the operations of any KEM.
MAX_LISTED = 80


class KembenchError(Exception):
    """Something failed. The message names the cause; the command line exits with 1."""


class UsageError(KembenchError):
    """The call itself is wrong. The command line exits with 2."""


def unknown(what: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a mistyped name, with the nearest matches."""
    choices = sorted(set(known))
    near = get_close_matches(name.lower(), choices, n=3, cutoff=0.5)
    if near:
        return UsageError(f"unknown {what} {name!r}; did you mean {', '.join(near)}?")
    listed = ", ".join(choices[:MAX_LISTED]) + (", ..." if len(choices) > MAX_LISTED else "")
    return UsageError(f"unknown {what} {name!r}" + (f"; choose from {listed}" if choices else ""))

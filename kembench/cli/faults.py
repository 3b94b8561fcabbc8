"""Turns faults of the surroundings, and values that no command can use, into one line and an exit status."""

import errno
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from kembench_results.errors import KembenchError, UsageError

# Options for which an empty value means something, though it is not their default.
MAY_BE_EMPTY = {"cflags", "caption", "notes"}
# Beyond this, integers fit no database column and no system call.
MAX_NUMBER = 2**63 - 1


@contextmanager
def explained() -> Iterator[None]:
    """Any command may meet a full disk or a forbidden folder at any step, so none handles that itself."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except KembenchError as error:
        _stop(str(error), 2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:
        _stop("", 1)
    except OSError as error:
        _stop(_cause(error), 1)
    except RuntimeError as error:
        # Before Python 3.13, Path.resolve reports a loop of links so.
        if not isinstance(error.__context__, OSError):
            raise
        _stop(_cause(error.__context__), 1)
    except ValueError as error:
        # Pydantic takes long to import, so its error is told by its base first.
        from pydantic import ValidationError

        from kembench_results.textfile import explain

        if not isinstance(error, ValidationError):
            raise
        _stop(str(explain(error, f"not a valid {error.title.lower()}")), 2)


def _cause(error: OSError) -> str:
    writing = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    place = str(error.filename or ("cannot write" if writing else ""))
    shown = place if len(place) <= 200 else f"{place[:200]}..."
    return ": ".join(filter(None, (shown, error.strerror or str(error))))


def _stop(message: str, status: int) -> NoReturn:
    # Python would otherwise try again at exit to write what is buffered, and report that too.
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if message:
        with suppress(OSError):
            print(f"error: {message}", file=sys.stderr)
    sys.exit(status)


def refuse_unusable_values(command: Any) -> None:
    """Guards each parameter of a command and of its subcommands."""
    for parameter in command.params:
        parameter.process_value = _guarded(parameter, parameter.process_value)
    for subcommand in getattr(command, "commands", {}).values():
        refuse_unusable_values(subcommand)


def _guarded(parameter: Any, process: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    name = (
        parameter.opts[0]
        if parameter.opts[0].startswith("-")
        else parameter.metavar or parameter.name.upper()
    )

    def guarded(context: Any, given: Any) -> Any:
        if context.resilient_parsing:
            return process(context, given)
        for text in (one for one in _each(given) if isinstance(one, str)):
            if not text.strip() and parameter.default != "" and parameter.name not in MAY_BE_EMPTY:
                raise UsageError(f"{name} is empty; if it comes from a variable, that is not set")
            if any("\ud800" <= character <= "\udfff" for character in text) and not os.path.lexists(text):
                raise UsageError(f"{name}: {text!a} is not valid UTF-8")
        value = process(context, given)
        for number in (one for one in _each(value) if isinstance(one, int | float)):
            if abs(number) > MAX_NUMBER or math.isnan(number):
                raise UsageError(f"{name}: {str(number)[:40]} is out of range")
        return value

    return guarded


def _each(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]

"""Makes a job from what a user asked for. This is the one place where a suite becomes a job."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from kembench_harness.build import toolchain
from kembench_harness.job import Compiler, Job, Selection
from kembench_results.errors import UsageError

if TYPE_CHECKING:
    from kembench_results.suites import Suite

DEFAULT_SELECTORS = ("ml-kem-512", "ml-kem-768", "ml-kem-1024")
_FLAGS = {"selectors": "SELECTOR", "operations": "--operation", "paths": "--path"}


def or_default(selectors: Sequence[str] | None, *other_choices: object) -> Sequence[str]:
    """Returns the selectors, or ML-KEM's if the user chose no selector, suite or folder."""
    return selectors or (() if any(other_choices) else DEFAULT_SELECTORS)


def make_job(
    selectors: Sequence[str] | None = None,
    *,
    operations: Sequence[str] | None = None,
    suite: "str | Suite | None" = None,
    backends: Sequence[str] | None = None,
    extras: Sequence[str] | None = None,
    cc: Sequence[str] | None = None,
    cflags: Sequence[str] | None = None,
    sweep: bool = False,
    elsewhere: bool = False,
    paths: Sequence[Path] | None = None,
    precision: float | None = None,
    **fields: Any,
) -> Job:
    """Makes a job from a command's options. One for `elsewhere` does not depend on this machine's compilers.

    `precision` is in percent. `backends` and `extras` choose from the suite. Other `fields` are a Job's own.
    """
    if precision is not None and not 0 < precision <= 100:
        raise UsageError(f"--precision is in percent, above 0 and at most 100, not {precision:g}")
    try:
        selections = [Selection(selectors=tuple(selectors or ()), operations=tuple(operations or ()))]
        if suite:
            from kembench_results import suites

            if operations and not selectors:
                raise UsageError("a suite names its own operations; give selectors to measure others too")
            loaded = suites.load(suite) if isinstance(suite, str) else suite
            needed = [
                Selection(selectors=names, operations=timed)
                for names, timed in loaded.selections(backends or (), extras or ())
            ]
            selections = needed + (selections if selectors else [])
            selections += [Selection()] if paths and loaded.file.with_paths else []
            fields["suite"] = loaded.copy
            fields["profile"] = fields.get("profile") or loaded.needs_profile
        return Job(
            selections=tuple(selections),
            compilers=_compilers(cc or (), cflags or (), sweep, elsewhere),
            paths=tuple(path.absolute() for path in paths or ()),
            precision=None if precision is None else precision / 100,
            **fields,
        )
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        name = next((part for part in reversed(fault["loc"]) if isinstance(part, str)), "")
        raise UsageError(f"{_FLAGS.get(name, f'--{name}')}: {fault['msg']}") from None


def _compilers(
    cc: Sequence[str], cflags: Sequence[str], sweep: bool, elsewhere: bool
) -> tuple[Compiler, ...]:
    names: Sequence[str | None] = cc
    if sweep:
        names = cc or [name for name in toolchain.SWEEP_COMPILERS if elsewhere or shutil.which(name)]
        cflags = [f"{level} {flags}".strip() for level in toolchain.SWEEP_LEVELS for flags in cflags or [""]]
    lines: Sequence[str | None] = cflags or [None]
    return tuple(Compiler(cc=name, cflags=flags) for name in names or [None] for flags in lines)

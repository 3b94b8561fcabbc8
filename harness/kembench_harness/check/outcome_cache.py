"""Keeps what the gates found out about a binary, so that they need not run on it again."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from kembench_harness import cache
from kembench_harness.build import toolchain
from kembench_harness.build.graph import digest
from kembench_harness.build.subject import Built
from kembench_harness.catalog.foreign import rsp_files
from kembench_harness.check.subject import Covered, Skipped
from kembench_harness.host import machine
from kembench_results.settings import Settings

T = TypeVar("T")
OUTCOME = TypeAdapter(tuple[bool, Covered | str | None])
# Keys of a manifest that only say where the code lies, or how to show it.
IRRELEVANT = {"manifests", "root", "sources", "include_dirs", "title", "caveat", "timed_work"}


def remembered(subject: Built, question: object, shape: TypeAdapter[T], find: Callable[[], T]) -> T:
    """Returns the cached answer for this binary, claims and gates, or `find()`. A fault is not kept."""
    path = Settings().cache_dir / "checks" / f"{digest(_gates(), _identity(subject), question)[:32]}.json"
    cache.provide(path, lambda draft: draft.write_bytes(shape.dump_json(find())))
    return shape.validate_json(path.read_bytes())


def passed_before(
    subject: Built, question: object, gate: Callable[[], Covered | str | None]
) -> Covered | str | None:
    """Returns or raises what the gate does, from the cache unless that was a fault."""

    def outcome() -> tuple[bool, Covered | str | None]:
        try:
            return False, gate()
        except Skipped as why:
            return True, str(why)

    skipped, detail = remembered(subject, question, OUTCOME, outcome)
    if skipped:
        raise Skipped(detail)
    return detail


def _identity(subject: Built) -> tuple[Any, ...]:
    own = subject.implementation
    return (
        subject.binary_digest,
        subject.worker_command,
        subject.library,
        toolchain.openssl_version(subject.toolchain.command) if "crypto" in own.libraries else "",
        own.model_dump_json(exclude=IRRELEVANT),
        [(path.stat().st_size, path.stat().st_ctime_ns) for path in rsp_files.of(own) if path.exists()],
        [_identity(member) for member in subject.members],
    )


@functools.cache
def _gates() -> str:
    """Returns a digest of the gates' code and of the CPU's features, by which a binary may choose a path."""
    package = Path(__file__).parents[1]
    files = sorted([*package.glob("check/**/*.py"), *package.glob("worker/*.py"), package / "kinds.py"])
    return digest([file.read_bytes() for file in files], sorted(machine.features()))

"""A build with what the gates found, and its record in a run."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from kembench_harness.build import providers
from kembench_harness.build.subject import Built, Failure
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.worker import ON_WALL_CLOCK, Description, Fault, Worker
from kembench_results.format import claims, model
from kembench_results.format.model import one_line
from kembench_results.format.supported import supported

VALIDATION, PARENT = "key validation", "parent's claim"
MAX_EXEMPTIONS, MAX_LIBRARIES = 200, 100
RUNTIME = re.compile(r"|c|m|dl|rt|pthread|gcc_s|stdc\+\+|ld-.*|asan|ubsan")
Outcome = Literal["passed", "partial", "failed", "skipped"]


@dataclass(frozen=True)
class Covered:
    """What a gate that found no fault has looked at.

    `reached` is set if it ran out of time, and says how far it got. `exemptions` are what its outcome does
    not speak for. `note` is a sentence to show beside the build's figures.
    """

    detail: str
    reached: str = ""
    exemptions: tuple[str, ...] = ()
    note: str = ""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Returns what several parts of one gate have covered together."""
        return cls(
            "; ".join(part.detail for part in parts if part.detail),
            ", ".join(part.reached for part in parts if part.reached),
            tuple(dict.fromkeys(exemption for part in parts for exemption in part.exemptions)),
        )


class Skipped(Exception):
    """The check does not apply, for the reason given."""


@dataclass(frozen=True, eq=False)
class Checked(Built):
    description: Description = field(default_factory=Description)
    checks: tuple[model.Check, ...] = ()
    # The tree's variant whose first record someone else's folder gives.
    twin: Implementation | None = None
    # The digest of its first known-answer record, where its manifest has none.
    first_record: str = ""
    constant_time: tuple[model.ConstantTime, ...] = ()
    exemptions: tuple[model.Exemption, ...] = ()
    vector_code: model.VectorCode = ""
    extensions: tuple[Path, ...] = ()
    # Operations that get no figure although the build has passed, each with the reason.
    refusals: Mapping[str, tuple[Failure, str]] = field(default_factory=dict)

    def start(self, pass_fds: Sequence[int] = ()) -> Worker:
        binary = self.binary and self.binary.loading(*self.extensions)
        return self.extended(Built.start(replace(self, binary=binary), pass_fds))

    def extended(self, worker: Worker) -> Worker:
        for path in self.extensions:
            worker.request("extend", str(path))
        return worker

    @property
    def protocols(self) -> list[str]:
        """The names of the protocols whose round trips it offers."""
        offered = self.description.operations
        return [name.removesuffix("-rtt") for name in offered if offered[name] & ON_WALL_CLOCK]

    def refusing(self, operations: Iterable[str], failure: Failure, reason: str) -> Self:
        refused = dict.fromkeys(operations, (failure, one_line(reason)))
        offered = dict.fromkeys(refused, 0) | self.description.operations
        description = replace(self.description, operations=offered)
        return replace(self, description=description, refusals={**self.refusals, **refused})

    def with_facts(self, facts: Mapping[str, int]) -> Self:
        return replace(self, description=replace(self.description, facts={**self.description.facts, **facts}))

    def noting(
        self, name: str, outcome: Outcome, detail: str, reached: str = "", exemptions: Iterable[str] = ()
    ) -> Self:
        """Returns the build with one more check on record."""
        check = model.Check(
            name=name,
            outcome=outcome,
            detail=model.as_log(detail),
            reached=one_line(reached),
            exemptions=tuple(map(one_line, exemptions))[:MAX_EXEMPTIONS],
        )
        return replace(self, checks=(*self.checks, check))

    def remarking(self, note: str) -> Self:
        """Returns the build with a sentence that every output shows beside its figures."""
        return replace(self, notes=(*self.notes, note))

    def failing(self, name: str, fault: Fault) -> Self:
        return self.noting(name, "failed", str(fault)).refused("failed", f"{name}: {fault}", fault.log)

    def after(self, name: str, check: Callable[[], Covered | str | None]) -> Self:
        """Runs a check, which returns what it covered or raises `Fault` or `Skipped`. None adds nothing."""
        try:
            found = check()
        except Skipped as why:
            return self.noting(name, "skipped", str(why))
        except Fault as fault:
            return self.failing(name, fault)
        if found is None:
            return self
        covered = Covered(found) if isinstance(found, str) else found
        outcome: Outcome = "partial" if covered.reached else "passed"
        noted = self.noting(name, outcome, covered.detail, covered.reached, covered.exemptions)
        return noted.remarking(covered.note) if covered.note else noted

    def passed(self, name: str) -> bool:
        return any(check.name == name and check.outcome == "passed" for check in self.checks)

    def variant(self) -> model.Variant:
        """Returns the manifest's description, with the inherited claim and the sizes that were found."""
        own = self.implementation
        update: dict[str, object] = {"known_answers": own.kat1_sha256 or self.first_record}
        if own.parent and own.parent.security and not own.security:
            same, unproven = self.passed(PARENT), claims.UNPROVEN.format(parent=own.parent.name)
            security, claimed = (own.parent.security, own.parent.claimed) if same else (unproven, "")
            update |= {
                "security": security,
                "notion": claims.notion(security),
                "claimed": own.claimed or claimed,
            }
        if not own.sizes and self.description.sizes:
            update["sizes"] = model.Sizes(**self.description.sizes)
        return supported(own.describe().model_copy(update=update))

    def _libraries(self) -> tuple[str, ...]:
        """Returns the names of the shared libraries that it links, such as `crypto`, besides the runtime."""
        files = self.binary.needed() if self.binary else []
        names = (re.sub(r"^(.*/)?(lib)?|\.so\b.*", "", one_line(file, 200)) for file in files)
        return tuple(dict.fromkeys(name for name in names if not RUNTIME.fullmatch(name)))[:MAX_LIBRARIES]

    def record(self) -> model.Build:
        return model.Build(
            variant=self.implementation.variant,
            backend=self.implementation.backend,
            toolchain=model.Compilation(
                name=self.toolchain.name,
                version=self.toolchain.version,
                flags=one_line(" ".join(self.flags)),
            ),
            revision=self.revision,
            source_digest=self.source_digest,
            binary_digest=self.binary_digest,
            validates_inputs=self.passed(VALIDATION),
            vector_code=self.vector_code,
            upstream=providers.upstream(self.implementation),
            timed_work=self.implementation.timed_work,
            notes=tuple(map(one_line, self.notes)),
            members=tuple(member.name for member in self.members),
            checks=self.checks,
            constant_time=self.constant_time,
            exemptions=self.exemptions,
            log=model.as_log(self.log),
            code_bytes=self.code_bytes,
            libraries=self._libraries(),
            facts=self.description.facts,
        )

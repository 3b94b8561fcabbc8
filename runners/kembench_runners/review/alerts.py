"""Lists what a change does to a build that no check can refuse, and that a reviewer must therefore read."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kembench_harness.catalog.manifest import Implementation
from kembench_harness.pipeline import Outcome
from kembench_results.format.model import Build, Exemption, Variant, one_line
from kembench_runners.review.findings import Alert, AlertKind

# The keys of a manifest that say what a build promises, and so which checks it gets.
CLAIMS = ("security", "claimed", "level", "caveat", "failure_rate", "validates_inputs", "kind", "timed_work")
DIGESTS = ("kat1_sha256", "kat3_tampered_sha256", "answers")


@dataclass(frozen=True)
class State:
    """A build at one revision: its manifest, its checks if it had any, and what its code declares public."""

    found: Implementation
    checked: Outcome | None
    declared: Sequence[Exemption]

    @property
    def variant(self) -> Variant:
        """With the sizes and the first record that the build gave, where the manifest has none."""
        return self.checked.variant if self.checked and self.checked.variant else self.found.describe()


def of(base: State | None, head: State, baseline: Build | None = None) -> Iterator[Alert]:
    """Yields the alerts of one build. A new one's exemptions are those that its `baseline` lacks."""

    def alert(kind: AlertKind, what: str, before: object = "", after: object = "") -> Alert:
        texts = (one_line("" if value is None else str(value)) for value in (what, before, after))
        return Alert(
            build=head.found.name, kind=kind, what=next(texts), before=next(texts), after=next(texts)
        )

    if base:
        for key in CLAIMS:
            if (before := getattr(base.found, key)) != (after := getattr(head.found, key)):
                yield alert("claim", key, before, after)
        recorded = [key for key in DIGESTS if getattr(base.found, key) != getattr(head.found, key)]
        for key in recorded:
            yield alert(
                "known answer", key, _short(getattr(base.found, key)), _short(getattr(head.found, key))
            )
        old, new = base.variant, head.variant
        if not recorded and "" != old.known_answers != new.known_answers != "":
            yield alert(
                "known answer",
                "the bytes that it gives",
                _short(old.known_answers),
                _short(new.known_answers),
            )
        if base.found.security == head.found.security and old.security != new.security and _passed(head):
            yield alert("claim", "security", old.security, new.security)
        for name, size in old.sizes if old.sizes and new.sizes else ():
            if size != (now := getattr(new.sizes, name)):
                yield alert("size", name, f"{size:,}", f"{now:,}")
    earlier = base.checked.build if base and base.checked else baseline
    known = Counter(map(_identity, base.declared if base else baseline.exemptions if baseline else ()))
    for exemption in head.declared:
        known[_identity(exemption)] -= 1
        if known[_identity(exemption)] < 0:
            yield alert("exemption", "constant time", after=exemption)
    if not head.checked or not _passed(head) or (base and not _passed(base)):
        return
    checks = {check.name: check for check in head.checked.build.checks}
    had = {(check.name, text) for check in (earlier.checks if earlier else ()) for text in check.exemptions}
    said = {exemption.what for exemption in head.declared}
    for name, text in ((c.name, text) for c in checks.values() for text in c.exemptions):
        if (name, text) not in had and text not in said:
            yield alert("exemption", name, after=text)
    for check in earlier.checks if base and earlier else ():
        now = checks.get(check.name)
        if check.outcome in ("passed", "partial") and now and now.outcome == "skipped":
            yield alert("exemption", check.name, "checked", f"skipped: {now.detail}")


def _passed(state: State) -> bool:
    return state.checked is not None and state.checked.status == "ok"


def _identity(exemption: Exemption) -> tuple[str, str, str]:
    """Leaves the line out, which any edit above it moves."""
    return exemption.what, exemption.place.file, exemption.place.function


def _short(value: object) -> str:
    if isinstance(value, tuple) and value:
        return f"{len(value)} answers ({hashlib.sha256(repr(value).encode()).hexdigest()[:8]})"
    return str(value or "")[:12]

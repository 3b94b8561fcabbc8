"""Writes a review as Markdown: first what a reviewer must not miss, then speed, stack and code size.

A fork controls the findings. So every text of theirs is shown as code, and the headline is worked out here.
"""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from kembench_results.format.model import one_line
from kembench_runners.review.findings import (
    OFF,
    Alert,
    AlertKind,
    Footprint,
    Gate,
    Newcomer,
    Review,
    Timing,
    some,
)

FOLDED = ("unsupported", "no difference", "unchanged")
ORDER = ("failed", "slower", "mixed", "faster", "new", "inconclusive", "other work", "not measured", *FOLDED)
ALERT_HEAD = "| Read first | Build | What | Base | Head |\n|---|---|---|---|---|"
GATE_HEAD = "| Build | Checks | Detail |\n|---|---|---|"
NEW_HEAD = (
    "| New build | Claims | Level | pk | sk | ct | ss | Stack | Code |\n|---|---|--:|--:|--:|--:|--:|--:|--:|"
)
EXEMPT_HEAD = "| Build | Not covered by its checks |\n|---|---|"
ROW_HEAD = "| Build | Operation | Verdict | Change (95%) | Base | Head |\n|---|---|---|--:|--:|--:|"
BYTES_HEAD = "| Build | Bytes of | Change | Base | Head |\n|---|---|--:|--:|--:|"
ALERTS: dict[AlertKind, str] = {
    "claim": "changed claim",
    "known answer": "changed known answers",
    "size": "changed size",
    "exemption": "new exemption",
    "build": "removed build",
}


def _code(text: str, limit: int = 400) -> str:
    """Returns a code span, inside which GitHub makes no links, mentions or markup."""
    plain = one_line(text, limit).replace("`", "'").replace("|", "\N{BROKEN BAR}").replace("\\", "/")
    return f"`{plain.replace('<', chr(0x2039))}`" if plain else ""


def headline(review: Review) -> str:
    """Sums the review up. Alerts come before the count of passes, which they qualify."""
    if not (review.gates or review.timings or review.alerts):
        return "no variant is affected"
    kinds = {alert.kind for alert in review.alerts}
    parts = [", ".join(words for kind, words in ALERTS.items() if kind in kinds)]
    passed = {gate.build for gate in review.gates if gate.status in ("ok", "as at the base")}
    builds, outcome = (review.failures, "failed") if review.failures else (len(passed), "passed the checks")
    if review.problem and not review.failures:
        parts.append("nothing was compared")
    elif builds:
        parts.insert(0 if review.failures else 1, f"{builds} build{'s' * (builds > 1)} {outcome}")
    verdicts: Counter[str] = Counter(timing.verdict for timing in review.timings)
    counts = [f"{verdicts[verdict]} {verdict}" for verdict in ORDER[1:] if verdict in verdicts]
    parts.append(f"rows: {', '.join(counts)}" if counts else "")
    return "; ".join(filter(None, parts)) or "no affected build is on by default"


def _alert_rows(alerts: Sequence[Alert]) -> list[str]:
    """Returns each alert once, since shared code and a variant's back ends give many builds the same."""
    builds: dict[tuple[AlertKind, str, str, str], list[str]] = {}
    for alert in sorted(alerts, key=lambda alert: get_args(AlertKind).index(alert.kind)):
        builds.setdefault((alert.kind, alert.what, alert.before, alert.after), []).append(alert.build)
    return [
        f"| **{ALERTS[kind]}** | {_code(some(names))} | {' | '.join(map(_code, texts))} |"
        for (kind, *texts), names in builds.items()
    ]


def _is_open(gate: Gate) -> bool:
    return gate.status in ("failed", "as at the base", "not built") and gate.detail != OFF


def _gate_row(gate: Gate) -> str:
    status = "fails, as at the base" if gate.status == "as at the base" else gate.status
    target = f" for {_code(gate.target)}" if gate.target else ""
    return f"| {_code(gate.build)}{target} | {status} | {_code(gate.detail)} |"


def _bytes_row(row: Footprint) -> str:
    share = f" ({row.head / row.base - 1:+.1%})" if row.base else ""
    change = f"{row.head - row.base:+,}{share}" if row.head != row.base else ""
    return f"| {_code(row.build)} | {_code(row.what)} | {change} | {row.base:,} | {row.head:,} |"


def _new_row(new: Newcomer) -> str:
    sizes = new.sizes.model_dump().values() if new.sizes else [None] * 4
    counts = (new.level, *sizes, new.stack_bytes, new.code_bytes)
    figures = " | ".join("" if count is None else f"{count:,}" for count in counts)
    return f"| {_code(new.build)} | {_code(new.security) or 'nothing'} | {figures} |"


def _exempt_rows(gates: Sequence[Gate]) -> list[str]:
    """Returns each exemption once, since shared code gives many builds the same."""
    builds: dict[str, list[str]] = {}
    for gate in gates:
        for text in gate.exempted:
            builds.setdefault(text, []).append(gate.build)
    return [f"| {_code(some(names))} | {_code(text, 1000)} |" for text, names in builds.items()]


def _timing_row(row: Timing) -> str:
    build = _code(row.build) + (f" against {_code(row.against)}" if row.against else "")
    change = "{:+.1%} ({:+.1%} to {:+.1%})".format(*(value - 1 for value in row.ratio)) if row.ratio else ""
    medians = " | ".join(
        "" if value is None else f"{value:,.0f} {row.unit}" for value in (row.base, row.head)
    )
    verdict = f"**{row.verdict}**" if row.verdict in ORDER[:4] else row.verdict
    return f"| {build} | {_code(row.operation)} | {verdict} {_code(row.reason)} | {change} | {medians} |"


def markdown(review: Review, limit: int, footer: str = "") -> str:
    """Returns the report in at most `limit` bytes. Whole rows are dropped, the least telling first."""
    timings = sorted(review.timings, key=lambda row: ORDER.index(row.verdict))
    gates = sorted(review.gates, key=lambda gate: gate.status != "failed")
    blocks = [
        ("", ALERT_HEAD, _alert_rows(review.alerts)),
        ("", GATE_HEAD, [_gate_row(gate) for gate in gates if _is_open(gate)]),
        ("", "", [_code(review.problem)] if review.problem else []),
        ("", NEW_HEAD, [_new_row(new) for new in review.newcomers]),
        ("", ROW_HEAD, [_timing_row(row) for row in timings if row.verdict not in FOLDED]),
        ("", BYTES_HEAD, [_bytes_row(row) for row in review.footprints if row.base != row.head]),
        ("", "", [f"- {_code(note, 1000)}" for note in review.notes]),
        ("What the checks do not cover", EXEMPT_HEAD, _exempt_rows(review.gates)),
        ("Checks", GATE_HEAD, [_gate_row(gate) for gate in gates if not _is_open(gate)]),
        ("Rows that did not move", ROW_HEAD, [_timing_row(row) for row in timings if row.verdict in FOLDED]),
        (
            "Stack and code that did not move",
            BYTES_HEAD,
            [_bytes_row(r) for r in review.footprints if r.base == r.head],
        ),
    ]
    parts = [f"## kembench: {headline(review)}"]
    # The reserve is for the folds and the line on what was dropped.
    room, dropped = limit - len(parts[0]) - len(footer.encode()) - 600, 0
    for fold, head, rows in blocks:
        kept: list[str] = []
        room -= len(head) + 3
        for row in rows:
            room -= len(row.encode()) + 1
            if room >= 0:
                kept.append(row)
        dropped += len(rows) - len(kept)
        if kept:
            body = "\n".join([head, *kept]).strip()
            parts.append(
                f"<details><summary>{fold} ({len(rows)})</summary>\n\n{body}\n\n</details>" if fold else body
            )
    if dropped:
        parts.append(f"{dropped} more lines are left out; the job's artifact has them all.")
    return "\n\n".join([*parts, *filter(None, [footer])]) + "\n"

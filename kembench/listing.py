"""Tables of the catalog and of its checks. Internal."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from kembench_harness.build import selection, toolchain
from kembench_harness.build.subject import Subject
from kembench_harness.catalog import Catalog
from kembench_harness.check import constant_time
from kembench_harness.job import Compiler
from kembench_harness.pipeline import Outcome, Outcomes
from kembench_results.tables import Cell, Column, Section, Table, cells

SIZES = ("pk", "sk", "ct", "ss")


def entries(selectors: Sequence[str], paths: Sequence[Path]) -> list[dict[str, Any]]:
    catalog = Catalog(paths=paths)
    matches = [found for selector in selectors for found in catalog.matching(selector)]
    chain = toolchain.resolve(Compiler())
    listed = []
    for found in {found.name: found for found in matches or catalog.everything()}.values():
        subject = selection.resolve(Subject(found, chain), catalog)
        listed.append(
            {
                "variant": found.variant,
                "backend": found.backend,
                "available": not subject.failure,
                "reason": subject.reason,
                "default": found.default and not found.provider,
                "features": list(found.features),
                **found.describe().model_dump(),
            }
        )
    return listed


def catalog_table(listed: Sequence[dict[str, Any]]) -> Table:
    rows = []
    for variant, group in groupby(listed, lambda entry: entry["variant"]):
        builds = list(group)
        first = builds[0]
        lacking = [build for build in builds if not build["available"]]
        rows.append(
            [
                Cell(variant),
                Cell(", ".join(build["backend"] for build in builds if build["available"])),
                Cell(
                    ", ".join(build["backend"] for build in lacking),
                    notes=tuple(cells.sentence(build["reason"]) for build in lacking),
                    tone="muted",
                ),
                *(cells.number((first["sizes"] or {}).get(name)) for name in SIZES[:3]),
                Cell(first["security"]),
            ]
        )
    columns = [
        Column("Variant"),
        Column("Back ends", wraps=True),
        Column("Unavailable", wraps=True),
        *(Column(name, unit="bytes", numeric=True) for name in SIZES[:3]),
        Column("Claimed security", wraps=True),
    ]
    return Table("Variants", columns, [Section(rows)], ["`kembench list --json` adds each variant's caveat."])


def checks_table(report: Outcomes) -> Table:
    several = len({outcome.build.toolchain.name for outcome in report.outcomes}) > 1
    rows = [
        [
            Cell(f"{outcome.build.variant}/{outcome.build.backend}"),
            *([Cell(outcome.build.toolchain.name)] if several else []),
            Cell(outcome.status, tone="good")
            if outcome.status == "ok"
            else Cell(outcome.status, mark=outcome.status),
            Cell(outcome.reason or _covered(outcome)),
        ]
        for outcome in report.outcomes
    ]
    columns = [Column("Build"), *([Column("Toolchain")] if several else []), Column("Status")]
    statuses = [outcome.status for outcome in report.outcomes]
    summary = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
    return Table("Checks", [*columns, Column("Detail", wraps=True)], [Section(rows)], [f"{summary}."])


def _covered(outcome: Outcome) -> str:
    checks = outcome.build.checks
    passed = ", ".join(check.name for check in checks if check.outcome == "passed")
    skipped = (f"skipped {check.name}: {check.detail}" for check in checks if check.outcome == "skipped")
    limits = (check.detail.partition("; ")[2] for check in checks if check.name == constant_time.NAME)
    return "; ".join([passed, *filter(None, limits), *skipped])

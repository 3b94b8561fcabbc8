"""The table of the catalog, and the summary of many failed builds. Internal."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

from kembench_harness.build import selection, toolchain
from kembench_harness.build.subject import Subject
from kembench_harness.catalog import Catalog
from kembench_harness.job import Compiler
from kembench_results.tables import Cell, Column, Section, Table, cells

SIZES = ("pk", "sk", "ct", "ss")
# With fewer builds than this, the rows themselves are the summary.
MANY_BUILDS = 10
EXAMPLES = 3


def entries(selectors: Sequence[str], paths: Sequence[Path]) -> list[dict[str, Any]]:
    with ThreadPoolExecutor(1) as thread:
        # The compiler answers while the manifests are read, and its answers are remembered.
        thread.submit(lambda: toolchain.openssl_version(toolchain.resolve(Compiler()).command))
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
                "parent": found.parent.name if found.parent else "",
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
                Cell(
                    first["security"]
                    or (first["parent"] and f"unproven if it differs from {first['parent']}")
                ),
            ]
        )
    columns = [
        Column("Variant"),
        Column("Back ends", wraps=True),
        Column("Unavailable", wraps=True),
        *(Column(name, unit="bytes", numeric=True) for name in SIZES[:3]),
        Column("Security", wraps=True),
    ]
    notes = ["`kembench list --json` adds each variant's caveat."]
    if any(entry["kind"] == "kem" and not entry["sizes"] for entry in listed):
        later = "Blank sizes, and the estimates that can lower a claim, are known only once the code is built"
        notes.insert(0, f"{later}; `kembench run` shows them.")
    return Table("Variants", columns, [Section(rows)], notes)


def by_cause(builds: Iterable[tuple[str, str, str]]) -> list[str]:
    """Returns a line for each cause of failure, if there are many builds: each a name, status and reason."""
    listed = list(builds)
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, status, reason in listed if len(listed) >= MANY_BUILDS else ():
        if status != "ok":
            groups[status, _cause(reason)].append(name)
    lines = []
    for (status, cause), names in sorted(groups.items(), key=lambda group: -len(group[1])):
        more = ", ..." if len(names) > EXAMPLES else ""
        lines.append(f"{len(names)} {status}: {cause} ({', '.join(names[:EXAMPLES])}{more}).")
    return lines


def _cause(reason: str) -> str:
    """Returns it without the places, numbers and digests that differ from one folder to the next."""
    if reason.startswith("does not compile"):
        return "does not compile"
    reason = re.sub(r"(?<!\S)/\S+", "FILE", reason.partition(";")[0])
    return re.sub(r"\b(?:[0-9a-f]{16,}|(?<!returns )\d+(?:,\d{3})*)\b", "N", reason).rstrip(".")

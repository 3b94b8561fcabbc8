"""Decides which of a project's KEMs are its own, and says why the others are left out."""

import re
from collections.abc import Sequence
from pathlib import Path

from kembench_harness.adopt.model import Candidate, Findings
from kembench_harness.adopt.project import ENCAPSULATES, VENDORED, Project


def choose(project: Project, found: Sequence[Candidate], findings: Findings, known: set[Path]) -> None:
    """Adds the candidates to the findings, with a `doubt` where needed. `known` folders are accounted for."""
    fit = [one for one in found if not one.doubt]
    unfit = {one.enc: one for one in found if one.doubt}
    for enc, one in unfit.items():
        if not any(enc in other.calls or (enc[0] in other.read and not one.calls) for other in fit):
            findings.left_out[f"{enc[1]} in {project.shown(enc[0])}"] = one.doubt
    seen = {path for one in found for path in (one.enc[0], *one.read)}
    names = {one.enc[1] for one in found}
    rest = (path for path in project.sources if path not in seen and known.isdisjoint(path.parents))
    strays = {path: name for path in rest if (name := _kem_in(project, path))}
    for path, name in strays.items():
        if name not in names:
            findings.left_out[project.shown(path)] = f"it defines {name}, which no variant uses"
    rivals = [*unfit, *((path, name) for path, name in strays.items() if name not in names)]
    has_own_code = any(
        not _vendor(project, path) and not project.is_program(path) for path in project.sources
    )
    for one in fit:
        if outer := next((other for other in fit if one.enc in other.calls), None):
            one.doubt = f"it is a part of {outer.enc[1]}"
        elif rival := next(
            (rival for rival in rivals if _seems_borrowed(project, one, rival[0], unfit.get(rival))), None
        ):
            one.doubt = f"the project's own KEM may be {rival[1]} in {project.shown(rival[0])}"
        elif has_own_code and (vendor := _vendor(project, one.enc[0])):
            one.doubt = f"it lies in {vendor}, and so may not be the project's own"
    findings.candidates += fit


def _kem_in(project: Project, path: Path) -> str:
    code = project.code(path)
    found = ENCAPSULATES.search(code) if re.search(r"(?i)decap|kem_?dec", code) else None
    return found[1] if found and not project.is_program(path) else ""


def _vendor(project: Project, path: Path) -> str:
    return next((part for part in Path(project.shown(path)).parts[:-1] if VENDORED.fullmatch(part)), "")


def _seems_borrowed(project: Project, one: Candidate, rival: Path, compiled: Candidate | None) -> bool:
    """Tells whether a KEM lies below code that looks like another, or apart from code that builds on it."""
    if rival in one.read or _vendor(project, rival):
        return False
    apart = Path(project.shown(rival)).parts[0] != Path(project.shown(one.enc[0])).parts[0]
    builds_on_it = compiled and one.enc in compiled.calls and rival.parent != one.enc[0].parent
    return rival.parent in one.enc[0].parent.parents or bool(builds_on_it and apart)

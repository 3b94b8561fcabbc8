"""Where a run's figures come from: the facts under every table."""

import re
from collections.abc import Sequence
from datetime import UTC
from weakref import WeakKeyDictionary

from kembench_results.analysis import Result
from kembench_results.format.model import Run
from kembench_results.format.runfile import SHORT_ID
from kembench_results.tables.view import RunView

MAX_COMPILERS = 4
# What a CPU is called when only its instruction set is known.
GENERIC = ("x86", "aarch64", "armv", "generic")
UNITS = {
    "cycles": "core cycles",
    "est-cycles": "core cycles estimated from timer ticks",
    "ticks": "timer ticks, not core cycles",
    "ns": "nanoseconds",
}

# Each of a view's tables asks for them, and they take a walk through all its rows.
_known: WeakKeyDictionary[RunView, list[tuple[str, str]]] = WeakKeyDictionary()


def design(microarchitecture: str) -> str:
    """Returns a microarchitecture's usual spelling. Version 0.1 recorded `zen4` for Zen 4."""
    name, *later = microarchitecture.partition(" or later")
    if not name.islower() or name.startswith(GENERIC):
        return microarchitecture
    spaced = re.sub(r"(?<=[a-z]{3})(?=\d)|(?<!sky)(?<=\w)(?=(lake|bridge|rapids)\b)|_", " ", name)
    return spaced.title().replace("Avx ", "AVX-") + "".join(later)


def known_design(microarchitecture: str) -> str:
    """Returns the `design`, or nothing if the name says no more than the architecture."""
    return "" if microarchitecture.startswith(GENERIC) else design(microarchitecture)


def facts(view: RunView) -> list[tuple[str, str]]:
    if view not in _known:
        _known[view] = _facts(view)
    return list(_known[view])


def _facts(view: RunView) -> list[tuple[str, str]]:
    run = view.run
    machine = run.machine
    kind = ", ".join(filter(None, [design(machine.microarchitecture), machine.architecture]))
    share = quiet_share(view)
    found = {
        "CPU": f"{machine.cpu} ({kind})" + (f', "{machine.label}"' if machine.label else ""),
        "Counter": _counter(view),
        "Conditions": _conditions(run),
        "Quiet slices": "" if share is None else f"{share:.0%}",
        "Compilers": _compilers(run),
        "Constant time": "" if any(b.constant_time for b in run.builds) else "this run holds no outcome",
        "Run": _identity(view),
    }
    return [(label, text) for label, text in found.items() if text]


def quiet_share(view: RunView, results: Sequence[Result] | None = None) -> float | None:
    """The share of screened slices in which the worker had the core to itself."""
    if view.run.origin == "imported":
        return None
    probed = [r.figures for r in results or view.results if r.row.screened and not r.row.unit]
    total = sum(figures.slices for figures in probed)
    return sum(figures.quiet_slices for figures in probed) / total if total else None


def _units(view: RunView) -> list[str]:
    counted = [result for result in view.results if not result.row.unit] or view.results
    return list(dict.fromkeys(result.figures.unit for result in counted))


def _counter(view: RunView) -> str:
    counter = view.run.counter
    rate = f" at {counter.hertz / 1e6:,.0f} MHz" if counter.hertz and counter.kind == "timer" else ""
    if view.run.origin == "imported":
        return f"{counter.name}{rate}; figures as the tool gave them"
    meanings = (f"{unit} are {UNITS[unit]}" for unit in _units(view))
    return "; ".join([f"{counter.name}{rate}", *meanings])


def _conditions(run: Run) -> str:
    return ", ".join(f"{name} {state}" for name, state in run.machine.conditions.items() if state)


def compiler(name: str, version: str) -> str:
    command, _, flags = name.partition(" ")
    if command in version:
        return f"{version} {flags}".strip()
    return f"{name} ({version})" if version else name


def _compilers(run: Run) -> str:
    toolchains = {build.toolchain.name: build.toolchain.version for build in run.builds}
    named = [compiler(name, version) for name, version in toolchains.items()]
    more = len(named) - MAX_COMPILERS
    return "; ".join(named[:MAX_COMPILERS]) + (f"; and {more} more" if more > 0 else "")


def _identity(view: RunView) -> str:
    run, environment = view.run, view.run.environment
    commit, dash, state = environment.commit.partition("-")
    parts = [
        view.id[:SHORT_ID],
        f"{run.created.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if run.created.timestamp() else "undated",
        f"imported from {run.source or 'another tool'}" if run.origin == "imported" else "",
        "synthetic data, not a measurement" if run.origin == "synthetic" else "",
        "interrupted" if run.interrupted else "",
        f"continuing run {run.resumes[:SHORT_ID]}" if run.resumes else "",
        f"kembench {environment.kembench}" if environment.kembench else "",
        f"commit {commit[:SHORT_ID]}{dash}{state}" if commit else "",
    ]
    return ", ".join(filter(None, parts))

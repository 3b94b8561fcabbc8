"""Where a run's figures come from: the facts under every table, and a paragraph for a paper."""

from datetime import UTC

from kembench_results.format.model import Run
from kembench_results.format.runfile import SHORT_ID
from kembench_results.tables.view import RunView

MAX_COMPILERS = 4
UNITS = {
    "cycles": "core cycles",
    "est-cycles": "core cycles estimated from timer ticks",
    "ticks": "timer ticks, not core cycles",
    "ns": "nanoseconds",
}


def facts(view: RunView) -> list[tuple[str, str]]:
    run = view.run
    machine = run.machine
    kind = ", ".join(filter(None, [machine.microarchitecture, machine.architecture]))
    share = quiet_share(view)
    found = {
        "CPU": f"{machine.cpu} ({kind})" + (f', "{machine.label}"' if machine.label else ""),
        "Counter": _counter(view),
        "Conditions": _conditions(run),
        "Quiet slices": "" if share is None else f"{share:.0%}",
        "Compilers": _compilers(run),
        "Run": _identity(view),
    }
    return [(label, text) for label, text in found.items() if text]


def quiet_share(view: RunView) -> float | None:
    """The share of screened slices in which the worker had the core to itself."""
    if view.run.origin == "imported":
        return None
    probed = [result.figures for result in view.results if result.row.screened and not result.row.unit]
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


def _compiler(name: str, version: str) -> str:
    command, _, flags = name.partition(" ")
    if command in version:
        return f"{version} {flags}".strip()
    return f"{name} ({version})" if version else name


def _compilers(run: Run) -> str:
    toolchains = {build.toolchain.name: build.toolchain.version for build in run.builds}
    named = [_compiler(name, version) for name, version in toolchains.items()]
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
        f"kembench {environment.kembench}" if environment.kembench else "",
        f"commit {commit[:SHORT_ID]}{dash}{state}" if commit else "",
    ]
    return ", ".join(filter(None, parts))


def setup_paragraph(view: RunView) -> str:
    """The "experimental set-up" of a paper. It says only what the run records."""
    run, environment = view.run, view.run.environment
    known = ", ".join(f"{k}: {v}" for k, v in run.machine.conditions.items() if v not in ("", "unknown"))
    system = f" running {environment.system}" if environment.system else ""
    container = " in a container" if environment.image else ""
    tool = run.source if run.origin == "imported" else f"kembench {environment.kembench}".strip()
    sentences = [
        "These figures are synthetic, not measurements." if run.origin == "synthetic" else "",
        f"Measurements were taken with {tool}{container} on {run.machine.cpu}{system}.",
        f"The machine's state was {known}." if known else "",
        f"The code was compiled with {_compilers(run)}.",
        f"The system's cryptographic library was {environment.openssl}." if environment.openssl else "",
    ]
    if run.origin != "imported":
        sentences += _method(view)
    sentences.append(f"The raw data are in run {_identity(view)}.")
    return " ".join(filter(None, sentences))


def _method(view: RunView) -> list[str]:
    meanings = " and ".join(UNITS[unit] for unit in _units(view))
    sentences = [f"Times were read from {view.run.counter.name} and are given in {meanings}."]
    measured = [result.figures for result in view.results if result.figures.launch_medians]
    share = quiet_share(view)
    if share is not None:
        sentences.append(
            "The implementations ran interleaved in short slices on one pinned core; probes around each "
            f"slice found {share:.0%} of them free of contention, and the statistics cover those."
        )
    if any(not result.row.screened for result in view.results):
        sentences.append("Calls longer than a slice could not be screened while they ran.")
    if any(result.row.unit == "ns" and result.figures.samples for result in view.results):
        sentences.append("Round trips were timed on the wall clock.")
    if measured:
        samples = _range([figures.samples for figures in measured])
        launches = _range([len(figures.launch_medians) for figures in measured])
        sentences.append(
            f"Each figure rests on {samples} samples from {launches} process launches. Intervals are 95% "
            "intervals over launches, and ratios are paired by launch."
        )
    noisy = sum(figures.status == "noisy" for figures in measured)
    if noisy:
        sentences.append(f"{noisy} of the {len(measured)} measurements were noisy and are marked so.")
    return sentences


def _range(counts: list[int]) -> str:
    return f"{min(counts):,}" if min(counts) == max(counts) else f"{min(counts):,} to {max(counts):,}"

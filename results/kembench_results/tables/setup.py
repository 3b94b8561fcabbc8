"""The "experimental set-up" paragraph of a paper. It says only what the runs record."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from kembench_results import analysis
from kembench_results.analysis import Result
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Build, Compilation, Run
from kembench_results.format.runfile import SHORT_ID
from kembench_results.tables import caveats, provenance
from kembench_results.tables.view import RunView

CONDITIONS = {
    "turbo": "frequency boost",
    "SMT": "simultaneous multithreading",
    "governor": "the frequency governor",
    "store bypass": "speculative store bypass",
}
SWITCHES = {"turbo": "frequency boost", "SMT": "SMT"}
SHORT_UNITS = {
    "cycles": "core cycles",
    "est-cycles": "core cycles estimated from a timer (est-cycles)",
    "ticks": "timer ticks",
    "ns": "elapsed time",
}
UNITS = {
    "cycles": "core cycles",
    "est-cycles": "core cycles, estimated from its ticks with a chain of instructions of known length "
    "(est-cycles)",
    "ticks": "its ticks, which are not core cycles",
    "ns": "elapsed time",
}
MAX_NAMED = 4
Shown = tuple[RunView, Sequence[Result]]


def paragraph(runs: Mapping[str, Shown], full: bool = False) -> str:
    """Describes the shown rows of each run, given by the heading of its columns.

    That takes four or five sentences. `full` gives every flag and the whole method.
    """
    synthetic = any(view.run.origin == "synthetic" for view, _ in runs.values())
    sentences = ["These results are synthetic, not measurements."] if synthetic else []
    for heading, (view, results) in runs.items():
        opening = f'The results headed "{heading}"' if len(runs) > 1 else "All results"
        compiled = (
            "" if full or len(runs) == 1 else f", and compiled with {_compilers_briefly(view, results)}"
        )
        sentences.append(f"{opening} {_machine(view.run, full)}{compiled}.")
    shown = [result for _, results in runs.values() for result in results]
    if full:
        sentences += _merged({heading: _sentences(*each) for heading, each in runs.items()})
    else:
        if len(runs) == 1:
            sentences.append(f"The code was compiled with {_compilers_briefly(*next(iter(runs.values())))}.")
        sentences += _method_briefly([each for each in runs.values() if each[0].run.origin != "imported"])
    sentences += _checks(shown)
    sentences.append(f"The raw data are in {_listed(_identity(view) for view, _ in runs.values())}.")
    return " ".join(sentences)


def of_run(view: RunView) -> str:
    """Returns the full description of all the run's rows."""
    return paragraph({"": (view, view.results)}, full=True)


def _merged(own: Mapping[str, list[str]]) -> list[str]:
    """Returns the sentences that all runs share, and then each run's others after its heading."""
    common = [each for each in next(iter(own.values())) if all(each in others for others in own.values())]
    sentences = list(common)
    for heading, said in own.items():
        if rest := [each for each in said if each not in common]:
            sentences += [f'For "{heading}", {rest[0][0].lower()}{rest[0][1:]}', *rest[1:]]
    return sentences


def _compilers_briefly(view: RunView, results: Sequence[Result]) -> str:
    """Names the compilers. Of the back ends' flags, only those that choose no instruction set are named."""
    chains = dict.fromkeys(result.build.toolchain for result in results)
    named = list(dict.fromkeys(map(_compiler, chains)))
    if (more := len(named) - provenance.MAX_COMPILERS) > 0:
        named[provenance.MAX_COMPILERS :] = [f"{more} more"]
    flags = dict.fromkeys(flag for chain in chains for flag in _further_flags(chain))
    others = [flag for flag in flags if not flag.startswith("-m")]
    added = ["the flags for its instruction set"] if len(others) < len(flags) else []
    added += [" ".join(others)] if 0 < len(others) <= MAX_NAMED else ["further flags"] if others else []
    adding = f" (a back end may add {' and '.join(added)})" if added else ""
    library = _openssl(view.run, [result.build for result in results])
    return " or ".join(named) + adding + (f", against {library}" if library else "")


def _openssl(run: Run, builds: Sequence[Build]) -> str:
    """Returns OpenSSL's version, without its date, if one of the builds links it."""
    linked = any({"crypto", "ssl"} & set(build.libraries) for build in builds)
    return re.sub(r" \d+ \w+ \d{4}$", "", run.environment.openssl) if linked else ""


def _method_briefly(runs: Sequence[Shown]) -> list[str]:
    measured = [result for _, results in runs for result in results if result.figures.launch_medians]
    if not measured:
        return []
    units = _listed(dict.fromkeys(SHORT_UNITS[result.figures.unit] for result in measured))
    launches = _range([len(result.figures.launch_medians) for result in measured])
    noisy = sum(result.figures.status == "noisy" for result in measured)
    verb = "is" if noisy == 1 else "are"
    marked = f"; {noisy} of the {len(measured)} {verb} noisy and marked so" if noisy else ""
    return [
        f"Each result is in {units} and rests on {launches} launches, which were interleaved on one core and "
        f"screened for other work{marked}."
    ]


def _checks(results: Sequence[Result]) -> list[str]:
    """Returns one sentence on the checks of the rows that have figures, if any were made."""
    timed = [result for result in results if not result.row.failure]
    builds = list({id(result.build): result.build for result in timed}.values())
    if not builds or not all(any(check.outcome == "passed" for check in build.checks) for build in builds):
        return []
    clauses = ["No correctness check found a fault"]
    if partial := sum(check.outcome == "partial" for build in builds for check in build.checks):
        clauses[0] += f" ({partial} ran out of time)"
    outcomes = [(r.build, r.build.constant_time_of(r.row.operation).outcome) for r in timed]
    leaks = list(dict.fromkeys(BuildKey.of(build).name for build, outcome in outcomes if outcome == "leak"))
    unchecked = sum(outcome == "not checked" for _, outcome in outcomes)
    if unchecked == len(timed):
        clauses.append("and no result on constant time is recorded")
    else:
        where = _listed(leaks) if 0 < len(leaks) <= MAX_NAMED else f"{len(leaks)} builds"
        found = f"a leak in {where}" if leaks else "no leak"
        rest = f" ({unchecked} of the {len(timed)} results were not checked)" if unchecked else ""
        clauses.append(f"{'but' if leaks else 'and'} the constant-time check found {found}{rest}")
    return [f"{', '.join(clauses)}."]


def _sentences(view: RunView, results: Sequence[Result]) -> list[str]:
    run = view.run
    sentences = [*_conditions(run), *_compilers([result.build for result in results], run)]
    if run.origin == "imported":
        return sentences
    method = analysis.describe(run.method, any(result.figures.long for result in results))
    ratios = "A ratio compares results of one run, launch by launch."
    return [*sentences, *method, ratios, *_measured(view, results), *caveats.rare_costs(results)]


def _listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def _machine(run: Run, full: bool) -> str:
    machine, environment = run.machine, run.environment
    cpu = " ".join(re.sub(r"\((R|TM)\)", "", machine.cpu).split())
    kind = "a virtual machine" if machine.conditions.get("hypervisor") == "yes" else "a machine"
    tool = f"kembench {environment.kembench}".strip()
    if run.origin == "imported":
        tool = run.source or "another tool"
    container = " in a container" if environment.image else ""
    if core := provenance.known_design(machine.microarchitecture):
        cpu = f"{cpu.partition(' (family')[0]} ({core})"
    if full:
        rest = f", running {environment.system}" if environment.system else ""
    else:
        states = [
            f"{name} {state}"
            for key, name in SWITCHES.items()
            if (state := machine.conditions.get(key)) in ("on", "off")
        ]
        states += ["speculative store bypass off"] * (machine.conditions.get("store bypass") == "off")
        rest = f", with {_listed(states)}" if states else ""
    return f"were measured with {tool}{container} on {kind} with the processor {cpu}{rest}"


def _conditions(run: Run) -> list[str]:
    states = {CONDITIONS[key]: state for key, state in run.machine.conditions.items() if key in CONDITIONS}
    known = [f"{name} was {state}" for name, state in states.items() if state not in ("", "unknown")]
    hidden = [name for name, state in states.items() if state == "unknown"]
    sentences = [f"During the run, {_listed(known)}."] if known else []
    return [*sentences, f"The state of {_listed(hidden)} could not be read."] if hidden else sentences


def _words(flags: str) -> list[str]:
    try:
        return shlex.split(flags)
    except ValueError:
        return flags.split()


def _further_flags(chain: Compilation) -> list[str]:
    """Returns the flags that a back end adds to the toolchain's."""
    return [flag for flag in _words(chain.flags) if flag not in _words(chain.name)]


def _compilers(builds: Sequence[Build], run: Run) -> list[str]:
    """Each compiler with its flags, and with those that each back end adds to them."""
    added: dict[tuple[str, str], dict[str, dict[str, list[str]]]] = defaultdict(lambda: defaultdict(dict))
    for build in builds:
        chain = build.toolchain
        added[chain.name, chain.version][build.backend][build.variant] = _further_flags(chain)
    sentences = []
    for (name, version), backends in list(added.items())[: provenance.MAX_COMPILERS]:
        extras = [clause for backend, flags in backends.items() for clause in _added(backend, flags)]
        ending = f"; {_listed(extras)}" if extras else ""
        sentences.append(
            f"The code was compiled with {_compiler(Compilation(name=name, version=version))}{ending}."
        )
    if (more := len(added) - provenance.MAX_COMPILERS) > 0:
        sentences.append(f"The run's data name {more} more compilers or sets of flags.")
    if library := _openssl(run, builds):
        sentences.append(f"The system's cryptographic library was {library}.")
    return sentences


def _added(backend: str, flags: Mapping[str, list[str]]) -> list[str]:
    """Clauses on the flags that one back end adds, which are given by variant."""
    groups: dict[str, list[str]] = defaultdict(list)
    for variant, own in flags.items():
        groups[" ".join(own)].append(variant)
    alike = len(groups) == 1
    groups.pop("", None)
    if alike:
        return [f"the {backend} back end adds {own}" for own in groups]
    if sum(map(len, groups.values())) <= MAX_NAMED:
        return [f"the {backend} back end of {_listed(names)} adds {own}" for own, names in groups.items()]
    every = dict.fromkeys(flag for own in sorted(flags.values()) for flag in own)
    return [f"the {backend} back end adds some or all of {' '.join(every)}"]


def _compiler(chain: Compilation) -> str:
    command, _, flags = chain.name.partition(" ")
    version = " ".join(re.sub(r"\([^)]*\)", "", chain.version).split())
    program = version if command in version else f"{command} {version}".strip()
    return f"{program} and {flags}" if flags else program


def _measured(view: RunView, results: Sequence[Result]) -> list[str]:
    counted = [result for result in results if not result.row.unit]
    units = dict.fromkeys(UNITS[result.figures.unit] for result in counted)
    sentences = (
        [f"Times were read from {view.run.counter.name} and are given in {_listed(units)}."] if units else []
    )
    if any(result.row.unit == "ns" and result.figures.samples for result in results):
        sentences.append("Round trips were timed on the wall clock.")
    measured = [result for result in results if result.figures.launch_medians]
    if not measured:
        return sentences
    samples = _range([result.figures.samples for result in measured])
    launches = _range([len(result.figures.launch_medians) for result in measured])
    sentences.append(f"Each result rests on {samples} samples from {launches} launches.")
    if (share := provenance.quiet_share(view, results)) is not None:
        sentences.append(f"The core was free of other work in {share:.0%} of the time slices.")
    if busy := sum(r.row.screened and not r.row.unit and not r.figures.quiet_slices for r in measured):
        sentences.append(
            f"For {busy} of the {len(measured)} results it never was, so those cover disturbed slices."
        )
    if long := sum(not result.row.screened for result in measured):
        sentences.append(
            f"For {long} of the {len(measured)} results a call is too long to be screened while it runs."
        )
    if noisy := sum(result.figures.status == "noisy" for result in measured):
        verb = "is" if noisy == 1 else "are"
        sentences.append(f"In all, {noisy} of the {len(measured)} results {verb} noisy and marked so.")
    return sentences


def _range(counts: list[int]) -> str:
    return f"{min(counts):,}" if min(counts) == max(counts) else f"{min(counts):,} to {max(counts):,}"


def _identity(view: RunView) -> str:
    commit, _, state = view.run.environment.commit.partition("-")
    edited = " with local changes" if state else ""
    details = [f"kembench's commit {commit[:SHORT_ID]}{edited}"] if commit else []
    if view.run.interrupted:
        details.append("interrupted")
    return f"run {view.id[:SHORT_ID]}" + (f" ({', '.join(details)})" if details else "")

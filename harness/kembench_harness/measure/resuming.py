"""Takes over the samples of an earlier run, if they are of the same code on the same machine."""

from collections.abc import Sequence
from dataclasses import replace

from kembench_harness.check.subject import Checked
from kembench_harness.measure.counters import Instrument
from kembench_harness.measure.series import Series
from kembench_results.errors import UsageError
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Machine, Run


def _refusal(why: str) -> UsageError:
    return UsageError(f"cannot resume: {why}; start a new run")


def refuse_other_machine(earlier: Run, host: Machine) -> None:
    if earlier.origin != "measured" or earlier.method.analysis < 2:
        raise _refusal("the run was not measured by this version's method")
    was = earlier.machine
    if (was.cpu, was.architecture) != (host.cpu, host.architecture):
        raise _refusal(f"the run was made on {was.cpu}, and this is {host.cpu}")
    if differing := set(was.features) ^ set(host.features):
        raise _refusal(f"the CPU's features differ in {', '.join(sorted(differing))}")
    for name, state in was.conditions.items():
        if host.conditions.get(name, state) != state:
            raise _refusal(f"{name} was {state}, and is now {host.conditions[name]}")


def refuse_other_builds(earlier: Run, subjects: Sequence[Checked]) -> None:
    was = {BuildKey.of(build): build.binary_digest for build in earlier.builds}
    now = {subject.key: subject.binary_digest for subject in subjects}
    for key in sorted(was.keys() | now.keys()):
        name = f"{key.name} ({', '.join(filter(None, key[2:]))})"
        if key not in was or key not in now:
            raise _refusal(f"{name} is in only one of the two runs")
        if was[key] != now[key]:
            raise _refusal(f"{name} no longer builds to the same binary")


def same_instrument(earlier: Run, found: Instrument) -> Instrument:
    """Returns the instrument with the earlier run's counter and probe length, which describe all samples."""
    was, now = earlier.counter, found.counter
    if (was.kind, was.name) != (now.kind, now.name):
        raise _refusal(f"the run counted with {was.name}, and this one would with {now.name}")
    if was.hertz and now.hertz and abs(was.hertz / now.hertz - 1) > 0.002:
        raise _refusal(f"the timer ran at {was.hertz / 1e6:,.0f} MHz, and now at {now.hertz / 1e6:,.0f} MHz")
    longer = was.chain_cycles / now.chain_cycles if was.chain_cycles and now.chain_cycles else 1
    return replace(found, counter=was, scale=max(round(found.scale * longer), 1))


def restore(earlier: Run, series: Sequence[Series]) -> None:
    """Gives each series its earlier samples. A build that gave a wrong result stays failed."""
    rows = {(BuildKey.of(earlier.builds[row.build]), row.operation): row for row in earlier.rows}
    for one in series:
        row = rows.pop((one.subject.key, one.operation), None)
        if row is None:
            continue
        build = earlier.builds[row.build]
        if any((check.name, check.outcome) == ("timing", "failed") for check in build.checks):
            one.reason, one.log, one.wrong = row.reason, build.log, True
        elif row.call_ns and row.chain_before.size:
            one.resume(row)
            one.stack_bytes = build.stack_bytes.get(one.operation)
            one.random_bytes = build.random_bytes.get(one.operation)
    for (key, operation), row in rows.items():
        if row.samples.size and row.timed_as is None:
            raise _refusal(f"{key.name} {operation} was measured then, and would not be now")

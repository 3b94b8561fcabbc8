"""A loaded build is what its manifest says."""

from dataclasses import replace

from kembench_harness.check import stored_keys
from kembench_harness.check.gates import calls
from kembench_harness.check.subject import Checked
from kembench_harness.check.trial import Trial
from kembench_harness.kinds import PROTOCOLS
from kembench_harness.worker import Fault, Worker

NAME = "descriptor"


def read(trial: Trial) -> Checked:
    """Returns the build with the sizes, operations and facts that it reports."""
    with trial.start() as worker:
        return calls.add_facts(_described(trial.subject, worker), worker)


def _described(subject: Checked, worker: Worker) -> Checked:
    declared = subject.implementation.sizes
    try:
        found = subject.kind.complete(worker.describe())
        if found.sizes and declared and found.sizes != declared:
            raise Fault(f"the build's sizes are {found.sizes}, but its manifest says {declared}")
    except Fault as fault:
        return subject.failing(NAME, fault)
    if stored_keys.slow(subject):
        fresh = ("keygen", *(f"{protocol}-" for protocol in PROTOCOLS))
        timed = {name: flags for name, flags in found.operations.items() if not name.startswith(fresh)}
        found = replace(found, operations=timed)
    return replace(subject, description=found).noting(NAME, "passed", f"{len(found.operations)} operations")

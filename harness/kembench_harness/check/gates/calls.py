"""A build that counts its own calls of some functions gets those counts as facts."""

import re
import statistics
from collections import defaultdict

from kembench_harness.check.subject import Checked
from kembench_harness.worker import Fault, Worker

FUNCTION = "count-calls"
# Rejection sampling now and then makes a further call. The median is the count without those.
ROUNDS = 9
MAX_COUNTS = 64
LINE = re.compile(rb"([a-z][a-z0-9-]{0,63}) (\d{1,15})")


def count(worker: Worker) -> dict[str, int]:
    found: dict[str, list[int]] = defaultdict(list)
    for seed in range(1, ROUNDS + 1):
        worker.use(seed)
        status, output = worker.call(FUNCTION)
        if status:
            raise Fault(f"it returned {status}")
        for line in output.splitlines():
            if not (match := LINE.fullmatch(line)):
                raise Fault(f"{line[:80]!r} is not a name and a count, such as: encaps-prf-calls 7")
            found[match[1].decode()].append(int(match[2]))
        if len(found) > MAX_COUNTS:
            raise Fault(f"it gives more than the limit of {MAX_COUNTS} counts")
    return {name: statistics.median_low(counts) for name, counts in found.items()}


def add_facts(subject: Checked, worker: Worker) -> Checked:
    if subject.failure or FUNCTION not in subject.description.functions:
        return subject
    try:
        return subject.with_facts(count(worker))
    except Fault as fault:
        return subject.failing(FUNCTION, fault)

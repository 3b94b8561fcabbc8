"""Validates what a container or another machine sent back, as strictly as an upload."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import ValidationError

from kembench_harness.job import Job
from kembench_harness.pipeline import Outcome, Outcomes
from kembench_results.errors import KembenchError
from kembench_results.format import runfile
from kembench_results.format.model import Row, Run, one_line
from kembench_results.textfile import explain
from kembench_runners.protocol.session import Reply

Checked = TypeVar("Checked")
Failed = TypeVar("Failed", Row, Outcome)


def run(reply: Reply, sender: str, job: Job, *, commit: str, image: str = "") -> Run:
    """Validates a run, and fills in what this side knows better than the sender does."""
    source = f"{sender}'s result"
    sent = runfile.parse(reply.result, source).run
    conditions = sent.machine.conditions | ({"limits": reply.limits} if reply.limits else {})
    changes = {
        "origin": "measured",
        "source": "",
        "suite": job.suite,
        "environment": dict(sent.environment) | {"image": image, "commit": commit},
        "machine": dict(sent.machine) | {"label": job.label, "conditions": conditions},
        "rows": [_with_limits(row, reply) if row.failure == "failed" else row for row in sent.rows],
    }
    return _valid(Run.model_validate, dict(sent) | changes, source)


def outcomes(reply: Reply, sender: str) -> Outcomes:
    sent = _valid(Outcomes.model_validate_json, reply.result, f"{sender}'s result").outcomes
    if not sent:
        raise KembenchError(f"{sender}'s result names no build")
    return Outcomes(outcomes=tuple(_with_limits(o, reply) if o.status == "failed" else o for o in sent))


def _valid(validate: Callable[[Any], Checked], data: object, source: str) -> Checked:
    try:
        return validate(data)
    except ValidationError as error:
        raise KembenchError(str(explain(error, source))) from None


def _with_limits(failed: Failed, reply: Reply) -> Failed:
    reason = f"{one_line(failed.reason, 1500)} ({reply.limits})" if reply.limits else failed.reason
    return failed.model_copy(update={"reason": reason})

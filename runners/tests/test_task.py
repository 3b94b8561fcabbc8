"""A fleet job keeps the same journal as any other."""

import pytest

from kembench_harness.job import Job
from kembench_results.errors import KembenchError, UsageError
from kembench_runners.fleet.task import Task
from kembench_runners.journal import Ticket
from support.runs import synthetic_run


@pytest.mark.parametrize("continues", [True, False])
def test_a_job_that_is_taken_up_again_continues_from_its_launches(tmp_path, home, continues):
    ticket, first, given, delivered = Ticket(job=Job(), on="local"), synthetic_run(1), [], []

    def dies(_, attempt):
        attempt.keep(first.model_dump_json().encode())
        raise KembenchError("cancelled")

    def finishes(_, attempt):
        given.append(attempt.earlier and attempt.earlier.rows[0].samples.tolist())
        if attempt.earlier and not continues:
            raise UsageError("cannot resume")
        return synthetic_run(2)

    for measure in (dies, finishes):
        (task := Task(ticket, None, tmp_path, measure, delivered.append)).run()
    assert given == [first.rows[0].samples.tolist(), *([] if continues else [None])]
    assert [file.id for file in delivered] == [task.ending.run]
    task.forget()
    assert not [*tmp_path.iterdir(), *home.glob("unfinished/*")]

"""The order in which the steps of a build run."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from kembench_harness.build import graph
from kembench_harness.progress import Progress


@dataclass(eq=False, kw_only=True)
class Doing(graph.Step):
    work: Callable[[], bool]

    def run(self, session, scratch):
        if not self.work():
            return "gave up"
        (scratch / "output").touch()
        session.keep(scratch, self.output)
        return ""


@pytest.fixture
def step(tmp_path):
    return lambda name, work, *inputs: Doing(tmp_path / name, (), inputs, work=work)


def test_a_step_does_not_wait_for_one_that_it_does_not_need(step):
    linked = threading.Event()
    slow = step("slow.o", lambda: linked.wait(30))
    link = step("quick.so", lambda: linked.set() or True, step("quick.o", lambda: True))
    graph.make([slow, link], Progress())
    assert (slow.log, link.log) == ("", "")


@pytest.mark.parametrize("works", [True, False])
def test_twins_run_once_although_other_steps_end_meanwhile(step, works):
    calls, linked = [], threading.Event()

    def compile_():
        calls.append(linked.wait(30))
        return works

    twins = [step("same.o", compile_) for _ in range(3)]
    link = step("other.so", lambda: linked.set() or True, step("other.o", lambda: True))
    graph.make([*twins, link], Progress())
    assert calls == [True]
    assert [twin.made for twin in twins] == [works] * 3

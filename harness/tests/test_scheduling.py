"""The real scheduler on a made-up machine, whose neighbour comes and goes as a recorded one did."""

import random

import pytest

from kembench_harness.measure import scheduler
from kembench_harness.progress import Progress
from kembench_results import analysis
from support.replay import Call, replay


@pytest.fixture(autouse=True)
def alike_every_time(tmp_path, monkeypatch):
    monkeypatch.setenv("KEMBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(scheduler, "Random", lambda: random.Random(0))


class Waits(Progress):
    def __init__(self):
        self.seconds = []

    def wait(self, seconds):
        self.seconds.append(seconds)


def holds(figures, call, within):
    return figures.ci_low < call.ns < figures.ci_high and abs(figures.median / call.ns - 1) < within


def test_with_a_tenth_of_the_time_quiet_it_waits_and_says_so():
    calls, waits = [Call(7_000, name="fast"), Call(26_000, name="slow")], Waits()
    found = replay("busy", calls, seed=1, progress=waits)
    for figures, call in zip(found.figures, calls, strict=True):
        assert figures.status == "ok"
        assert holds(figures, call, 0.004)
        assert figures.mean == pytest.approx(call.ns, rel=0.005)
    assert max(waits.seconds) > 0.5
    assert waits.seconds[-1] == 0


def test_a_host_that_is_never_quiet_ends_a_quick_run_soon_with_every_row_marked():
    calls = [Call(7_000), Call(3e6, name="long")]
    found = replay("never", calls, effort="quick")
    assert found.seconds < 6
    for figures, call in zip(found.figures, calls, strict=True):
        assert figures.status == "noisy"
        assert figures.ci_low < call.ns < figures.median


@pytest.mark.parametrize("trace", ["quiet", "calm", pytest.param("busy", marks=pytest.mark.full)])
def test_a_long_call_is_right_or_marked(trace):
    calls = [Call(ns, by_layout=0.001, name=f"{ns:g}") for ns in (3e6, 30e6, 300e6)]
    found = replay(trace, calls).figures
    assert found[0].status == "ok"
    for figures, call in zip(found, calls, strict=True):
        assert holds(figures, call, 0.03) or (figures.status == "noisy" and trace != "quiet")


def test_a_neighbour_in_every_reading_alike_is_seen_by_the_control():
    [figures] = replay("calm", [Call(300e6, slowdown=0.6)]).figures
    assert figures.median > 1.03 * 300e6
    assert figures.status == "noisy"


def test_the_spread_between_seeds_is_told_from_the_error_of_measuring():
    calls = [Call(20e6, by_input=0.5), Call(21e6, by_input=0.5)]
    found = replay("quiet", calls)
    base, head = found.figures
    assert base.status == "ok"
    assert base.measuring_error < 0.02 < 0.08 < base.input_error
    assert base.ci_low < 20e6 < base.ci_high
    assert "varies with the input" in base.note
    ratio = analysis.ratio([head], [base], found.method)
    assert 1.03 < ratio.low < 1.05 < ratio.high < 1.07


def test_a_long_call_that_depends_on_its_layout_gets_more_launches_and_the_host_is_not_blamed():
    call = Call(3e6, by_layout=0.04)
    [figures] = replay("calm", [call]).figures
    assert figures.status == "ok"
    assert len(figures.launch_medians) > 8
    assert holds(figures, call, 0.03)


def test_a_precision_of_three_thousandths_is_reached_within_the_budget():
    found = replay("quiet", [Call(7_000)], precision=0.003, budget=60)
    assert found.figures[0].half_width <= 0.003
    assert found.seconds < 5


def test_a_budget_holds_for_slow_calls_and_what_it_does_not_reach_is_not_measured():
    slow = [Call(20e9, name="keygen") for _ in range(12)]
    found = replay("quiet", [*slow, Call(7_000, name="encaps")], budget=10)
    *keygens, encaps = found.figures
    assert found.seconds < 130
    assert {figures.status for figures in keygens} == {"noisy", "not measured"}
    assert encaps.median == pytest.approx(7_000, rel=0.07)

    alone = replay("quiet", [slow[0], Call(7_000, name="encaps")], budget=10)
    assert alone.seconds < 30
    assert [figures.status for figures in alone.figures] == ["noisy", "ok"]


def test_at_thorough_effort_a_precise_row_has_the_launches_of_an_imprecise_one():
    run = replay("quiet", [Call(7000, by_layout=0.004), Call(7000, by_layout=0.01)], effort="thorough")
    precise, imprecise = (len(figures.launch_medians) for figures in run.figures)
    assert imprecise > 100
    assert precise >= imprecise - 16

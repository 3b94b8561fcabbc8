"""Screening and statistics, on traces whose truth is known and on two recorded ones."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kembench_results import analysis
from kembench_results.analysis import screening, statistics
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.model import Counter, Method, Row

COUNTER = Counter(kind="timer", name="test", hertz=2e9, overhead=50, chain_cycles=6000)
METHOD = Method(quiet_level=0.5)
TRACES = Path(__file__).parent / "traces"
CALLS = 8


def trace(cycles, seed=0, busy=0.0, layout=0.0, launches=16, **fields):
    """A core whose clock moves between slices, and whose neighbour slows all but the chain probe."""
    random = np.random.default_rng(seed)
    launch = np.repeat(np.arange(launches), 6)
    ticks_per_cycle = random.choice([0.7, 0.8, 0.95], len(launch))
    slowdown = np.where(random.random(len(launch)) < busy, random.uniform(1.2, 1.8, len(launch)), 1)
    cost = cycles * random.lognormal(0, layout, launches)[launch] * slowdown * ticks_per_cycle

    def read(ticks):
        return np.rint(ticks + COUNTER.overhead).astype(np.int64)

    chain, wide = read(6000 * ticks_per_cycle), read(3000 * ticks_per_cycle * slowdown)
    arrays = {
        "samples": read(np.repeat(cost, CALLS) * random.lognormal(0, 0.002, CALLS * len(launch))),
        "launch": launch,
        "calls": np.full(len(launch), CALLS),
        "chain_before": chain,
        "chain_after": chain,
        "wide_before": wide,
        "wide_after": wide,
        "off_cpu": 0 * launch,
    }
    return Row(build=0, operation="op", **(arrays | fields))


def figures(row, unit=None, method=METHOD):
    return analysis.summarize(row, COUNTER, method, unit)


@pytest.mark.parametrize("cycles", [5_000, 40_000, 9_000_000_000])
def test_the_true_cost_comes_through_turbo_and_contention(cycles):
    found = figures(trace(cycles, busy=0.6))
    assert (found.status, found.unit) == ("ok", "est-cycles")
    assert found.median == pytest.approx(cycles, rel=0.001)
    assert found.mean == pytest.approx(cycles, rel=0.001)
    assert found.ci_low < cycles < found.ci_high
    assert found.samples == CALLS * found.quiet_slices < CALLS * found.slices


def test_two_recorded_runs_agree_although_their_plain_medians_do_not():
    calm, busy = (
        analysis.analyse(runfile.read(TRACES / f"{name}.json.gz").run)[0] for name in ("calm", "busy")
    )
    assert np.median(busy.row.samples) > 1.4 * np.median(calm.row.samples)
    assert busy.figures.median == pytest.approx(calm.figures.median, rel=0.002)
    assert busy.figures.status == calm.figures.status == "ok"


@pytest.mark.parametrize(
    ("row", "method", "why"),
    [
        (trace(40_000, busy=0.95), METHOD, "slices were quiet"),
        (trace(40_000), Method(), "0 of 96 slices were quiet"),
        (trace(40_000, off_cpu=np.full(96, 400)), METHOD, "0 of 96 slices were quiet"),
        (trace(40_000, chain_after=np.full(96, 9000)), METHOD, "0 of 96 slices were quiet"),
        (trace(40_000, launches=4), METHOD, "only 4 launches"),
        (trace(40_000, layout=0.1), METHOD, "launches disagree"),
        (trace(4e7, screened=False, off_cpu=np.full(96, 400)), METHOD, "descheduled"),
    ],
)
def test_a_doubtful_row_is_marked_with_its_cause_and_the_remedy(row, method, why):
    found = figures(row, method=method)
    assert found.status == "noisy"
    assert why in found.note
    assert "--budget" in found.note


def test_a_long_operation_keeps_every_launch_and_says_that_it_is_not_screened():
    found = figures(trace(4e7, busy=0.9, screened=False))
    assert len(found.launch_medians) == 16
    assert "not screened" in found.note


def test_units_and_batches():
    row = Row(build=0, operation="op", batch=4, samples=[4050] * 3, launch=[0, 1, 2], calls=[1, 1, 1])
    assert (figures(row).unit, figures(row).median) == ("ticks", 1000)
    assert figures(row, "ns").median == 500
    assert screening.units(row, Counter(kind="perf", name="test")) == ("cycles",)
    with pytest.raises(UsageError, match="only in est-cycles, ticks, ns"):
        analysis.analyse(runfile.read(TRACES / "calm.json.gz").run, "cycles")
    with pytest.raises(KembenchError, match="ns and ticks"):
        analysis.ratio([figures(row)], [figures(row, "ns")], METHOD)


def test_the_quiet_level_is_the_lowest_tight_cluster():
    random = np.random.default_rng(1)
    contended = random.normal(0.75, 0.05, 900)
    readings = np.concatenate([random.normal(0.5, 0.0005, 90), contended, random.uniform(0.2, 0.5, 10)])
    assert screening.find_quiet_level(readings) == pytest.approx(0.5, rel=0.002)
    assert screening.find_quiet_level(contended) is None


def test_stabilized_quartiles_of_a_worked_example():
    assert statistics.stabilized_quartiles(np.array([1, 2, 3, 4, 100.0])) == pytest.approx((1.7, 3, 32.8))


@given(st.lists(st.integers(0, 2**40), min_size=1, max_size=60))
def test_stabilized_quartiles_follow_their_definition(values):
    n, repeated = len(values), sorted(values * 8)
    expected = [sum(repeated[start * n : (start + 2) * n]) / (2 * n) for start in (1, 3, 5)]
    assert statistics.stabilized_quartiles(np.array(values, float)) == pytest.approx(
        expected, rel=1e-9, abs=0.01
    )


def test_without_trimming_or_allowance_the_interval_is_students():
    logs = np.array([-0.02, 0.01, 0.03, -0.02])
    expected = np.exp(stats.ttest_1samp(logs, 0).confidence_interval(0.95))
    assert statistics.interval(1, np.exp(logs), 0.95, 0) == pytest.approx(expected)


def test_intervals_of_ratios_cover_the_truth():
    ratios = [
        analysis.ratio(
            [figures(trace(30_000, 2 * seed, busy=0.3, layout=0.008))],
            [figures(trace(40_000, 2 * seed + 1, busy=0.3, layout=0.008))],
            METHOD.model_copy(update={"allowance": 0}),
        )
        for seed in range(200)
    ]
    assert 180 <= sum(ratio.low <= 0.75 <= ratio.high for ratio in ratios) < 200


def test_pairing_cancels_what_a_launch_does_to_both_sides():
    base, head = (figures(trace(cost, seed=3, layout=0.5, screened=False)) for cost in (4e7, 2e7))
    assert base.half_width > 0.1
    ratio = analysis.ratio([head], [base], METHOD)
    assert 0.495 < ratio.low < 0.5 < ratio.high < 0.505

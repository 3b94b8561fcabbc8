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
from kembench_results.format.model import Counter, Method, Row, Tail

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
    assert found.note == "; ".join((*found.remarks, f"{found.doubt}: {found.advice}"))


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


@pytest.mark.parametrize("confidence", [0.5, 0.95, 1 - 0.05 / 6, 1 - 0.05 / 10_000])
def test_students_quantiles_are_scipys(confidence):
    freedoms = [*range(1, 70), 255, 998, 999, 1000, 10**6]
    expected = stats.t.ppf((1 + confidence) / 2, freedoms)
    assert [statistics.student(n, confidence) for n in freedoms] == pytest.approx(expected, rel=1e-9)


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


@pytest.mark.parametrize("name", ["zen4-long-call-3", "zen4-long-call-8"])
def test_a_recorded_long_call_that_read_too_high_keeps_its_median_and_gets_a_mark(name):
    run = runfile.read(TRACES / f"{name}.json.gz").run
    keygen, decaps = (result.figures for result in analysis.analyse(run))
    assert keygen.median > 1.2 * 200 * decaps.median
    assert (keygen.status, decaps.status) == ("noisy", "ok")
    ratio = analysis.ratio([keygen], [decaps], run.method)
    assert ratio.low < 200 < ratio.high


@pytest.mark.parametrize(
    ("costs", "marked"),
    [
        ([[34, 40, 45, 45]] * 8, True),
        ([[34, 40]] * 8, True),
        ([[34, 40, 45, 34, 40]] * 8, True),  # A later visit starts a new process.
        ([[45, 34, 34]] * 8, False),
        ([[34, 34, 45]] * 8, False),
        ([[34, 40, 45, 34]] * 2 + [[34, 34]] * 6, False),
    ],
)
def test_a_long_call_is_marked_if_only_the_first_of_each_launch_is_cheap(costs, marked):
    """As with code whose speed depends on where the heap has put its buffers."""
    launch = np.repeat(np.arange(8), [len(each) for each in costs])
    same = {"calls": 1, "off_cpu": 0, "chain_before": 6050, "chain_after": 6050}
    same |= {"wide_before": 3050, "wide_after": 3050, "control": 3050}
    lists = {name: np.full(len(launch), value) for name, value in same.items()}
    samples = np.concatenate(costs) * 10**6
    row = Row(build=0, operation="op", screened=False, call_ns=2e7, samples=samples, launch=launch, **lists)
    found = figures(row, method=Method(analysis=2, quiet_level=0.5, control_ns=5e7))
    assert found.median == pytest.approx(34e6, rel=0.001)
    assert found.status == ("noisy" if marked else "ok")
    assert ("first call" in found.note) == marked


def test_a_retried_seed_counts_once_in_a_ratio():
    costs = np.array([1, 1, 2, 2, 3, 3, 5, 8]) * 10**7

    def readings(launch):
        samples = costs[launch] + COUNTER.overhead
        lists = {"samples": samples.astype(np.int64), "launch": launch, "calls": 1 + 0 * launch}
        return figures(Row(build=0, operation="op", screened=False, **lists))

    once, retried = readings(np.arange(8)), readings(np.array([*range(8), 6, 6, 7, 7]))
    assert retried.median > 1.5 * once.median
    assert analysis.ratio([retried], [once], METHOD).value == pytest.approx(1)


@pytest.mark.parametrize("version", [1, 2])
def test_a_noisy_side_widens_a_ratio_and_does_not_veto_it(version):
    method = METHOD.model_copy(update={"analysis": version})
    base = figures(trace(10_000), method=method)
    far, near = (figures(trace(cost, busy=1), method=method) for cost in (40_000, 10_000))
    assert far.status == near.status == "noisy"
    assert analysis.ratio([far], [base], method).verdict == "slower"
    assert analysis.ratio([far], [base], method).low < 4
    assert analysis.ratio([near], [base], method).verdict == "inconclusive"


def test_a_row_that_an_interrupted_run_of_format_1_did_not_reach_has_not_failed():
    row = Row(build=0, operation="op", failure="failed", reason="interrupted before it was measured")
    assert figures(row).status == "not measured"


def over_inputs(costs, seed):
    """Each launch times every input once. One sample in twenty is interrupted, for four calls' time."""
    random = np.random.default_rng(seed)
    row = trace(1, launches=24)
    slices = 24 * 6
    samples = np.tile(costs, 24) * np.repeat(random.lognormal(0, 0.005, 24), len(costs))
    samples += 4 * costs.mean() * (random.random(len(samples)) < 0.05)
    clock = np.repeat((row.chain_before - COUNTER.overhead) / 6000, CALLS)
    lists = {
        "samples": np.rint(samples * clock + COUNTER.overhead).astype(np.int64),
        "first_input": np.arange(slices) % 6 * CALLS,
    }
    return figures(row.model_copy(update=lists), method=SECOND)


SECOND = Method(analysis=2, quiet_level=0.5, allowance=0.002)
# A quarter of the inputs need a second attempt.
RETRYING = np.tile([20_000.0, 20_000, 20_000, 30_000], 12)


@pytest.mark.parametrize("seed", range(5))
def test_the_average_keeps_the_spread_of_the_inputs_and_sheds_the_interruptions(seed):
    found = over_inputs(RETRYING, seed)
    assert found.median == pytest.approx(20_000, rel=0.003)
    assert found.mean == pytest.approx(22_500, rel=0.003)
    assert found.mean_low < 22_500 < found.mean_high
    assert found.plain_mean > 1.1 * found.mean


def test_a_ratio_of_averages_has_an_interval_that_pairs_the_inputs():
    base, head = over_inputs(RETRYING, 1), over_inputs(1.02 * RETRYING, 2)
    assert base.mean_high > 1.04 * base.mean
    same_inputs = analysis.ratio([head], [base], SECOND, statistic="mean")
    assert 1 < same_inputs.low < 1.02 < same_inputs.high
    other_inputs = analysis.ratio([over_inputs(1.02 * RETRYING[::-1], 2)], [base], SECOND, statistic="mean")
    assert other_inputs.verdict == "inconclusive"


@given(st.data())
def test_any_row_has_finite_figures_or_none(data):
    count = data.draw(st.integers(1, 12))

    def numbers(most):
        return data.draw(st.lists(st.integers(0, most), min_size=count, max_size=count))

    probe = st.sampled_from([[6050] * count, numbers(2**62)])
    wide = st.sampled_from([[3050] * count, numbers(2**62)])
    row = Row(
        build=0,
        operation="op",
        screened=data.draw(st.booleans()),
        samples=numbers(data.draw(st.sampled_from([60, 2**62]))),
        launch=numbers(6),
        calls=[1] * count,
        off_cpu=numbers(2000),
        **{name: data.draw(probe) for name in ("chain_before", "chain_after")},
        **{name: data.draw(wide) for name in ("wide_before", "wide_after")},
        **{data.draw(st.sampled_from(["control", "first_input"])): numbers(3)},
    )
    dear = numbers(data.draw(st.sampled_from([3000, 2**62])))
    tail = Tail(calls=256, keys=65, quiet_calls=count, position=numbers(999), cost=dear, quiet=numbers(1))
    row = row.model_copy(update={"tail": data.draw(st.sampled_from([None, tail]))})
    method = SECOND.model_copy(update={"analysis": data.draw(st.sampled_from([2, 3]))})
    found = figures(row, method=method)
    ratio = analysis.ratio([found], [found], method, statistic=data.draw(st.sampled_from(["median", "mean"])))
    values = [*vars(found).values(), *(vars(ratio).values() if ratio else ())]
    assert all(np.isfinite(value) for value in values if isinstance(value, float))

"""Rare costs, empty operations and `--fail-above`: replayed, and on toys whose costs differ manifold."""

import csv
import random

import pytest

from kembench_harness import pipeline
from kembench_harness.job import Job, Selection
from kembench_harness.measure import scheduler
from kembench_results import analysis
from kembench_results.format import runfile
from support.cli import kembench
from support.replay import Call, replay
from support.toy import toy


@pytest.fixture
def replayed(tmp_path, monkeypatch):
    monkeypatch.setenv("KEMBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(scheduler, "Random", lambda: random.Random(0))


@pytest.mark.usefixtures("replayed")
class TestReplayed:
    @pytest.mark.parametrize("trace", ["quiet", "busy"])
    @pytest.mark.parametrize("rare", [{"rare_inputs": 256}, {"rare_calls": 4096}, {"rare_inputs": 8}])
    def test_the_averages_interval_holds_the_true_mean(self, trace, rare):
        [period] = rare.values()
        [found] = replay(trace, [Call(10_000, rare_ns=10_000 * period, **rare)], effort="quick").figures
        assert found.mean_low < 20_000 < found.mean_high
        assert found.mean / found.median == pytest.approx(2, rel=0.25)
        assert found.maximum / found.median == pytest.approx(1 + period, rel=0.4)
        assert (found.p99 > 50_000) == (period == 8)
        assert found.rarest > 1000
        assert "times the median" in found.note

    @pytest.mark.parametrize("beside", ["", "quiet", "busy", "never"])
    def test_a_rare_cost_below_twice_the_median_counts_too(self, beside):
        [found] = replay("quiet", [Call(10_000, rare_inputs=50, rare_ns=8000)], beside=beside).figures
        assert found.mean_low < 10_160 < found.mean_high
        assert found.mean / found.median == pytest.approx(1.016, abs=0.004)
        assert found.p99 == pytest.approx(18_000, rel=0.03)

    def test_a_second_core_halves_the_scans_and_a_shared_one_is_given_up(self):
        calls = [Call(7_000, by_layout=0, name=str(index)) for index in range(8)]
        runs = (replay("quiet", calls, beside=one, effort="quick") for one in ("", "quiet", "never"))
        alone, quiet, shared = (run.seconds for run in runs)
        launch = 4096 * 7e-6
        assert alone - quiet > 7 * launch
        assert shared - alone < 4 * launch

    @pytest.mark.parametrize("trace", ["quiet", "calm", "busy"])
    @pytest.mark.parametrize("cores", [1, 2])
    def test_interruptions_and_neighbours_are_no_rare_costs(self, trace, cores):
        [found] = replay(trace, [Call(7_000)], beside=trace * (cores - 1)).figures
        assert found.calls_seen == 4096
        assert found.mean == pytest.approx(found.median, rel=0.001)
        assert found.maximum < 1.6 * found.median
        assert found.mean_high - found.mean_low < 0.01 * found.mean
        assert found.remarks == ()

    @pytest.mark.parametrize(("planted", "slower"), [(1.02, True), (1, False)])
    @pytest.mark.parametrize("seed", range(3))
    def test_a_limit_is_measured_until_it_is_decided(self, planted, slower, seed):
        calls = [Call(ns, by_layout=0.015, name=name) for name, ns in (("a", 7_000), ("b", 7_000 * planted))]
        found = replay("calm", calls, seed, effort="quick", fail_above=1)
        base, head = found.figures
        ratio = analysis.ratio([head], [base], found.method)
        assert ratio.low >= 1.01 if slower else ratio.high <= 1.01


CHAIN = """
void chain(unsigned long n) { for (unsigned long x = 3; n; n--) { x *= x; __asm__ volatile("" : "+r"(x)); } }
"""
# These toys add as much again to the mean as their usual call costs.
RARE = {
    "calls": {"enc": "static unsigned calls; chain(++calls % 4096 ? 5000 : 4097 * 5000);"},
    "seeds": {"enc": "chain(ss[0] % 128 ? 5000 : 129 * 5000);"},
    "keys": {"dec": "chain(sk[0] % 32 ? 5000 : 33 * 5000);"},
}


def chained(folder, name, **code):
    code = {place: f"extern void chain(unsigned long); {text}" for place, text in code.items()}
    return toy(folder, name, more=CHAIN, **code)


@pytest.mark.parametrize("kind", RARE)
def test_a_real_rare_cost_is_in_the_average(tmp_path, kind):
    operation = "encaps" if "enc" in RARE[kind] else "decaps"
    folder = chained(tmp_path, kind, **RARE[kind])
    job = Job(paths=(folder,), selections=(Selection(operations=(operation,)),), effort="quick")
    run = runfile.parse(runfile.pack(pipeline.measure(job)).data).run
    [found] = (result.figures for result in analysis.analyse(run))
    assert found.mean > 1.2 * found.median
    assert found.mean_high > 1.6 * found.median
    assert found.maximum > 15 * found.median


def test_a_build_that_is_faster_only_on_the_median_fails_the_limit(tmp_path):
    chained(tmp_path, "even", enc="chain(10000);")
    chained(tmp_path, "lazy", enc="chain(ct[0] % 8 ? 2000 : 250000);")
    options = ("--operation", "encaps", "--effort", "quick", "--fail-above", 2, "--format", "csv")
    done = kembench("compare", "even", "lazy", "--path", tmp_path, *options, status=1)
    [row] = list(csv.reader(done.stdout.splitlines()))[1:]
    assert "median faster, average slower" in row


OPERATIONS = """
static unsigned product[64];
static int dead(size_t arg) { for (int i = 0; i < 64; i++) product[i] = i * arg; return 0; }
static int live(size_t arg) { chain(40 + arg); return 0; }
const kb_operation kb_operations[] = {
    {.name = "dead", .flags = KB_BATCHABLE, .run = dead},
    {.name = "live", .flags = KB_BATCHABLE, .run = live}, {0}};
"""


def test_an_operation_that_was_optimised_away_is_marked_and_is_not_faster(tmp_path):
    folder = toy(tmp_path, more=CHAIN + OPERATIONS)
    run = pipeline.measure(
        Job(paths=(folder,), selections=(Selection(operations=("dead", "live")),), effort="quick")
    )
    dead, live = (result.figures for result in analysis.analyse(run))
    assert (dead.status, dead.empty, live.empty) == ("noisy", True, False)
    assert "optimised away" in dead.note
    assert analysis.ratio([dead], [live], run.method).verdict == "inconclusive"

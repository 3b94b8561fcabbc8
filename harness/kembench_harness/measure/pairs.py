"""Finds the rows that will be divided by one another, which need the same launches."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kembench_harness.check.subject import VALIDATION
from kembench_harness.job import Job
from kembench_harness.measure.inputs import Ready
from kembench_harness.measure.series import Series
from kembench_results.format.build_key import BuildKey
from kembench_results.format.work import by_work

Pair = tuple[Series, Series]


@dataclass(frozen=True)
class Pairs:
    """Bases and heads: those that the job compares, and the variants with their baselines."""

    compared: Sequence[Pair] = ()
    baselines: Sequence[Pair] = ()

    def with_partners(self, rows: set[Series]) -> set[Series]:
        return rows.union(*(pair for pair in (*self.compared, *self.baselines) if rows.intersection(pair)))


def renamed_toolchains(planned: Iterable[str], built: Iterable[str]) -> dict[str, str]:
    """Maps planned names to those that were built, where the job met another default compiler."""
    here, there = dict.fromkeys(planned), dict.fromkeys(built)
    absent, other = (
        [name for name in own if name not in rest] for own, rest in ((here, there), (there, here))
    )
    return dict(zip(absent, other, strict=False))


def find(job: Job, rows: Mapping[Ready, Mapping[str, Series]]) -> Pairs:
    """`rows` are each build's, by operation."""
    by_key = {subject.key: by_work(own, subject.passed(VALIDATION)) for subject, own in rows.items()}
    planned = (key.toolchain for pair in job.pairs for key in pair)
    renamed = renamed_toolchains(planned, (key.toolchain for key in by_key))

    def matched(*keys: BuildKey) -> list[Pair]:
        base, head = (
            by_key.get(key._replace(toolchain=renamed.get(key.toolchain, key.toolchain)), {}) for key in keys
        )
        return [(base[name], one) for name, one in head.items() if base.get(name, one) is not one]

    baselines = [(one.key.baseline(one.implementation.baseline), one.key) for one in rows]
    return Pairs(
        [pair for keys in job.pairs for pair in matched(*keys)],
        [pair for base, head in baselines if base for pair in matched(base, head)],
    )

"""Tells the slices that had the core to themselves from those that did not, and converts units."""

import numpy as np
from numpy.typing import NDArray

from kembench_results.errors import UsageError
from kembench_results.format.model import Counter, Method, Row, Unit

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# On an idle core the probes' quotient repeats this closely; under contention it scatters widely.
LEVEL_WIDTH = 0.006
LEVEL_MIN_READINGS = 24
LEVEL_MIN_SHARE = 0.05
WORST_SLOWDOWN = 0.7


def net(readings: NDArray[np.int64], counter: Counter) -> Floats:
    """Probe readings without the cost of reading the counter, and never 0."""
    values: Floats = np.maximum(readings - counter.overhead, 1.0)
    return values


def quotients(row: Row, counter: Counter) -> tuple[Floats, Floats]:
    """Wide probe over chain probe, before and after each slice. Clock speed cancels out."""
    return (
        net(row.wide_before, counter) / net(row.chain_before, counter),
        net(row.wide_after, counter) / net(row.chain_after, counter),
    )


def find_quiet_level(readings: Floats) -> float | None:
    """The lowest tight cluster of quotients, or None if the core was never idle for long."""
    ordered = np.sort(readings)
    needed = max(LEVEL_MIN_READINGS, LEVEL_MIN_SHARE * len(ordered))
    ends = np.searchsorted(ordered, ordered * (1 + LEVEL_WIDTH), side="right")
    sizes = ends - np.arange(len(ordered))
    # A cluster holds most of what lies near it; a dense stretch of a broad hump does not.
    around = np.searchsorted(ordered, ordered * 1.05) - np.searchsorted(ordered, ordered / 1.05)
    starts = np.flatnonzero((sizes >= needed) & (sizes >= 0.4 * around))
    if not starts.size:
        return None
    return float(np.median(ordered[starts[0] : ends[starts[0]]]))


def undisturbed(row: Row, method: Method) -> Mask:
    """Slices during which the worker kept its CPU."""
    if not row.off_cpu.size:
        return np.ones(len(row.launch), dtype=np.bool_)
    return row.off_cpu <= 1000 * method.off_cpu


def unshared(row: Row, counter: Counter, method: Method) -> Mask:
    """Slices whose probes show no neighbour and a steady clock."""
    mask = np.ones(len(row.launch), dtype=np.bool_)
    if not row.chain_before.size:
        return mask
    if method.quiet_level is None:
        return ~mask
    for quotient in quotients(row, counter):
        mask &= np.abs(quotient / method.quiet_level - 1) <= method.contention
    mask &= np.abs(net(row.chain_after, counter) / net(row.chain_before, counter) - 1) <= method.drift
    return mask


def quiet(row: Row, counter: Counter, method: Method) -> Mask:
    """Slices that had the core to themselves, and were not descheduled."""
    return unshared(row, counter, method) & undisturbed(row, method)


def slowdown(row: Row, counter: Counter, method: Method) -> Floats:
    """The share by which each slice's wide probe was off. Most code feels a neighbour about as much."""
    if method.quiet_level is None:
        return np.full(len(row.launch), WORST_SLOWDOWN)
    before, after = (np.abs(quotient / method.quiet_level - 1) for quotient in quotients(row, counter))
    worse: Floats = np.minimum(np.maximum(before, after), 1)
    return worse


def units(row: Row, counter: Counter) -> tuple[Unit, ...]:
    """The units that a row can be shown in, the best first."""
    if row.unit:
        return (row.unit,)
    if counter.kind == "perf":
        return ("cycles",)
    if counter.kind == "clock":
        return ("ns",)
    estimated: tuple[Unit, ...] = ()
    if counter.chain_cycles and (row.chain_before.size or row.failure):
        estimated = ("est-cycles",)
    return (*estimated, "ticks", "ns") if counter.hertz else (*estimated, "ticks")


def converted(row: Row, counter: Counter, unit: Unit) -> Floats:
    """Every sample as the cost of one call."""
    if unit not in units(row, counter):
        raise UsageError(
            f"{row.operation} cannot be shown in {unit}, only in {', '.join(units(row, counter))}"
        )
    if row.unit:
        return row.samples / row.batch
    values: Floats = np.maximum(row.samples - counter.overhead, 0.0) / row.batch
    if unit == "est-cycles" and counter.chain_cycles:
        chain = (net(row.chain_before, counter) + net(row.chain_after, counter)) / 2
        return values * np.repeat(counter.chain_cycles / chain, row.calls)
    if unit == "ns" and counter.kind != "clock" and counter.hertz:
        return values * (1e9 / counter.hertz)
    return values

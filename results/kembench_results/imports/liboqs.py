"""The output of liboqs's `speed_kem`: settings, then a table of means."""

import re
import statistics
from dataclasses import dataclass, field
from datetime import UTC, datetime

from kembench_results.format import model
from kembench_results.format.model import Row, Run, one_line
from kembench_results.imports import common
from kembench_results.imports.common import UNKNOWN, BadLine, Given, Lines, Measured, name, runs, whole

SIGNATURE = re.compile(r"operation\s*\|\s*iterations\s*\|", re.IGNORECASE)

COLUMNS = 7
OPERATIONS = ("keygen", "encaps", "decaps", "fullcycletest")
SIGNING = ("keypair", "sign", "verify")
# No counter runs slower than 1 MHz or faster than 10 GHz.
TICKS_PER_MICROSECOND = (1, 10_000)
SIZES = {"public key": "pk", "secret key": "sk", "ciphertext": "ct", "shared secret key": "ss"}
NOTE = "a mean, with the random number generator inside the timing"
SETTINGS = (
    *("target platform", "compiler", "compile options", "oqs version", "git commit"),
    *("openssl enabled", "oqs build flags"),
)
# CMake adds -O for these types of build, and liboqs does not list it.
RELEASES = ("release", "relwithdebinfo", "minsizerel")


@dataclass(frozen=True)
class _Figures:
    line: int
    microseconds: float
    row: Row
    mean: int


@dataclass
class _Algorithm:
    line: int
    title: str
    rows: dict[str, _Figures] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)
    sizes: model.Sizes | None = None
    signs: bool = False


@dataclass
class _Log:
    settings: dict[str, str] = field(default_factory=dict)
    started: datetime = common.UNDATED
    unit: model.Unit | None = None
    ended: bool = False
    algorithms: list[_Algorithm] = field(default_factory=list)


def read(lines: Lines, given: Given) -> list[Run]:
    logs = [_Log()]
    for number, line in lines:
        words = " ".join(line.lower().split())
        key, _, value = (part.strip() for part in line.partition(":"))
        setting = key.lower() in SETTINGS or key.lower().startswith("cpu exts")
        header = SIGNATURE.match(line)
        if logs[-1].unit and (setting or words.startswith("started at") or (header and not logs[-1].ended)):
            if len(logs) == common.MAX_RUNS:
                raise BadLine(number, common.TOO_MANY_RUNS)
            # One configuration holds for all the tables below it.
            logs.append(_Log({} if setting else logs[-1].settings))
        log = logs[-1]
        if log.ended:
            if "|" in line:
                given.leave_out(number, "a table after `Ended at` is not the output of speed_kem")
        elif header:
            log.unit = _unit(_cells(words, number), number)
        elif setting:
            log.settings = log.settings | {key.lower() if key.lower() in SETTINGS else "cpu exts": value}
        elif words.startswith("started at"):
            log.started = _moment(words.removeprefix("started at").strip(), number)
        elif words.startswith("ended at"):
            log.ended = bool(log.unit)
        elif log.unit and "|" in line and line.strip("-:| \t"):
            first = words.partition("|")[0].strip()
            if first in SIGNING:
                given.leave_out(number, common.SIGNATURES)
                for algorithm in log.algorithms[-1:]:
                    algorithm.signs = algorithm.signs or not algorithm.rows.keys() & {"encaps", "decaps"}
            elif first not in OPERATIONS and line.count("|") != COLUMNS - 1:
                given.leave_out(number, "this is not a row of the table")
            elif first not in OPERATIONS and line.partition("|")[2].strip("| \t"):
                given.leave_out(number, common.NO_KEM)
            else:
                _take_row(log, _cells(line, number), number)
        elif log.algorithms and words.startswith("public key bytes") and "signature" not in words:
            _take_sizes(log.algorithms[-1], words, number)
    return [run for log in logs for run in _runs(log, given)]


def _cells(line: str, number: int) -> list[str]:
    cells = [cell.strip() for cell in line.split("|")]
    if len(cells) != COLUMNS:
        raise BadLine(number, f"a row of the table has {COLUMNS} cells, but this has {len(cells)}")
    return cells


def _unit(header: list[str], number: int) -> model.Unit:
    """Returns the unit of the sixth column. What liboqs calls CPU cycles are the ticks of a timer."""
    if header[5].startswith("cpu cycles"):
        return "ticks"
    if header[5].startswith("high-prec time (ns)"):
        return "ns"
    raise BadLine(number, f"the sixth column is {header[5][:40]!r}, not CPU cycles or High-prec time (ns)")


def _moment(text: str, number: int) -> datetime:
    try:
        if text.startswith("20"):
            return datetime.strptime(text, "%Y-%m-%d %H:%M:%S").replace(tzinfo=UTC)
    except ValueError:
        pass
    raise BadLine(number, f"the time must be YYYY-MM-DD HH:MM:SS, not {text[:40]!r}")


def _take_row(log: _Log, cells: list[str], number: int) -> None:
    if not any(cells[1:]):
        if len(log.algorithms) == model.MAX_ROWS:
            raise BadLine(number, f"the table has more than the limit of {model.MAX_ROWS:,} algorithms")
        log.algorithms.append(_Algorithm(number, name(cells[0])))
        return
    if not log.algorithms:
        raise BadLine(number, "these figures come before the name of an algorithm")
    algorithm, operation = log.algorithms[-1], cells[0].lower()
    if operation in algorithm.rows:
        raise BadLine(number, f"{algorithm.title} has a second {operation} row")
    if not re.fullmatch(r"[0-9]{1,18}(\.[0-9]{1,9})?", cells[3]):
        raise BadLine(number, f"the time must be a number such as 68.000, not {cells[3][:40]!r}")
    # A counter that has wrapped gives up to 20 digits, which is a fault of that row alone.
    mean, deviation = (
        min(int(cell), 10**18) if re.fullmatch("[0-9]{19,20}", cell) else whole(cell, number, what)
        for cell, what in ((cells[5], "the mean"), (cells[6], "the deviation"))
    )
    reported = model.Reported(count=whole(cells[1], number, "the iterations"), mean=mean, deviation=deviation)
    row = Row(build=0, operation=operation, unit=log.unit, reported=reported, note=NOTE)
    algorithm.rows[operation] = _Figures(number, float(cells[3]), row, mean)


def _rate(log: _Log) -> float | None:
    """What the sixth column gains in a microsecond, by the word of most rows."""
    if log.unit == "ns":
        return 1000
    rows = (one for algorithm in log.algorithms for one in algorithm.rows.values() if one.microseconds)
    low, high = TICKS_PER_MICROSECOND
    rates = [rate for one in rows if low <= (rate := one.mean / one.microseconds) <= high]
    return statistics.median_high(rates) if rates else None


def _believed(figures: _Figures, rate: float | None, given: Given) -> bool:
    """Whether the row's mean agrees with its time column, which is read only to the microsecond."""
    if (
        rate
        and figures.mean
        and abs(figures.mean / rate - figures.microseconds) <= 2 + figures.microseconds / 4
    ):
        return True
    contradicted = (
        f"the mean of {figures.row.operation} is contradicted by its own time column, as when a counter wraps"
    )
    given.leave_out(figures.line, contradicted if figures.mean else common.STOPPED)
    return False


def _take_sizes(algorithm: _Algorithm, words: str, number: int) -> None:
    pairs = (part.partition(":") for part in words.split(", "))
    algorithm.facts = {key.strip(): value.strip() for key, _, value in pairs}
    texts = {key: algorithm.facts.get(f"{key} bytes", "") for key in SIZES}
    algorithm.sizes = model.Sizes(**{SIZES[key]: whole(texts[key], number, f"{key} bytes") for key in SIZES})


def _runs(log: _Log, given: Given) -> list[Run]:
    def setting(key: str) -> str:
        return one_line(log.settings.get(key, ""))

    compiler, _, version = setting("compiler").partition("(")
    toolchain = model.Compilation(
        name=name(compiler),
        version=version.removesuffix(")"),
        flags=setting("compile options").strip("[]").replace(";", " "),
    )
    kind = re.search(r"cmake_build_type=(\w+)", setting("oqs build flags").lower())
    # A log that has lost its settings says nothing either way.
    by_default = kind[1] in RELEASES if kind else "compile options" not in log.settings
    fast = common.optimised(toolchain.flags, by_default) and not (kind and kind[1] == "debug")
    found = []
    rate = _rate(log)
    for algorithm in log.algorithms:
        if algorithm.signs:
            for one in algorithm.rows.values():
                given.leave_out(one.line, common.SIGNATURES)
            continue
        if not (rows := [one.row for one in algorithm.rows.values() if _believed(one, rate, given)]):
            continue
        level = algorithm.facts.get("nist level", "")
        variant = model.Variant(
            title=algorithm.title,
            sizes=algorithm.sizes,
            level=int(level) if level in tuple("12345") else None,
            security="IND-CCA" if algorithm.facts.get("ind-cca") == "y" else "",
        )
        build = model.Build(variant=algorithm.title.lower(), backend="liboqs", toolchain=toolchain)
        found.append(Measured(algorithm.line, variant, build if fast else common.unoptimised(build), rows))
    architecture, _, system = setting("target platform").partition("-")
    openssl = re.search(r"\((.+)\)", setting("openssl enabled"))
    commit = setting("git commit").partition(" ")[0].lower().removeprefix(UNKNOWN)
    source = f"liboqs {setting('oqs version').partition(' ')[0]} {commit[:12]}"
    return runs(
        found,
        created=log.started,
        source=name(f"{source} speed_kem"),
        machine=model.Machine(
            cpu=name(given.cpu),
            architecture=name(architecture.lower()),
            features=tuple(map(name, setting("cpu exts").lower().split())),
        ),
        counter=model.Counter(
            kind=UNKNOWN, name='liboqs\'s "CPU cycles"' if log.unit == "ticks" else "liboqs's clock"
        ),
        environment=model.Environment(system=system, openssl=openssl[1] if openssl else ""),
    )

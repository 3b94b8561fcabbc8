"""The output of pq-crystals' `test_speed`: a label, a median and an average, over and over."""

import re
import statistics
from dataclasses import dataclass, field

from kembench_results.errors import UsageError
from kembench_results.format import model
from kembench_results.format.model import Row, Run
from kembench_results.imports import common
from kembench_results.imports.common import UNKNOWN, BadLine, Given, Lines, Measured, name, runs, whole

SIGNATURE = re.compile(r"median\s*:.*cycles/ticks", re.IGNORECASE)

FIGURE = re.compile(r"(median|average)\s*:(.*)")
COMMAND = re.compile(r"test_speed[_-]?([0-9][0-9a-z_-]*)")
EXCHANGE = re.compile(r"(en|de)caps|(?<![a-z])(enc|dec)(rypt|ryption)?(?![a-z])")
OPERATIONS = {
    "kyber_keypair": "keygen",
    "kyber_encaps": "encaps",
    "kyber_decaps": "decaps",
    "kyber_keypair_derand": "keygen-derand",
    "kyber_encaps_derand": "encaps-derand",
    "gen_a": "matrix",
    "invntt": "intt",
}
# Round-3 Kyber and ML-KEM print the same labels, so without the user's word this is all that is known.
UNNAMED = "pq-crystals"
# Two runs of one program do not differ by more, and no two parameter sets by less.
SAME_PROGRAM = 1.2
# One wrapped reading among a thousand adds over 4 million to the average, or 18 quadrillion.
WRAPPED = 2**32 // 1000


@dataclass
class _Program:
    """One run of one executable."""

    line: int
    size: str
    rows: dict[str, Row] = field(default_factory=dict)
    medians: dict[str, int] = field(default_factory=dict)
    lines: list[int] = field(default_factory=list)

    @property
    def fault(self) -> str:
        """Why its figures are not a KEM's, or nothing."""
        words = " ".join(self.medians)
        if EXCHANGE.search(words):
            return ""
        if re.search("sign|verify", words):
            return common.SIGNATURES
        return "" if re.search("key[_ -]?(pair|gen)", words) else common.NO_KEM


def read(lines: Lines, given: Given) -> list[Run]:
    programs = [_Program(1, "")]
    label, label_line, median, count = "", 0, None, 0

    def require_finished(number: int) -> None:
        if median is not None or label in OPERATIONS:
            raise BadLine(number, f"{label} lacks its {'median' if median is None else 'average'}")

    for number, text in lines:
        line = text.lower()
        figure = FIGURE.fullmatch(line)
        if not figure:
            require_finished(label_line)
            label, label_line = line[:-1].strip() if line.endswith(":") else "", number
            if command := COMMAND.search(line):
                programs.append(_Program(number, command[1].replace("_", "-")))
            continue
        value = whole(figure[2].removesuffix("cycles/ticks").strip(), number, f"the {figure[1]}")
        if not label or (figure[1] == "median") != (median is None) or not line.endswith("cycles/ticks"):
            raise BadLine(number, "expected `LABEL:`, `median: N cycles/ticks` and `average: N cycles/ticks`")
        if median is None:
            median = value
            continue
        operation = name(OPERATIONS.get(label, label))
        if operation in programs[-1].medians:
            programs.append(_Program(label_line, ""))
        programs[-1].medians[operation] = median
        programs[-1].lines.append(label_line)
        wrapped = value > 100 * median + WRAPPED
        if not median:
            given.leave_out(label_line, common.STOPPED)
        else:
            if wrapped:
                given.leave_out(number, "the average is contradicted by the median, as when a counter wraps")
            reported = model.Reported(median=median, mean=None if wrapped else value)
            programs[-1].rows[operation] = Row(build=0, operation=operation, unit="ticks", reported=reported)
        label, median, count = "", None, count + 1
        if count > model.MAX_ROWS:
            raise BadLine(number, f"the file has more than the limit of {model.MAX_ROWS:,} results")
    require_finished(label_line)
    for program in programs:
        for number in program.lines if (fault := program.fault) else ():
            given.leave_out(number, fault)
    programs = [program for program in programs if program.rows and not program.fault]
    if given.variant and "{size}" not in given.variant and len({program.size for program in programs}) > 1:
        raise UsageError("the log has several parameter sets; write --variant as in 'ml-kem-{size}/ref'")
    if given.variant:
        _refuse_unlike(programs)
    return runs(
        [_measured(program, given.variant) for program in programs],
        created=common.UNDATED,
        source="pq-crystals test_speed",
        machine=model.Machine(cpu=name(given.cpu), architecture=UNKNOWN),
        counter=model.Counter(kind=UNKNOWN, name='test_speed\'s "cycles/ticks"'),
    )


def _refuse_unlike(programs: list[_Program]) -> None:
    """Stops if programs that the log does not tell apart differ, since all would get one name."""
    first: dict[str, _Program] = {}
    for program in programs:
        earlier = first.setdefault(program.size, program)
        ratios = [program.medians[one] / earlier.medians[one] for one in program.rows if one in earlier.rows]
        if ratios and not 1 / SAME_PROGRAM <= statistics.median(ratios) <= SAME_PROGRAM:
            raise BadLine(
                program.line,
                f"these figures are {statistics.median(ratios):.2f} times those from line {earlier.line} on, "
                "so they are of another parameter set or back end; import each from a file of its own",
            )


def _measured(program: _Program, selector: str) -> Measured:
    if "{size}" in selector and not program.size:
        raise BadLine(program.line, "no test_speed command above these figures gives {size}; name it in full")
    variant, _, backend = selector.lower().replace("{size}", program.size).partition("/")
    build = model.Build(
        variant=name(variant or f"{UNNAMED}-{program.size}".rstrip("-")),
        backend=name(backend),
        toolchain=model.Compilation(name=UNKNOWN),
    )
    return Measured(program.line, model.Variant(), build, list(program.rows.values()))

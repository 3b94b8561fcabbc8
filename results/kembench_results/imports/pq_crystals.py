"""The output of pq-crystals' `test_speed`: a label, a median and an average, over and over."""

import re
from dataclasses import dataclass, field

from kembench_results.errors import UsageError
from kembench_results.format import model
from kembench_results.format.model import Row, Run
from kembench_results.imports import common
from kembench_results.imports.common import UNKNOWN, BadLine, Given, Lines, Measured, name, runs, whole

SIGNATURE = re.compile(r"median\s*:.*cycles/ticks", re.IGNORECASE)

FIGURE = re.compile(r"(median|average)\s*:(.*)")
COMMAND = re.compile(r"test_speed([0-9]{3,4})\b")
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


@dataclass
class _Program:
    """One run of one executable."""

    line: int
    size: str
    rows: dict[str, Row] = field(default_factory=dict)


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
                programs.append(_Program(number, command[1]))
            continue
        value = whole(figure[2].removesuffix("cycles/ticks").strip(), number, f"the {figure[1]}")
        if not label or (figure[1] == "median") != (median is None) or not line.endswith("cycles/ticks"):
            raise BadLine(number, "expected `LABEL:`, `median: N cycles/ticks` and `average: N cycles/ticks`")
        if median is None:
            median = value
            continue
        operation = name(OPERATIONS.get(label, label))
        if operation in programs[-1].rows:
            programs.append(_Program(label_line, ""))
        reported = model.Reported(median=median, mean=value)
        programs[-1].rows[operation] = Row(build=0, operation=operation, unit="ticks", reported=reported)
        label, median, count = "", None, count + 1
        if count > model.MAX_ROWS:
            raise BadLine(number, f"the file has more than the limit of {model.MAX_ROWS:,} results")
    require_finished(label_line)
    programs = [program for program in programs if program.rows]
    if given.variant and "{size}" not in given.variant and len({program.size for program in programs}) > 1:
        raise UsageError("the log has several parameter sets; write --variant as in 'ml-kem-{size}/ref'")
    return runs(
        [_measured(program, given.variant) for program in programs],
        created=common.UNDATED,
        source="pq-crystals test_speed",
        machine=model.Machine(cpu=name(given.cpu), architecture=UNKNOWN),
        counter=model.Counter(kind=UNKNOWN, name='test_speed\'s "cycles/ticks"'),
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

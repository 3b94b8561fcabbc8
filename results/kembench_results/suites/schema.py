"""A suite file as it is written. Runs keep a copy of theirs, so its keys and defaults never change."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from kembench_results.format.model import Amount, Count, Line, Name, Record
from kembench_results.render import tex

MAX_ITEMS = 500
TIMED = ("median", "mean", "q1", "q3", "p99", "maximum")
STATISTICS = (*TIMED, "share", "size", "estimate", "stack", "code")

Folded = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Slug = Annotated[str, StringConstraints(pattern=r"^[a-z0-9{][a-z0-9_.{}-]*$", max_length=80), Folded]
Show = Annotated[
    Literal[
        "value",
        "value+change",
        "change",
        "improvement",
        "ratio",
        "speedup",
        "difference",
        "throughput",
        "rate",
    ],
    Folded,
]
Scale = Annotated[Literal["ns", "us", "ms", "kcycles", "mcycles"], Folded]
PrintedUnit = Annotated[Literal["cycles", "ticks", "ns", "us", "ms"], Folded]
Across = Annotated[Literal["", "run", "toolchain", "backend"], Folded]
NoteKind = Annotated[Literal["security", "build", "method", "other", "source"], Folded]
Scalar = Annotated[Line, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Variables = Annotated[dict[Name, Scalar], Field(max_length=50)]
Choices = Annotated[list[Scalar | Variables], Field(min_length=1, max_length=MAX_ITEMS)]
Decimals = Annotated[int, Field(ge=0, le=6)]
Notes = Annotated[tuple[Line, ...], Field(max_length=50)]
Bound = Annotated[float, Field(ge=-1e12, le=1e12)]


def _latex(text: str) -> str:
    if not tex.balanced(text):
        raise ValueError("its braces do not match")
    return text


Latex = Annotated[Line, AfterValidator(_latex)]


class Spec(Record):
    """What a cell holds. Each level of a table may set any of it, and the innermost wins."""

    variant: Line = ""
    operation: Line = ""
    statistic: Line = "median"
    baseline: Line = ""
    baseline_operation: Line = ""
    show: Show = "value"
    text: Line | None = None
    text_latex: Latex = ""
    part: Line = ""
    interval: bool = False
    published: Line = ""
    unit: Scale = "ns"
    bits: Annotated[int, Field(ge=1, le=2**32)] = 256
    decimals: Decimals | None = None
    percent_decimals: Decimals | None = None
    percent_sign: bool = True
    separator: Literal["", ",", " "] = ","
    extra: Line = ""


class Layer(Spec):
    each: dict[Name, Choices | Name] = Field(default_factory=dict, max_length=8)
    let: Variables = Field(default_factory=dict)


class RowSpec(Layer):
    label: Line = ""
    note: Line = ""
    latex: Latex = ""


class ColumnSpec(Layer):
    title: Line = ""
    group: Line = ""
    once: bool = False
    latex: Latex = ""
    group_latex: Latex = ""


Rows = Annotated[tuple[RowSpec, ...], Field(max_length=MAX_ITEMS)]


class SectionSpec(Layer):
    title: Line = ""
    latex: Latex = ""
    rows: Rows = ()


class TableSpec(Layer):
    name: Slug
    title: Line
    heading: Line | None = None
    notes: Notes = ()
    errata: Notes = ()
    across: Across = ""
    latex: Latex = ""
    label: Line = ""
    wide: bool | None = None
    footnotes: tuple[NoteKind, ...] | None = None
    sections: tuple[SectionSpec, ...] = Field((SectionSpec(),), min_length=1, max_length=MAX_ITEMS)
    rows: Rows = ()
    columns: tuple[ColumnSpec, ...] = Field(min_length=1, max_length=MAX_ITEMS)

    @model_validator(mode="after")
    def _has_rows(self) -> Self:
        if not all(section.rows or self.rows for section in self.sections):
            raise ValueError("needs rows, of its own or in every section")
        return self


class FigureSpec(TableSpec):
    kind: Annotated[Literal["box", "line", "bar", "stack", "scatter"], Folded] = "box"


class NumberSpec(Layer):
    """A figure for the text of a paper."""

    name: Slug


class ClaimSpec(RowSpec):
    """Here `text` is the claim. Its cases come from `cases`, or from its own `each`."""

    text: Line
    show: Show = "change"
    range: tuple[Bound, Bound] | None = None
    within: Annotated[float, Field(ge=0, le=1e12)] = 0
    order: Rows = ()
    cases: Rows = ()
    basis: Annotated[Literal["stated", "derived", "corrected"], Folded] = "stated"
    notes: Notes = ()

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.order and self.range:
            raise ValueError("a claim has an order or a range, not both")
        if not (self.order or self.range or self.statistic.lower() in ("size", "estimate")):
            raise ValueError('needs a range or an order, or statistic = "size"')
        if self.range and self.range[0] > self.range[1]:
            raise ValueError("the range must have its lower end first")
        return self


class Printed(Record):
    median: Amount
    mean: Amount | None = None
    unit: PrintedUnit | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"median": value}


class Published(Record):
    """The paper's own figures, by `VARIANT[/BACKEND]`."""

    machine: Name
    backend: Name = "ref"
    unit: PrintedUnit = "cycles"
    errata: Notes = ()
    times: dict[Name, Annotated[dict[Name, Printed], Field(max_length=MAX_ITEMS)]] = Field(
        default_factory=dict, max_length=MAX_ITEMS
    )
    sizes: dict[Name, Annotated[dict[Name, Count], Field(max_length=MAX_ITEMS)]] = Field(
        default_factory=dict, max_length=MAX_ITEMS
    )
    estimates: dict[Name, Annotated[dict[Name, Bound], Field(max_length=50)]] = Field(
        default_factory=dict, max_length=MAX_ITEMS
    )


class Quoted(Record):
    """A scheme whose figures come from the literature. Rows name it like a variant."""

    source: Name
    machine: Line = ""
    note: Line = ""
    unit: PrintedUnit = "cycles"
    times: dict[Annotated[Name, Folded], Amount] = Field(default_factory=dict, max_length=MAX_ITEMS)
    sizes: dict[Annotated[Name, Folded], Count] = Field(default_factory=dict, max_length=MAX_ITEMS)


class Code(Record):
    """Whose builds the suite measures. `use` puts others in the place of the variants that it names."""

    whose: Line = ""
    use: dict[Annotated[Name, Folded], Annotated[Name, Folded]] = Field(
        default_factory=dict, max_length=MAX_ITEMS
    )

    @model_validator(mode="after")
    def _stars_match(self) -> Self:
        for ours, theirs in self.use.items():
            if "/" in ours or ours.count("*") > 1 or theirs.count("*") > ours.count("*"):
                raise ValueError(f"{ours}={theirs}: write VARIANT=VARIANT[/BACKEND], with at most one *")
        return self


class SuiteFile(Record):
    format: Literal[1] = 1
    name: Slug
    title: Line = ""
    citation: Line = ""
    backends: tuple[Annotated[Name, Folded], ...] = Field(("ref", "avx2"), min_length=1, max_length=20)
    unit: (
        Annotated[Literal["cycles", "est-cycles", "ticks", "ns", "kcycles", "mcycles", "us", "ms"], Folded]
        | None
    ) = None
    titles: bool = False
    with_paths: bool = Field(False, description="Whether it also measures all that `--path` holds")
    supersedes: Notes = Field(
        (), description="SHA-256 of earlier texts of a shipped suite, which this corrects"
    )
    tolerance: Annotated[float, Field(ge=0, le=1)] = 0.1
    lists: dict[Name, Choices] = Field(default_factory=dict, max_length=MAX_ITEMS)
    extras: dict[Slug, Line] = Field(default_factory=dict, max_length=50)
    table: tuple[TableSpec, ...] = Field((), max_length=100)
    figure: tuple[FigureSpec, ...] = Field((), max_length=100)
    claim: tuple[ClaimSpec, ...] = Field((), max_length=100)
    number: tuple[NumberSpec, ...] = Field((), max_length=MAX_ITEMS)
    published: Published | None = None
    quoted: dict[Slug, Quoted] = Field(default_factory=dict, max_length=MAX_ITEMS)
    code: Code = Code()

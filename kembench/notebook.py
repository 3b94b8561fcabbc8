"""The functions that `import kembench` offers. Their options are those of the commands."""

import functools
import inspect
import io
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

from kembench import check_report
from kembench.cli.options import Building, Measuring
from kembench_harness.job import Job
from kembench_results.charts.files import Drawing
from kembench_results.errors import KembenchError, UsageError, unknown
from kembench_results.format import runfile
from kembench_results.format.model import Run
from kembench_results.format.runfile import RunFile
from kembench_results.render import latex
from kembench_results.report import Report, exports, lookup
from kembench_results.store import resolve
from kembench_results.tables import Table, tidy
from kembench_results.tables import profile as profiles
from kembench_results.tables.beside import beside as side_by_side
from kembench_results.tables.view import RunView
from kembench_runners import jobs
from kembench_runners.comparison import choosing
from kembench_runners.comparison import compare as comparing

Names = str | Sequence[str]
Reference = Run | str | Path | None
How = TypeVar("How", bound=Building)
Function = TypeVar("Function", bound=Callable[..., Any])


def _taking(options: type, without: Sequence[str] = ()) -> Callable[[Function], Function]:
    """Gives a function's `**` the fields of a dataclass as its keywords, for `help` and against slips."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = {name: each for name, each in signature.parameters.items() if each.kind != each.VAR_KEYWORD}
        for name, each in inspect.signature(options).parameters.items():
            if name not in without:
                own.setdefault(name, each.replace(kind=each.KEYWORD_ONLY, annotation=each.empty))

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            if strange := keywords.keys() - own.keys():
                raise unknown("option", min(strange), own)
            return function(*arguments, **keywords)

        vars(checked)["__signature__"] = signature.replace(parameters=list(own.values()))
        return cast(Function, checked)

    return decorate


_measuring = _taking(Measuring)
_NOT_CHOICES = ("suite", "run", "keep", "beside")
_LAYOUT = ("across", "columns", "intervals")
_drawing = _taking(Report, without=_NOT_CHOICES)
_listing = _taking(Report, without=(*_NOT_CHOICES, *_LAYOUT, "headings", "titles"))


def _several(value: str | Path | Sequence[str | Path] | None) -> list[str]:
    return [str(value)] if isinstance(value, str | Path) else [str(item) for item in value or ()]


def _how(kind: type[How], options: dict[str, Any]) -> How:
    """Returns the options of a command. One that repeats may be one value or several."""
    options |= {name: _several(options[name]) for name in ("cc", "cflags", "paths", "on") if name in options}
    options["paths"] = list(map(Path, options.get("paths", ())))
    return kind(**options)


def _measured(how: Measuring, job: Job, out: str | Path | None, store: bool = True) -> RunFile:
    executed = how.execute(job, Path(out) if out else None, store)
    for problem in executed.problems:
        warnings.warn(problem, stacklevel=4)
    return executed.file


@_measuring
def run(
    *selectors: str,
    suite: str | Path | None = None,
    operations: Names = (),
    backends: Names = (),
    extras: Names = (),
    out: str | Path | None = None,
    **options: Any,
) -> Run:
    """Builds, checks, times and stores, with any option of `kembench run`. A build that fails is a row."""
    how = _how(Measuring, options)
    chosen = {"operations": _several(operations), "backends": _several(backends), "extras": _several(extras)}
    job = how.job(jobs.or_default(selectors, suite, how.paths), suite=str(suite) if suite else None, **chosen)
    return _measured(how, job, out).run


@_measuring
def compare(
    *selectors: str,
    base: str | None = None,
    head: str | None = None,
    operations: Names = (),
    out: str | Path | None = None,
    **options: Any,
) -> Table:
    """Times two selectors, toolchains or revisions interleaved, as `kembench compare` does."""
    how = _how(Measuring, options)
    plan = choosing.comparison(how.job(operations=_several(operations)), selectors, base, head)
    view = RunView.of(_measured(how, plan.job, out))
    return comparing.table(view, comparing.judge(view, plan))


@_taking(Building)
def check(*selectors: str, effort: str = "default", details: bool = False, **options: Any) -> Table:
    """Builds and checks, and returns the table of `kembench check`. A build that fails is a row."""
    how = _how(Building, options)
    tables = {}
    for place, report in how.check(how.job(selectors, effort=effort)).items():
        if isinstance(report, KembenchError):
            raise report
        tables[place] = check_report.table(report, details)
    keys = min([column.title for column in each.columns].index("Status") for each in tables.values())
    return side_by_side(tables, keys)


@_measuring
def profile(
    *selectors: str,
    operations: Names = (),
    store: bool = False,
    out: str | Path | None = None,
    **options: Any,
) -> dict[str, Table]:
    """Returns the tables of `kembench profile` by their names: `profile` for the parts, and `functions`."""
    how = _how(Measuring, options)
    if not (selectors or how.paths):
        raise UsageError("name a variant, such as ml-kem-768, or a folder with paths=")
    job = how.job(selectors, operations=_several(operations), profile=True)
    view = RunView.of(_measured(how, job, out, bool(store or out or how.submit)))
    reasons = profiles.absent(view)
    if not profiles.records(view):
        raise KembenchError("; ".join(["there is no profile", *reasons]))
    for reason in reasons:
        warnings.warn(reason, stacklevel=3)
    return {each.name: each for each in profiles.side_by_side([view])}


def _file(run: Reference) -> RunFile:
    return runfile.pack(run) if isinstance(run, Run) else resolve(None if run is None else str(run))


def load(run: str | Path | None = None) -> Run:
    """A run by its file or the start of its id; by default your latest."""
    return _file(run).run


def runs(*, suite: str | None = None, machine: str | None = None, limit: int | None = None) -> Any:
    """The stored runs as a DataFrame, the last stored first. Needs pandas."""
    from kembench_results.store import Store

    columns = (
        "id",
        "created",
        "origin",
        "machine",
        "cpu",
        "label",
        "suite",
        "commit",
        "rows",
        "noisy",
        "failed",
    )
    with Store() as store:
        found = store.runs(suite=suite, machine=machine, order="stored", limit=limit)
    lines = [[getattr(info, column) for column in columns] for info in found]
    return import_module("pandas").DataFrame(lines, columns=columns)


def _report(runs: Sequence[Reference], suite: str | Path | None, choices: dict[str, Any]) -> Report:
    listed = ("backends", "selectors", "operations", "headings", "columns")
    choices |= {name: _several(choices[name]) for name in listed if name in choices}
    return lookup.report([_file(run) for run in runs if run is not None], suite, **choices)


@_drawing
def table(run: Reference = None, *beside: Reference, **choices: Any) -> Table:
    """The median and average of each row, of runs or of what `load` takes. Several stand side by side."""
    return _report([run, *beside], None, choices).named()[0]


@_drawing
def tables(suite: str | Path, *runs: Reference, **choices: Any) -> dict[str, Table]:
    """A suite's tables, verdicts and published tables, by their names without the suite's."""
    report = _report(runs, suite, choices)
    assert report.suite
    every = [*report.named(), *report.cases, *report.published]
    return {each.name.removeprefix(f"{report.suite.name}-"): each for each in every}


@_taking(Report, without=(*_NOT_CHOICES, *_LAYOUT, "headings"))
def figure(
    run: Reference = None,
    name: str | None = None,
    *,
    suite: str | Path | None = None,
    width: str | None = None,
    wide: bool = False,
    **choices: Any,
) -> Drawing:
    """Returns a figure of `kembench figure`. It shows itself in a notebook, and `save` writes it."""
    return Drawing(_report([run], suite, choices).figure(name), latex.style(width=width, wide=wide))


@_listing
def results(*runs: Reference, **choices: Any) -> Any:
    """A tidy DataFrame with a line for each row of each run, and the columns of the CSV. Needs pandas."""
    each = _report(runs, None, choices).runs.values()
    return import_module("pandas").DataFrame(
        [line for own in each for line in tidy.records(own.view, own.rows)]
    )


@_listing
def samples(*runs: Reference, **choices: Any) -> Any:
    """A DataFrame with a line for each sample. Needs pandas."""
    text = io.StringIO("".join(exports.samples(_report(runs, None, choices))))
    kinds = dict.fromkeys((*tidy.KEY, "run"), str) | {"kept": bool}
    return import_module("pandas").read_csv(text, dtype=kinds, keep_default_na=False)

"""`bundle`, `rerun` and `supercop`: what others need to measure a paper's code themselves."""

from pathlib import Path
from typing import Annotated

import typer

from kembench.cli import options as o
from kembench.cli import showing as s
from kembench.cli.output import emit, field, note
from kembench_results.errors import UsageError

commands = typer.Typer()


@commands.command()
def bundle(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The ZIP archive to write.")],
    run: Annotated[
        str | None,
        typer.Argument(metavar="RUN", help="An id or a file; by default your latest.", show_default=False),
    ] = None,
    paths: Annotated[
        list[Path] | None,
        typer.Option("--path", metavar="DIR", help="Where the run's --path folders lie now. Repeats."),
    ] = None,
    anonymous: s.Anonymous = False,
) -> None:
    """Pack a run, its suite and its exact sources, for reviewers to measure again."""
    from kembench_results.owned import check_output
    from kembench_results.store import resolve
    from kembench_runners.artifact.bundle import pack

    given = [Path(run)] if run else []
    check_output(out, given)
    packed = pack(resolve(run), note, paths or (), anonymous)
    emit([packed.data], out, given)
    _show(packed.sources)
    note(f"The bundle is in {out}. Reviewers measure it with: kembench rerun {out.name}")


def _show(sources: dict[str, Path]) -> None:
    """Prints the files of the user's own folders, and counts the others."""
    from kembench_results.settings import shipped

    own = {name: path for name, path in sources.items() if name.startswith("paths/")}
    for name, path in sorted(own.items()):
        behind = f"  (from {path.resolve()})" if path.resolve() != path else ""
        print(field(f"{name}{behind}"))
    tree = sum(path.is_relative_to(shipped("implementations")) for path in sources.values())
    others = len(sources) - len(own) - tree
    counts = {
        "of your folders": len(own),
        "of kembench's implementations": tree,
        "of their revisions": others,
    }
    print(f"Packed the run and these files: {', '.join(f'{n} {what}' for what, n in counts.items() if n)}.")


@commands.command()
@o.grouped
def rerun(
    how: o.Measuring,
    file: Annotated[Path, typer.Argument(help="What `kembench bundle` wrote.", show_default=False)],
    unit: s.Unit = None,
    trust: Annotated[
        bool,
        typer.Option("--trust", help="Treat its code as your own, and run it even if nothing confines it."),
    ] = False,
    out: o.RunOut = None,
) -> None:
    """Check a bundle, measure its sources, and print the authors' figures beside yours.

    Its code runs confined. Where the kernel cannot do that, it needs --docker or --trust.
    """
    from kembench.cli.running import conclude
    from kembench_results.owned import check_output
    from kembench_results.render import terminal
    from kembench_results.report import check_choices
    from kembench_runners.artifact import archive, rerunning

    if how.paths:
        raise UsageError("a bundle brings its own sources, so --path has no effect")
    check_choices(unit, (), 1 + len(how.places))
    if out:
        check_output(out, [file])
    with archive.opened(file) as opened:
        executed = how.execute_all(rerunning.job(opened, how.job(), trust), out)
    files = [each.file for each in executed]
    report = rerunning.report(opened.run, files, unit)
    terminal.show(report.named())
    if not (changed := rerunning.other_sources(opened.run, files)):
        note("The source digests are the authors'.")
    print(rerunning.conclusion(report))
    if changed:
        theirs, mine = (each.run.environment.kembench for each in (opened.run, files[0]))
        note(f"error: the source digests of {', '.join(changed[:5])} are not the authors'")
        if theirs != mine:
            note(f"They cover kembench's C headers too; confirm them with the authors' kembench {theirs}.")
    conclude(*executed)
    if changed:
        raise typer.Exit(1)


@commands.command()
def supercop(
    selectors: Annotated[list[str], typer.Argument(metavar="SELECTOR", help="VARIANT or VARIANT/BACKEND.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="SUPERCOP's crypto_kem folder, or a new one.")],
    paths: o.Paths = None,
) -> None:
    """Write variants as SUPERCOP folders, with their checksums."""
    from kembench.cli import bars
    from kembench_runners.artifact.supercop import write

    with bars.shown() as progress:
        written = write(o.Building(paths=paths).job(selectors), out, progress)
    emit(f"{folder}\n" for folder in written)

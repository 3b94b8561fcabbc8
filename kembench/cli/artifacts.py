"""`bundle`, `rerun` and `supercop`: what others need to measure a paper's code themselves."""

from pathlib import Path
from typing import Annotated

import typer

from kembench.cli import options as o
from kembench.cli import showing as s
from kembench.cli.output import emit, note
from kembench_results.errors import KembenchError, UsageError

commands = typer.Typer()


@commands.command()
def bundle(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The ZIP archive to write.")],
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="An id or a file; by default your latest.", show_default=False),
    ] = None,
    paths: Annotated[
        list[Path] | None,
        typer.Option("--path", metavar="DIR", help="Where the run's --path folders lie now. Repeats."),
    ] = None,
    anonymous: s.Anonymous = False,
) -> None:
    """Pack a run, its suite and its exact sources, for reviewers to measure again."""
    from kembench_results.store import resolve
    from kembench_runners.artifact.bundle import pack

    if run and out.resolve() == Path(run).resolve():
        raise UsageError(f"--out {out} is the run file itself")
    emit([pack(resolve(run), note, paths or (), anonymous)], out)
    note(f"The bundle is in {out}. Reviewers measure it with: kembench rerun {out.name}")


@commands.command()
@o.grouped
def rerun(
    how: o.Measuring,
    file: Annotated[Path, typer.Argument(help="What `kembench bundle` wrote.", show_default=False)],
    unit: s.Unit = None,
    out: o.RunOut = None,
) -> None:
    """Check a bundle, measure its sources, and print the authors' figures beside yours.

    This compiles and runs the bundle's code; --docker confines it.
    """
    from kembench.cli.running import conclude
    from kembench_results.render import terminal
    from kembench_results.report import check_choices
    from kembench_runners.artifact import archive, rerunning

    if how.paths:
        raise UsageError("a bundle brings its own sources, so --path has no effect")
    check_choices(unit, (), 1 + len(how.places))
    with archive.opened(file) as opened:
        executed = how.execute_all(rerunning.job(opened, how.job()), out)
    files = [each.file for each in executed]
    terminal.show(rerunning.report(opened.run, files, unit).named())
    if changed := rerunning.other_sources(opened.run, files):
        version = opened.run.run.environment.kembench
        raise KembenchError(
            f"the source digests of {', '.join(changed[:5])} are not the authors', who had kembench {version}"
        )
    note("The source digests are the authors'.")
    conclude(*executed)


@commands.command()
def supercop(
    selectors: Annotated[
        list[str], typer.Argument(metavar="SELECTOR...", help="VARIANT or VARIANT/BACKEND.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="SUPERCOP's crypto_kem folder, or a new one.")],
    paths: o.Paths = None,
) -> None:
    """Write variants as SUPERCOP folders, with their checksums."""
    from kembench.cli import bars
    from kembench_runners.artifact.supercop import write

    with bars.shown() as progress:
        written = write(o.Building(paths=paths).job(selectors), out, progress)
    emit(f"{folder}\n" for folder in written)

"""`runs`, `import` and `retract`: which runs the database holds."""

from pathlib import Path
from typing import Annotated

import typer

from kembench.cli import options as o
from kembench.cli.output import field, note, print_columns
from kembench_results.errors import KembenchError, UsageError

commands = typer.Typer()


@commands.command()
def runs(
    machine: Annotated[str | None, typer.Option(metavar="KEY", help="Only this machine's.")] = None,
    suite: Annotated[str | None, typer.Option(metavar="NAME", help="Only those made for this suite.")] = None,
    limit: Annotated[int, typer.Option(min=0, max=10**9, help="How many; 0 for all.")] = 20,
    retracted: Annotated[bool, typer.Option("--retracted", help="List retracted runs too.")] = False,
    as_json: o.Json = False,
) -> None:
    """List the stored runs. The first was stored last."""
    from kembench_results.store import Store

    with Store() as store:
        found = store.runs(
            machine=machine,
            suite=suite,
            retracted=retracted,
            order="stored",
            limit=limit + 1 if limit else None,
        )
        if machine is not None and not (found or retracted):
            store.machine(machine)
    shown = found[: limit or None]
    if as_json:
        from pydantic import TypeAdapter

        from kembench_api.shapes import RunSummary

        summaries = TypeAdapter(list[RunSummary])
        print(summaries.dump_json(summaries.validate_python(shown), indent=2).decode())
    elif shown:
        print_columns(
            [
                "run",
                "created (UTC)",
                "measured",
                "commit",
                "machine",
                "cpu",
                "suite",
                "rows",
                "sender",
                "notes",
            ],
            [
                [
                    *(run.short_id, run.created, run.measured, run.project),
                    *(run.machine, run.label or run.cpu, run.suite, run.rows, run.sender),
                    ", ".join(run.remarks),
                ]
                for run in shown
            ],
        )
    elif machine or suite:
        note("No stored run matches.")
    else:
        note("No run is stored yet; make one with `kembench run`, or use `kembench import`.")
    if len(found) > len(shown):
        note("There are more; --limit 0 lists all.")


@commands.command("import")
def import_(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH", help="Files, or folders to search for *.json.gz and *.json."),
    ],
    check: Annotated[bool, typer.Option("--check", help="Only validate; touch no database.")] = False,
    tool: Annotated[
        str | None, typer.Option(help="The tool that wrote the files; guessed if not given.")
    ] = None,
    cpu: Annotated[str, typer.Option(help="The CPU, for logs that do not name it.")] = "",
    variant: Annotated[
        str, typer.Option(help="What a pq-crystals log measured, such as ml-kem-{size}/ref.")
    ] = "",
) -> None:
    """Store run files, SUPERCOP data files, and the output of liboqs speed_kem or pq-crystals test_speed.

    A bad file is reported and the others are still taken. Importing a file twice is harmless.
    """
    from kembench_results import analysis, imports
    from kembench_results.format.runfile import SHORT_ID
    from kembench_results.imports.duplicates import stored_as
    from kembench_results.store import Store

    files = [file for path in paths for file in _run_files(path)]
    failed = 0
    with Store() as store:
        for path in files:
            try:
                found = imports.read(
                    path, tool=tool, cpu=cpu, variant=variant, warn=lambda text: note(f"warning: {text}")
                )
            except KembenchError as error:
                if isinstance(error, UsageError) or len(files) == 1:
                    raise
                note(f"error: {error}")
                failed += 1
                continue
            for file in found:
                id = file.id
                if check:
                    analysis.analyse(file.run)
                    outcome = "valid"
                elif earlier := stored_as(store, file):
                    id, outcome = earlier.id, "retracted" if earlier.retraction else "known"
                elif store.add(file):
                    outcome = "stored"
                else:
                    outcome = "retracted" if store.info(file.id, retracted=True).retraction else "known"
                print(f"{id[:SHORT_ID]}  {outcome:6}  {field(path)}", flush=True)
    if failed:
        raise KembenchError(f"{failed} of {len(files)} files are not valid")


@commands.command()
def retract(
    run: Annotated[str, typer.Argument(help="A run's id, or its start.")],
    reason: Annotated[str, typer.Option(help="Kept with the run.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Show a retracted run again.")] = False,
    url: Annotated[str | None, typer.Option(help="Ask this service, with KEMBENCH_TOKEN.")] = None,
) -> None:
    """Hide a run from every table, page and listing. Nothing is erased."""
    from kembench_results.format.model import one_line
    from kembench_results.format.runfile import SHORT_ID

    if not (run.isascii() and run.isalnum()):
        raise UsageError(f"{run!r} is not a run's id")
    if url:
        from kembench_runners.client import Service

        if undo:
            _, answer = Service(url).call("POST", f"/runs/{run}/reinstate")
        else:
            _, answer = Service(url).call("DELETE", f"/runs/{run}", params={"reason": one_line(reason)})
        id = one_line(str(answer.get("id")))
    else:
        from kembench_results.store import Store

        with Store() as store:
            id = store.info(run, retracted=True).id
            if undo:
                store.reinstate(id)
            else:
                store.retract(id, "command line", reason)
    note(f"Run {id[:SHORT_ID]} is {'shown' if undo else 'retracted'}.")


def _run_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = sorted(
        file
        for file in path.rglob("*")
        if file.name.lower().endswith((".json", ".json.gz"))
        and not (file.name.startswith(".") or file.is_dir())
    )
    if not found:
        raise KembenchError(f"{path}: holds no *.json.gz or *.json file")
    return found

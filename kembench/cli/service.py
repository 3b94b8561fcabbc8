"""`submit`, `serve`, `feature` and `token`."""

from typing import Annotated

import typer

from kembench.cli.output import note, print_columns
from kembench_results.errors import KembenchError

commands = typer.Typer()
token = typer.Typer(help="Make, list and revoke the service's tokens.", no_args_is_help=True)
commands.add_typer(token, name="token")


@commands.command()
def submit(
    runs: Annotated[list[str], typer.Argument(metavar="RUN", help="Run files, or ids of stored runs.")],
    url: Annotated[str, typer.Option(help="The service, such as https://bench.example.org.")],
    patience: Annotated[int, typer.Option(min=0, metavar="SECONDS", help="How long to keep trying.")] = 60,
) -> None:
    """Send runs to a service, with the token in KEMBENCH_TOKEN. Prints each run's address."""
    from kembench_results.store import resolve
    from kembench_runners import client as sending

    sending.Service(url)
    failed = 0
    for position, run in enumerate(runs):
        try:
            receipt = sending.submit(resolve(run), url, patience=patience, progress=note)
        except sending.TryLater as error:
            left = " ".join(runs[position:])
            raise KembenchError(f"{error}; not sent: {left}. It is safe to repeat this command") from None
        except KembenchError as error:
            if len(runs) == 1:
                raise
            note(f"error: {run}: {str(error).removeprefix(f'{run}: ')}")
            failed += 1
            continue
        if not receipt.created:
            note(f"{run}: the service has it already{', retracted' if receipt.retracted else ''}")
        print(receipt.url)
    if failed:
        raise KembenchError(f"{failed} of {len(runs)} runs were not sent")


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="Address to listen on; 0.0.0.0 for every one.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
) -> None:
    """Serve the dashboard and the API."""
    from kembench_api.server import serve

    serve(host, port)


@commands.command()
def feature(
    sender: Annotated[str | None, typer.Argument(help="The name of a token.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take the sender off the front page.")] = False,
) -> None:
    """Put a sender's machines on the front page. Prints the senders that are featured."""
    from kembench_results.store import Store

    with Store() as store:
        if sender is not None:
            store.feature(sender, wanted=not undo)
        for name in store.featured():
            print(name)


@token.command("create")
def create_token(
    name: Annotated[str, typer.Argument(help="Shown as the sender of its runs.")],
    scope: Annotated[
        list[str] | None,
        typer.Option(help="submit (the default): send runs and retract them. admin: everything."),
    ] = None,
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    from kembench_results.store import Store

    with Store() as store:
        print(store.tokens.create(name, scope or ["submit"]))


@token.command("list")
def list_tokens() -> None:
    """List the tokens, without their secrets."""
    from kembench_results.store import Store

    with Store() as store:
        tokens = store.tokens.all()
    if not tokens:
        note("There are no tokens; make one with `kembench token create NAME`.")
        return
    print_columns(
        ["name", "scopes", "created (UTC)", "revoked (UTC)"],
        [[each.name, ",".join(each.scopes), each.created, each.revoked] for each in tokens],
    )


@token.command("revoke")
def revoke_token(name: str) -> None:
    """End a token at once. Its runs stay, and a new token of the same name can retract them."""
    from kembench_results.store import Store

    with Store() as store:
        store.tokens.revoke(name)
    note(f"Revoked the token of {name}.")

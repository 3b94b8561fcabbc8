"""Runs the application under Uvicorn."""

import gc
import socket
import sys
from ipaddress import ip_address

import uvicorn

from kembench_api.app import create_app
from kembench_api.connections import TimedProtocol
from kembench_results.errors import KembenchError
from kembench_results.store import DatabaseError, Store

SHUTDOWN_SECONDS = 8
ACCEPTED_AT_ONCE = 128


def serve(host: str, port: int) -> None:
    """Serves until a signal ends it. A database that is down is reported, and tried at each request."""
    with Store() as store, _listen(host, port) as listener:
        try:
            store.database.migrate()
        except DatabaseError as error:
            print(f"warning: {error}", file=sys.stderr)
        config = uvicorn.Config(
            create_app(store, children=True, loopback=ip_address(listener.getsockname()[0]).is_loopback),
            http=TimedProtocol,
            ws="none",
            backlog=ACCEPTED_AT_ONCE,
            server_header=False,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        address = f"[{host}]" if ":" in host else host
        print(f"Serving {store.database} at http://{address}:{listener.getsockname()[1]}", file=sys.stderr)
        # What the imports made lives for good; without this, each full collection walks it again.
        gc.freeze()
        # The command line collects seldom, but here a few cycles can hold a whole run.
        gc.set_threshold(700)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise KembenchError(f"cannot listen on {host} port {port}: {error}") from None
    # Accepted sockets inherit this. Without it a small answer waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

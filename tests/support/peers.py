"""The other end of a round trip: the real command, or a stand-in on loopback that misbehaves."""

import socket
import subprocess
import threading
from contextlib import contextmanager

from support.cli import COMMAND

GREETING = b'{"kembench": 1}\n'


@contextmanager
def fake_peer(behaviour):
    done = threading.Event()

    def serve(listener):
        with listener.accept()[0] as connection:
            connection.recv(4096)
            behaviour(connection, done)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            done.set()


@contextmanager
def real_peer(*arguments, prefix=()):
    command = [*prefix, *COMMAND, "peer", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.split()[-1] for line in process.stderr if line.startswith("Serving"))
        finally:
            process.terminate()

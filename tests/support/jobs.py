"""Jobs that end badly, for the server's children, which must be able to import them."""

import os
import resource
import signal


def exhaust_memory(_):
    return len(bytearray(1 << 30))


def exhaust_time(_):
    """Brings the limit forward, once it has seen that there is one."""
    soft, hard = resource.getrlimit(resource.RLIMIT_CPU)
    assert 120 <= soft <= 125
    resource.setrlimit(resource.RLIMIT_CPU, (1, hard))
    while True:
        pass


def be_killed(*_):
    os.kill(os.getpid(), signal.SIGKILL)

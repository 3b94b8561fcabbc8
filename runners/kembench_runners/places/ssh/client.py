"""This side of a job on another machine: connects, sends what is missing there, and follows the job."""

import json
import math
import os
import platform
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from kembench_harness.host import provenance
from kembench_harness.job import Job
from kembench_harness.pipeline import Outcomes
from kembench_results.errors import KembenchError
from kembench_results.format.model import Run, one_line
from kembench_results.settings import Settings
from kembench_results.textfile import explain
from kembench_runners.places.ssh import packages
from kembench_runners.places.ssh.address import Address
from kembench_runners.protocol import files, own_code, results, wire
from kembench_runners.protocol.attempt import Attempt
from kembench_runners.protocol.session import KILLED, Reply, Session
from kembench_runners.protocol.wire import Action, Greeting, RemoteRequest, Tag

PYTHONS = ("python3", "python3.14", "python3.13", "python3.12", "python3.11")
SILENCE_SECONDS, SLOW_LOGIN_SECONDS = 60, 20
# A silent connection counts as dropped after a minute. The rest is the user's own configuration.
SSH = ("ssh", "-T", "-oServerAliveInterval=15", "-oServerAliveCountMax=4", "-oRemoteCommand=none")

# The login shell, whichever it is, gets the one word `sh`. This goes to its input, with each value quoted.
# The braces make it read all before it starts. What a start-up file prints comes before the mark.
_SCRIPT = """{{
printf '%s' {mark}
lacks=
[ "$(uname -s)" = Linux ] || lacks="$lacks; Linux"
found=
for python in {pythons}; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' </dev/null >/dev/null 2>&1; then
        found=$python
        break
    fi
done
[ -n "$found" ] || lacks="$lacks; Python 3.11 or later (name one with ?python=PATH)"
has() {{ for each; do command -v "$each" >/dev/null && return; done; }}
has {programs} || lacks="$lacks; "{purpose}
if [ -n "$lacks" ]; then
    printf '\\nlacks%s\\n' "${{lacks#;}}" >&2
    exit {lacking}
fi
KEMBENCH_BOOTSTRAP={bootstrap}
export KEMBENCH_BOOTSTRAP
exec "$found" -I -c 'import os; exec(os.environ.pop("KEMBENCH_BOOTSTRAP"))' {cache} {key}
}}
"""
_MARK = "<kembench starts here>"
_LACKING, _SSH_FAILED = 69, 255
# Several machines may each ask for a password, or need the same packages.
_ONE_AT_A_TIME = threading.Lock()


class Remote:
    def __init__(self, address: Address) -> None:
        self._address = address

    def measure(self, job: Job, attempt: Attempt) -> Run:
        reply, commit = self._ask("measure", job, attempt)
        return results.run(reply, self._address.name, job, commit=commit)

    def check(self, job: Job, attempt: Attempt, action: Action = "check") -> Outcomes:
        return results.outcomes(self._ask(action, job, attempt)[0], self._address.name)

    def _ask(self, action: Action, job: Job, attempt: Attempt) -> tuple[Reply, str]:
        """Follows the job that the machine holds under the attempt's key, or else starts it."""
        address = self._address
        with ExitStack() as stack:
            with _ONE_AT_A_TIME:
                connection = stack.enter_context(_Connection(address, attempt))
                machine = connection.greet(_script(address, job, attempt.key))
                attempt.away = machine.job_commit is not None
                job = _supply(connection, machine, job)
            connection.flush()
            commit = provenance.commit() if machine.job_commit is None else machine.job_commit
            request = RemoteRequest(
                key=attempt.key, commit=commit, sbatch=address.sbatch, lasting=action == "measure"
            )
            connection.send((Tag.REQUEST, request.model_dump_json().encode()))
            if machine.job_commit is None:
                connection.send(*attempt.frames(action, job, contained=False))
            attempt.away = request.lasting
            try:
                reply = connection.reply()
                if attempt.keep:
                    attempt.keep(reply.result)  # Before the other side lets go of it.
                return reply, commit
            finally:
                if connection.answered:
                    attempt.away = False
                    connection.send((Tag.FORGET, b""))
                    connection.exchange()
                elif machine.job_commit is None and connection.process.poll() == wire.AGENT_FAILED:
                    attempt.away = False


def _script(address: Address, job: Job, key: str) -> str:
    here = not address.ssh
    pythons = [address.python] if address.python else [sys.executable] if here else PYTHONS
    if address.sbatch is not None:
        # A login node need not have the compilers of the nodes behind it.
        programs, purpose = ["sbatch"], "Slurm's `sbatch`"
    elif job.compilers[0].cc:
        programs = job.compilers[0].cc.split()[:1]
        purpose = f"the compiler {programs[0]}"
    else:
        programs, purpose = ["gcc", "clang", "cc"], "a C compiler (gcc or clang)"
    return _SCRIPT.format(
        mark=shlex.quote(_MARK),
        pythons=" ".join(map(_quoted_path, pythons)),
        programs=shlex.join(programs),
        purpose=shlex.quote(purpose),
        lacking=_LACKING,
        bootstrap=shlex.quote(Path(__file__).with_name("bootstrap.py").read_text()),
        cache=shlex.quote(address.cache or (str(Settings().cache_dir) if here else "")),
        key=shlex.quote(key),
    )


def _quoted_path(path: str) -> str:
    return '"$HOME"' + shlex.quote(path[1:]) if path.startswith("~/") else shlex.quote(path)


def _supply(connection: "_Connection", machine: Greeting, job: Job) -> Job:
    """Sends the parts that the machine lacks, and returns the job as it is seen there."""
    say = connection.attempt.progress.say
    code = dict(own_code.files())
    kembench, libraries = f"kembench-{own_code.digest(code)}", packages.name_for(machine)
    parts: dict[str, Callable[[], bytes]] = {
        libraries: partial(packages.archive_for, machine, say),
        kembench: partial(own_code.archive, code),
    }
    if machine.job_commit is None:
        there, alike = Path(machine.cache, "remote", "parts"), machine.architecture == platform.machine()
        job, sources = files.packed(job, there, say, compile_here=alike)
        parts |= {name: partial(bytes, archive) for name, archive in sources.items()}
    for name, make in parts.items():
        if name not in machine.parts:
            archive = make()
            if name == libraries:
                say(f"Setting kembench up in {machine.cache}: sending {len(archive) >> 20} MiB, once")
            connection.send((Tag.PART, name.encode() + b"\n" + archive))
    modules = [*(f"{kembench}/{folder}" for folder in own_code.module_folders()), libraries]
    setup = {"parts": list(parts), "modules": modules, "programs": f"{libraries}/bin"}
    connection.send((Tag.SETUP, json.dumps(setup).encode()))
    return job


class _Connection(Session):
    own_session = False
    interrupt_seconds = 40

    def __init__(self, address: Address, attempt: Attempt) -> None:
        if address.ssh and not shutil.which("ssh"):
            raise KembenchError("--on needs OpenSSH's `ssh` command, which is not on the PATH")
        self.subject, self._greeted = address.name, False
        self._heard = time.monotonic()
        shell = [*SSH, *address.ssh, "sh"] if address.ssh else ["sh"]
        # Ctrl-C reaches all that share our terminal, and the connection must live to pass it on.
        super().__init__(["sh", "-c", 'trap "" INT; exec "$@"', "sh", *shell], attempt)

    def greet(self, script: str) -> Greeting:
        self.unsent += os.fsencode(script)
        slow = time.monotonic() + SLOW_LOGIN_SECONDS
        while (start := self.unread.find(_MARK.encode())) < 0:
            if time.monotonic() > slow:
                slow = math.inf
                self.attempt.progress.say(
                    f"Still waiting for {self.subject} to run `sh`. It may be asking for a password, "
                    "or a start-up file such as .bashrc may replace the shell"
                )
            del self.unread[: -len(_MARK)]
            self._wait()
        del self.unread[: start + len(_MARK)]
        while not (frame := wire.take(self.unread)):
            self._wait()
        self._greeted = True
        if frame[0] is not Tag.GREETING:
            raise KembenchError(f"{self.subject}: {one_line(frame[1].decode(errors='replace'))}")
        try:
            return Greeting.model_validate_json(frame[1])
        except ValidationError as error:
            raise KembenchError(str(explain(error, f"{self.subject}'s greeting"))) from None

    def exchange(self) -> bool:
        before = len(self.unread)
        more = super().exchange()
        if len(self.unread) > before or not self.beating:
            self._heard = time.monotonic()
        elif time.monotonic() - self._heard > SILENCE_SECONDS:
            self.process.terminate()
            raise KembenchError(f"the connection to {self.subject} was lost: it is silent")
        return more

    def flush(self) -> None:
        while self.unsent:
            self._wait()

    def _wait(self) -> None:
        if self.attempt.interrupted.is_set():
            raise KeyboardInterrupt
        if not self.exchange():
            raise KembenchError(self.death())

    def stop(self) -> None:
        if not self._greeted:
            self.process.terminate()  # It may be asking for a password.
        super().stop()

    def death(self) -> str:
        status, said = self.status(), self.complaints()
        if status == _LACKING:
            return f"{self.subject} {said.splitlines()[-1] if said else 'lacks something'}"
        if status == wire.AGENT_FAILED:
            return f"{self.subject}: {said}"
        if status in (_SSH_FAILED, *KILLED):
            what = (
                f"the connection to {self.subject} was lost"
                if self._greeted
                else f"cannot log in to {self.subject}"
            )
            return f"{what}\n{said}".rstrip()
        return super().death()

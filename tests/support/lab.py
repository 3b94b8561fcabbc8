"""A lab machine on loopback: a real sshd with an unprivileged user, and a real one-node Slurm.

The user exists only in the servers' own view of /etc/passwd, so the system's is left alone.
"""

import os
import shlex
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from support.postgres import free_port, wait_for
from support.tools import lacking, need

USER, UID = "researcher", 64123
SSHD = "/usr/sbin/sshd"

_SSHD_CONFIG = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/key.pub
PidFile none
StrictModes no
PasswordAuthentication no
SetEnv KEMBENCH_LOCK={home}/lock SLURM_CONF={folder}/slurm.conf
"""
# Whatever name a test gives, it leads to this server.
_SSH_CONFIG = """
Host stranger
    HostKeyAlias stranger
Host *
    HostName 127.0.0.1
    HostKeyAlias lab
    Port {port}
    User {user}
    IdentityFile {folder}/key
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile {folder}/known_hosts
    StrictHostKeyChecking yes
    BatchMode yes
"""
_SLURM_CONFIG = """
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller}
SlurmdPort={node}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MessageTimeout=60
ReturnToService=2
KillWait=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=bench Nodes=localhost Default=YES
PartitionName=closed Nodes=localhost State=DOWN
"""


class Lab:
    """A context manager. `environment` makes a command's `ssh` and Slurm's commands use it."""

    def __enter__(self):
        need("ssh", "ssh-keygen", SSHD, "unshare", "setpriv", "/usr/bin/python3")
        if os.geteuid():
            lacking("needs root, to give the servers a user of their own")
        with ExitStack() as self._stack:
            # The user cannot enter pytest's own folders.
            self.folder = Path(
                self._stack.enter_context(tempfile.TemporaryDirectory("", "kembench-lab-", "/tmp"))
            )
            self.folder.chmod(0o755)
            self.home = self.folder / "home"
            self.jobs = self.home / ".cache/kembench/remote/jobs"
            self._stack.callback(self._end_strays)
            self._start_sshd()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _start_sshd(self):
        folder, self.port = self.folder, free_port()
        facts = {"folder": folder, "home": self.home, "port": self.port, "user": USER}
        for name in ("home", "bin"):
            (folder / name).mkdir()
        for name in ("host_key", "key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        (folder / "known_hosts").write_text(f"lab {(folder / 'host_key.pub').read_text()}")
        (folder / "sshd_config").write_text(_SSHD_CONFIG.format(**facts))
        (folder / "ssh_config").write_text(_SSH_CONFIG.format(**facts))
        (folder / "passwd").write_text(
            f"root:x:0:0::/root:/bin/sh\n{USER}:*:{UID}:{UID}::{self.home}:/bin/bash\n"
        )
        (self.home / ".bashrc").write_text("echo Welcome to the lab\n")
        # ssh finds a user's configuration through /etc/passwd, and not through HOME.
        (folder / "bin/ssh").write_text(
            f'#!/bin/sh\necho $$ >{folder}/ssh.pid\nexec {shutil.which("ssh")} -F {folder}/ssh_config "$@"\n'
        )
        (folder / "bin/ssh").chmod(0o755)
        for name in ("home", "host_key"):
            os.chown(folder / name, UID, UID)
        self.environment = {
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "SLURM_CONF": f"{folder}/slurm.conf",
        }
        as_user = ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
        self._serve("sshd", *as_user, SSHD, "-D", "-e", "-f", folder / "sshd_config")
        self._wait(lambda: _listens(self.port), "sshd")

    @contextmanager
    def slurm(self):
        need("/usr/sbin/munged", "/usr/sbin/slurmctld", "/usr/sbin/slurmd", "sbatch")
        folder, self.slurm_ports = self.folder, {"controller": free_port(), "node": free_port()}
        (folder / "slurm.conf").write_text(_SLURM_CONFIG.format(folder=folder, **self.slurm_ports))
        (folder / "munge.key").write_bytes(os.urandom(64))
        (folder / "munge.key").chmod(0o600)
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self._serve("munged", "/usr/sbin/munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        self._wait((folder / "munge.socket").exists, "munged")
        self._serve("slurmctld", "/usr/sbin/slurmctld", "-D")
        self._serve("slurmd", "/usr/sbin/slurmd", "-D")
        self._wait(lambda: "idle" in self.ask("sinfo", "--noheader", "--format=%T"), "Slurm's node")
        try:
            yield
        finally:
            self.ask("scancel", "--nodelist=localhost")
            wait_for(lambda: "COMPLETING" not in self.ask("squeue", "--format=%T"), "Slurm's jobs to end")

    def ask(self, *command):
        environment = os.environ | self.environment
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    def _serve(self, name, *command):
        private = f"mount --bind {self.folder}/passwd /etc/passwd && hostname localhost"
        script = f"{private} && exec {shlex.join(map(str, command))}"
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                ["unshare", "--mount", "--uts", "sh", "-c", script],
                env={"PATH": "/usr/bin:/usr/sbin", "SLURM_CONF": self.environment["SLURM_CONF"]},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.terminate)
        if name == "sshd":
            self._sshd = process.pid

    def _wait(self, condition, what):
        try:
            wait_for(condition, what, 60)
        except AssertionError:
            print(*(log.read_text() for log in self.folder.glob("*.log")))
            raise

    def processes(self):
        """The user's, apart from sshd itself: their command lines by their numbers."""
        found = {}
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                ours = path.stat().st_uid == UID and str(self.folder) in (path / "environ").read_text(
                    "latin-1"
                )
                if ours and int(path.name) != self._sshd:
                    found[int(path.name)] = (path / "cmdline").read_text("latin-1").replace("\0", " ")
        return found

    def _end_strays(self):
        """What a failed test left running in this lab."""
        for pid in self.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, 9)

    def cut(self):
        """Ends the newest connection without a word to either side."""
        os.kill(int((self.folder / "ssh.pid").read_text()), 9)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def stalling(pattern, release):
    """Code for a toy KEM that waits, once a file matches the pattern, until the file `release` exists."""
    wait = f'while (stalled() && access("{release}", F_OK)) usleep(20000);'
    more = f"""
        #include <glob.h>
        int stalled(void)
        {{
            glob_t found;
            int any = !glob("{pattern}", 0, NULL, &found);
            globfree(&found);
            return any;
        }}
    """
    return {"enc": f"int stalled(void); {wait}", "more": more}

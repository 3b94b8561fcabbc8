"""What `--on` says about another machine. Every part is checked, so none can become an option of ssh."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlsplit

from kembench_results.errors import UsageError, unknown

FORMS = "ssh://[USER@]HOST[:PORT], slurm://[PARTITION] or slurm+ssh://[USER@]HOST[:PORT][/PARTITION]"
OPTIONS = ("python", "cache")
# Each is the option of sbatch of the same name, except for `cores`.
SLURM_OPTIONS = ("time", "account", "qos", "constraint", "nodelist", "reservation", "mem", "cores")

_LOGIN = re.compile(
    r"(?:(?P<user>\w[\w.@-]*)@)?(?:(?P<host>\w[\w.-]*)|\[(?P<numeric>[0-9a-fA-F:.]+)\])(?::(?P<port>\d{1,5}))?",
    re.ASCII,
)
_PARTITION = re.compile(r"(\w[\w.,-]*)?", re.ASCII)


@dataclass(frozen=True)
class Address:
    """Holds the arguments for `ssh` and `sbatch`. Without them it means this machine, and no Slurm."""

    name: str
    ssh: tuple[str, ...]
    sbatch: tuple[str, ...] | None
    python: str
    cache: str

    @classmethod
    def parse(cls, text: str) -> "Address":
        try:
            url = urlsplit(text.strip(), allow_fragments=False)
            # A plus is itself here, as in /opt/python+numpy.
            options = dict(parse_qsl(url.query.replace("+", "%2B"), keep_blank_values=True))
        except ValueError as error:
            raise UsageError(f"--on {text!r}: {error}") from None
        if url.scheme not in ("ssh", "slurm", "slurm+ssh") or "://" not in text:
            hint = f"did you mean ssh://{text}?" if _LOGIN.fullmatch(text) else f"write {FORMS}"
            raise UsageError(f"--on {text!r} is not local, docker, podman or an address; {hint}")
        known = OPTIONS if url.scheme == "ssh" else OPTIONS + SLURM_OPTIONS
        for name, value in options.items():
            if name not in known:
                raise unknown(f"option of {url.scheme}://", name, known)
            if not value or not value.isprintable():
                raise UsageError(f"--on {text!r}: {name} needs a value, without control characters")

        login, partition = unquote(url.netloc), unquote(url.path).strip("/")
        if url.scheme == "slurm":
            login, partition = "", f"{login}/{partition}".strip("/")
        if (partition and url.scheme == "ssh") or not _PARTITION.fullmatch(partition):
            raise UsageError(f"--on {text!r}: {partition!r} has no place there; write {FORMS}")
        host, ssh = ("slurm", ()) if url.scheme == "slurm" else _login(login, text)
        return cls(
            name=f"{host}/{partition}" if partition else host,
            ssh=ssh,
            sbatch=None if url.scheme == "ssh" else _sbatch(partition, options),
            python=options.get("python", ""),
            cache=options.get("cache", ""),
        )


def _login(login: str, text: str) -> tuple[str, tuple[str, ...]]:
    found = _LOGIN.fullmatch(login)
    if not found or not 0 < int(found["port"] or 22) < 65536:
        raise UsageError(f"--on {text!r}: {login!r} is not [USER@]HOST[:PORT]")
    host = found["host"] or found["numeric"]
    user = ("-l", found["user"]) if found["user"] else ()
    port = ("-p", found["port"]) if found["port"] else ()
    return host, (*user, *port, "--", host)


def _sbatch(partition: str, options: dict[str, str]) -> tuple[str, ...]:
    arguments = [f"--{name}={value}" for name, value in options.items() if name not in (*OPTIONS, "cores")]
    if partition:
        arguments.append(f"--partition={partition}")
    if "cores" not in options:
        return (*arguments, "--exclusive")
    if not re.fullmatch(r"[1-9][0-9]{0,3}", options["cores"]):
        raise UsageError(f"--on: cores must be a number from 1 up, not {options['cores']!r}")
    # With one thread to a core, Slurm gives no other job the sibling of the measuring core.
    return (*arguments, f"--cpus-per-task={options['cores']}", "--threads-per-core=1")

"""Whatever a command is given, and whatever the disk does, it ends with a message and never a traceback."""

import multiprocessing
import os
import random
import signal
import socket
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

from kembench.cli import main, parser
from support.cli import COMMAND, kembench
from support.made_up import made_up
from support.toy import toy

# A command that is still at work after this long has accepted its arguments.
PATIENCE = 1.5
CASES = int(os.environ.get("KEMBENCH_ARGUMENT_CASES", "4"))
TEXTS = (
    *("", " ", "-", "*", "[", "../..", "a b;$(x)", "%s{0}", "\n", "\udcff", "é" * 150, "x" * 300, "x" * 9000),
    *(
        "loop",
        "loop/inner",
        "folder",
        "empty",
        "empty/inner",
        "binary",
        "run.json.gz",
        "/dev/full",
        "/dev/null",
    ),
    *(
        "http://",
        "http://[",
        "http://127.0.0.1:99999",
        "ssh://",
        "slurm://-x",
        "0",
        "-1",
        "1e30",
        "nan",
        "9" * 30,
    ),
)
NUMBERS = ("0", "-1", "1e-300", "101", "1e9", "1e18", "1e30", "nan", "inf", "9" * 18, "9" * 30, "1,5", "")


def leaves(command, words=()):
    if not hasattr(command, "commands"):
        return [(words, command)]
    return [leaf for name, one in command.commands.items() for leaf in leaves(one, (*words, name))]


COMMANDS = leaves(parser())


def unresolvable(host, *_, **__):
    raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")


def attempt(arguments, folder, report):
    """In a child, which reaches no network and is cut short."""
    os.setsid()
    os.chdir(folder)
    socket.getaddrinfo = unresolvable
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    sys.stdin, sys.stdout, sys.stderr = sys.__stdin__, sys.__stdout__, sys.__stderr__
    signal.signal(signal.SIGVTALRM, lambda *_: os.killpg(0, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    sys.argv = ["kembench", *arguments]
    try:
        main()
    except SystemExit:
        pass
    except BaseException:
        report.write_text(traceback.format_exc(), errors="replace")


def arguments_for(command, chance):
    """Those of a cheap call that works, with one or two replaced by something odd."""
    options = {one.opts[0] for one in command.params}
    usual = {"--path": "toy", "--effort": "quick", "--budget": "0.05", "--port": "0"}
    given = {name: value for name, value in usual.items() if name in options}
    valued = [one for one in command.params if not getattr(one, "is_flag", False)]
    given |= {one.opts[0]: "toy" for one in valued if one.required}
    for one in chance.sample(valued, min(len(valued), chance.randint(1, 2))):
        numeric = isinstance(one.default, int | float) or one.metavar in ("N", "SECONDS", "PERCENT")
        given[one.opts[0]] = chance.choice(NUMBERS if numeric else TEXTS)
    named = [f"{name}={value}" for name, value in given.items() if name.startswith("-")]
    return [
        *named,
        "--",
        *(given[one.opts[0]] for one in valued if one.opts[0] in given and one.opts[0][0] != "-"),
    ]


@pytest.mark.parametrize(("words", "command"), COMMANDS, ids=[" ".join(words) for words, _ in COMMANDS])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_odd_arguments(words, command, tmp_path):
    folder = tmp_path / "a" / "b" / "c"
    toy(folder)
    (folder / "folder").mkdir()
    (folder / "empty").touch()
    (folder / "binary").write_bytes(bytes(range(256)))
    (folder / "loop").symlink_to("loop")
    made_up({"toy/ref": {"encaps": 1000}}).write(folder / "run.json.gz")
    chance, report = random.Random(" ".join(words)), tmp_path / "traceback"
    for _ in range(CASES):
        arguments = [*words, *arguments_for(command, chance)]
        child = multiprocessing.get_context("fork").Process(target=attempt, args=(arguments, folder, report))
        child.start()
        child.join(2 * PATIENCE)
        if child.is_alive():
            os.killpg(child.pid, signal.SIGKILL)
            child.join()
        assert not report.exists(), f"{arguments!a:.500}\n{report.read_text()}"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["record", ""], 2, "VARIANT is empty"),
        (["run", "--submit", ""], 2, "--submit is empty"),
        (["reproduce", "kyber2018", "--run", ""], 2, "--run is empty"),
        (["run", "--submit", "http://[oops"], 2, "URL"),
        (["run", "--budget", "1e30"], 2, "--budget"),
        (["run", "--precision", "101"], 2, "100"),
        (["new", "mine", "--path", "loop"], 1, "symbolic links"),
        (["new", "mine", "--path", "x" * 300], 1, "name too long"),
    ],
)
def test_the_message_names_the_cause(arguments, status, message, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert message in kembench(*arguments, status=status, cwd=tmp_path).stderr


def test_a_full_disk_as_standard_output():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*COMMAND, "cache"], stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert (done.returncode, done.stderr) == (1, "error: cannot write: No space left on device\n")


def test_the_shell_can_complete_commands():
    words = {"_KEMBENCH_COMPLETE": "complete_bash", "COMP_WORDS": "kembench pro", "COMP_CWORD": "1"}
    program = Path(sys.executable).with_name("kembench")
    done = subprocess.run([program], env=os.environ | words, capture_output=True, text=True, check=False)
    assert "profile" in done.stdout.split()

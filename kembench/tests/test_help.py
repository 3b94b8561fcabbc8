"""`kembench --help` leads with the everyday commands, and says in full what each does."""

import re
import subprocess
import sys

from kembench.cli import MODULES, parser
from support.cli import kembench


def test_every_command_is_listed_once_with_its_whole_summary():
    text = kembench("--help", env={"COLUMNS": "80"}).stdout
    commands = parser().commands
    listed = re.findall(r"^  ([a-z]+)  ", text, re.M)
    assert sorted(listed) == sorted(name for name, command in commands.items() if not command.hidden)
    assert listed[:2] == ["run", "compare"]
    assert listed.index("table") < listed.index("serve") < listed.index("worker")
    assert len(re.findall(r"^[A-Z][a-z ]+:$", text, re.M)) > 4
    squeezed = "".join(text.split())
    for name in listed:
        assert "".join(commands[name].help.split("\n\n")[0].split()) in squeezed


def test_each_command_is_found_in_its_module_alone():
    assert {name for names in MODULES.values() for name in names} == set(parser().commands)
    for names in MODULES.values():
        assert set(parser(names[0]).commands) == set(names)


def test_listing_and_planning_a_comparison_do_not_wait_for_numpy():
    modules = "kembench.listing, kembench_runners.comparison.choosing, kembench_runners.execute"
    code = f"import sys, {modules}; print(sorted({{'numpy', 'sqlalchemy', 'yaml'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"

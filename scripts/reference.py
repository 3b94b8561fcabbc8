#!/usr/bin/env python3
"""Writes docs/commands.md from the commands' own help, and docs/run.schema.json from the run's model."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer

from kembench.cli import parser
from kembench.cli.groups import GROUPS
from kembench_results.format import runfile

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
WIDTH = 110
SETS = {
    "BUILDING": "--path --cc --cflags --sweep --sanitize --constant-time --timeout --docker --on",
    "MEASURING": "--effort --precision --budget --cpu --peer --label --submit --resume",
}
INTRODUCTION = """# Commands

Data goes to standard output and progress to standard error. The exit status is 0 when done, 1 if something
failed, 2 for a wrong call and 130 after Ctrl-C.
Arguments and options that several commands take are described once, at the top.
`scripts/reference.py` writes this page from `kembench COMMAND --help`.
"""


def commands(command: Any, parent: Any = None, name: str = "kembench") -> Iterator[Any]:
    """The context of every command that has no subcommands."""
    context = typer.Context(command, parent, name, terminal_width=WIDTH, max_content_width=WIDTH)
    if not hasattr(command, "commands"):
        yield context
    for child_name, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from commands(child, context, child_name)


def parts(context: Any) -> tuple[str, list[str]]:
    """Returns a command's usage and description, and each argument and option on one line."""
    head, _, options = context.get_help().partition("\nOptions:\n")
    description = head.partition("\n")[2].partition("\nArguments:\n")[0].rstrip()
    arguments = [one for one in context.command.params if one.param_type_name == "argument"]
    usage = " ".join([context.command_path, *map(_usage, arguments)])
    lines = [f"{_name(one):<22}  {one.help}" for one in arguments if one.help]
    lines += (_on_one_line(option) for option in re.split(r"\n(?=  --)", options))
    return usage + description, [line for line in lines if not line.startswith("--help")]


def _name(argument: Any) -> str:
    return str(argument.metavar or argument.name.upper())


def _usage(argument: Any) -> str:
    name = _name(argument) + "..." * (argument.nargs != 1)
    return name if argument.required else f"[{name}]"


def _on_one_line(option: str) -> str:
    name, *description = re.split(r"\s{2,}", option.strip())
    return f"{name:<22}  {' '.join(description)}".rstrip()


def section(title: str, blocks: Iterable[str]) -> str:
    text = "\n\n".join(blocks)
    return f"## {title}\n\n```text\n{text}\n```\n"


def listed(options: Iterable[str]) -> str:
    return "\n".join(
        textwrap.fill(option, WIDTH, subsequent_indent=" " * 24, break_on_hyphens=False) for option in options
    )


def page() -> str:
    helps = {context.command_path.removeprefix("kembench "): parts(context) for context in commands(parser())}
    counts = Counter(option for _, options in helps.values() for option in options)
    # An option's name stands for its commonest meaning alone.
    usual = {option.split()[0]: option for option, count in reversed(counts.most_common()) if count > 1}
    sets = [f"{name:<24}{flags}" for name, flags in SETS.items()]
    sections = [INTRODUCTION, section("Shared options", [listed(sorted(usual.values())), listed(sets)])]

    def described(name: str) -> str:
        head, options = helps[name]
        own = [option for option in options if option not in usual.values()]
        shared = " ".join(one.split()[0] for one in options if one not in own and one.startswith("--"))
        for title, flags in SETS.items():
            shared = shared.replace(flags, title)
        return "\n".join(
            [head, textwrap.indent(listed([*own, *[f"{'Also':<24}{shared}"] * bool(shared)]), "  ")]
        ).rstrip()

    for title, group in GROUPS.items():
        names = [name for first in group for name in helps if name.split()[0] == first]
        sections.append(section(title, map(described, names)))
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page())
    PAGE.with_name("run.schema.json").write_text(json.dumps(runfile.json_schema(), indent=2) + "\n")

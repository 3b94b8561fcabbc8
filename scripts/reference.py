#!/usr/bin/env python3
"""Writes docs/commands.md from the commands' own help, and docs/run.schema.json from the run's model."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from kembench.cli import parser
from kembench_results.format import runfile

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
INTRODUCTION = """# Commands

Data goes to standard output and progress to standard error. The exit status is 0 when done, 1 if something
failed, 2 for a wrong call and 130 after Ctrl-C.
`scripts/reference.py` writes this page from `kembench COMMAND --help`.
"""


def commands(command: Any, parent: Any = None, name: str = "kembench") -> Iterator[Any]:
    """The context of every command that has no subcommands."""
    context = typer.Context(command, parent, name, terminal_width=110, max_content_width=110)
    if not hasattr(command, "commands"):
        yield context
    for child_name, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from commands(child, context, child_name)


def page() -> str:
    sections = [INTRODUCTION]
    for context in commands(parser()):
        lines = (line for line in context.get_help().splitlines() if not line.lstrip().startswith("--help"))
        text = "\n".join(lines).removesuffix("Options:").rstrip()
        sections.append(f"## {context.command_path.removeprefix('kembench ')}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page())
    PAGE.with_name("run.schema.json").write_text(json.dumps(runfile.json_schema(), indent=2) + "\n")

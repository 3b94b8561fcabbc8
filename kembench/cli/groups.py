"""The order and the groups in which `kembench --help` lists the commands."""

from typing import Any

from typer.core import TyperGroup

GROUPS = {
    "Measure": ("run", "compare", "history", "profile", "check", "list", "doctor"),
    "Add your own code": ("new", "adopt", "record", "kat", "review"),
    "Write a paper": ("table", "export", "figure", "reproduce", "verdicts", "bundle", "rerun"),
    "Keep and share results": ("runs", "import", "submit", "retract", "cache"),
    "Work with other tools": ("supercop", "provider", "peer", "comment"),
    "Operate a service": ("serve", "site", "token", "feature", "backup", "restore", "job", "worker"),
}


class Grouped(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [name for names in GROUPS.values() for name in names if name in self.commands]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Gives each command the first paragraph of its help, wrapped and never cut off."""
        width = max(map(len, self.commands))
        for title, names in GROUPS.items():
            helps = {name: self.commands[name].help or "" for name in names if name in self.commands}
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), text.split("\n\n")[0]) for name, text in helps.items()]
                )

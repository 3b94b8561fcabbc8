"""Reads the symbol tables of ELF files."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Symbol(NamedTuple):
    name: str
    type: str
    addresses: range
    defined: bool


def symbols(binary: Path, section: str = ".symtab") -> Iterator[Symbol]:
    """Yields the entries of a symbol table, or none if the binary was stripped of it."""
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    with binary.open("rb") as file:
        table = ELFFile(file).get_section_by_name(section)
        for one in table.iter_symbols() if isinstance(table, SymbolTableSection) else ():
            addresses = range(one["st_value"], one["st_value"] + one["st_size"])
            yield Symbol(one.name, one["st_info"]["type"], addresses, one["st_shndx"] != "SHN_UNDEF")

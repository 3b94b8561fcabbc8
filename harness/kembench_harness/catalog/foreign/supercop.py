"""What SUPERCOP's tree says about a folder and about the subroutines that it includes."""

import re
from pathlib import Path

from kembench_harness.catalog.foreign import files

SUBROUTINE = re.compile(r"(crypto_(?!kem_)[a-z]+)_([a-z0-9]+)(?:_publicinputs)?\.h")
# Folders of the tree whose headers any implementation may include.
SHARED = ("cryptoint", "include")
ARCHITECTURES = {"amd64": "x86_64", "arm_8": "aarch64"}


def primitive(tree: Path | None, header: str) -> Path | None:
    """The folder that `crypto_OPERATION_PRIMITIVE.h` stands for, if the tree has it."""
    if tree and (match := SUBROUTINE.fullmatch(header)) and (tree / match[1] / match[2]).is_dir():
        return tree / match[1] / match[2]
    return None


def implementations(home: Path) -> list[Path]:
    return [here for here, _, names in files.walk(home) if "api.h" in names and here != home]


def architectures(folder: Path) -> list[str]:
    """Returns the architectures that a folder is limited to, or none if it runs on any."""
    lines = [line.split() for line in files.text_of(folder / "architectures").lower().splitlines()]
    known = ("amd64", "x86", "aarch64", "arm", "armeabi")
    names = [word for words in lines for word in words if word == words[0] or word in known]
    return list(dict.fromkeys(ARCHITECTURES.get(name, name) for name in names))


def claims_constant_time(folder: Path) -> bool:
    return (folder / "goal-constbranch").exists() and (folder / "goal-constindex").exists()


def namespace(operation: str, home: Path, folder: Path) -> str:
    """Returns the prefix that SUPERCOP gives a folder's symbols, which some assembly spells out."""
    model = "constbranchindex" if claims_constant_time(folder) else "timingleaks"
    path = "/".join((operation, home.name, *folder.relative_to(home).parts, model))
    return re.sub(r"\W", "_", path, flags=re.A)

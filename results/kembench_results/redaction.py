"""Takes out of a run what belongs to the user's machine: absolute paths, and lines of source."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kembench_results.format.model import Run

# A path starts a word, or follows an option such as -I or -isystem. The kernel's own files name nobody.
_START = r"""(?P<before>(?:^|[\s"'`\u2018(\[<=,;@]|:(?!//))(?:-[A-Za-z]+)?)"""
_NAME = r"""[^\s/"'`\u2019()\[\]<>=,;:]+"""
_PATH = re.compile(rf"{_START}(?P<path>/(?!(?:proc|sys|dev)/)(?:{_NAME}/+)*{_NAME}/?)", re.M)
_QUOTED = re.compile(r"""(?P<before>(["'])(?:-[A-Za-z]+=?)?)(?P<path>/[^"'\n]* [^"'\n]*)(?=\2)""")
_FILE = re.compile(r".+\.(?:[chsSao]|asm|inc|cc|[ch]pp|cxx|rs|go|so[.\d]*|toml|json|yml|rsp|txt)")
# A compiler's or a linker's own words, without the source that it quotes below them.
_DIAGNOSTIC = re.compile(r"^\S[^|]*?(?::\d+: (?:fatal error|error|warning|note): |: undefined reference to )")


def without_paths(text: str, folders: Iterable[Path] = ()) -> str:
    """Rewrites each absolute path: from one of `folders` on, or else as its file's name.

    Any other folder becomes a mark such as `.../3f2a`, which tells it from others and names nobody.
    """

    def rewritten(found: re.Match[str]) -> str:
        name = Path(found["path"]).name
        mark = hashlib.sha256(found["path"].encode(errors="replace")).hexdigest()[:4]
        return found["before"] + (name if _FILE.fullmatch(name.rstrip(".")) else f".../{mark}")

    for folder in sorted(map(str, folders), key=len, reverse=True):
        text = re.sub(rf"{_START}{re.escape(folder)}/(?=\S)", r"\g<before>", text)
    return _PATH.sub(rewritten, _QUOTED.sub(rewritten, text))


def publishable(run: Run, folders: Iterable[Path] = ()) -> Run:
    """Returns the run without absolute paths, and with only the diagnostics of its builds' logs."""
    known = [folder for folder in folders if folder != folder.parent]

    def cleaned(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: cleaned(item, name) for name, item in value.items()}
        if isinstance(value, tuple | list):
            return [cleaned(item) for item in value]
        if not isinstance(value, str):
            return value
        text = "\n".join(filter(_DIAGNOSTIC.match, value.splitlines())) if key == "log" else value
        # A mark may be longer than a very short path, and the text may have been at its limit.
        return without_paths(text, known)[: max(len(value), 200)] if "/" in text else text

    builds = tuple(build.model_validate(cleaned(build.model_dump())) for build in run.builds)
    rows = tuple(row.model_copy(update=cleaned({"reason": row.reason, "note": row.note})) for row in run.rows)
    return run.model_copy(update={"builds": builds, "rows": rows})

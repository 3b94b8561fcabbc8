"""Names each KEM after what its code calls itself, and after what tells it from the others.

Builds are back ends of one variant if they have the same name and give the same bytes.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import TypeVar

from kembench_harness.adopt.layout import CHOOSES
from kembench_harness.adopt.model import Candidate
from kembench_harness.adopt.project import Project
from kembench_harness.catalog.foreign import conventions

T = TypeVar("T")
FILLER = re.compile(r"crypto|kem|implementations?|(kem)?enc(ap\w*)?|api|ref|clean|opt|avx\d*|neon|aarch64")
SHORT = {"reference": "ref", "optimized": "opt", "optimised": "opt"}
SUBMITTED = re.compile(r"(additional|alternat\w+)[ _-]implementations?", re.I)
PLAIN = ("ref", "clean", "portable", "default")
TECHNIQUE = re.compile(rf"{conventions.BACKEND.pattern}|x86.*|x64|amd64|arm.*", re.I)


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9.+]+", "-", name.lower()).strip("-.+")[:45] or "kem"


def project_name(root: Path) -> str:
    """Returns the name of the folder, or of the nearest above it if its own says nothing, as `ref` does."""
    folders = (one.name for one in (root, *root.parents[:3]) if not SUBMITTED.fullmatch(one.name))
    telling = (name for name in folders if any(not TECHNIQUE.fullmatch(word) for word in _words([name])))
    return slug(next(telling, root.name))


def name_all(project: Project, found: Sequence[Candidate], taken: Collection[str]) -> list[Candidate]:
    """Names the candidates, and returns them with each variant's plainest back end first."""
    ordered = []
    names = set(taken)
    schemes = _grouped(
        sorted(found, key=lambda one: bool(one.doubt)), lambda one: (_scheme(project, one), bool(one.doubt))
    )
    by_bytes = {key: _by_bytes(project, namesakes) for key, namesakes in schemes.items()}
    # A project whose back ends each meet vectors of their own means them to give different bytes.
    meant = any(
        sum(any(one.meets_vectors for one in group) for group in groups) > 1
        and len(_rejoined(project, groups)) < len(groups)
        for groups in by_bytes.values()
    )
    for (scheme, _), variants in by_bytes.items():
        if len(variants) > 1 and not meant:
            variants = _rejoined(project, variants)
        for members, suffix in zip(variants, _telling(project, variants), strict=True):
            name = "-".join([scheme, *(_unusual(suffix) or filter(None, [suffix]))])[:90]
            # A manifest replaces the tree's variant of the same name.
            variant = _fresh(f"their-{name}" if name in taken else name, names)
            backends: set[str] = set()
            for one, backend in zip(members, _telling(project, [[one] for one in members]), strict=True):
                one.variant, one.backend = variant, _fresh(_backend(project, one, backend)[:90], backends)
            ordered += sorted(members, key=lambda one: (not one.backend.endswith(PLAIN), one.backend))
    return sorted(ordered, key=lambda one: [part.zfill(8) for part in re.findall(r"\d+|\D+", one.variant)])


def _grouped(items: Iterable[Candidate], key: Callable[[Candidate], T]) -> dict[T, list[Candidate]]:
    groups: dict[T, list[Candidate]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _fresh(name: str, taken: set[str]) -> str:
    fresh = next(one for n in count(1) if (one := name if n == 1 else f"{name}-{n}") not in taken)
    taken.add(fresh)
    return fresh


def _scheme(project: Project, one: Candidate) -> str:
    """Returns its ALGNAME, or the prefix of its functions or sizes, or the folder of its sizes."""
    own = project_name(project.root)
    header = one.keys.get("header", one.enc[0])
    prefixes = [one.enc[1], one.keys.get("size_macros", {}).get("ct", "").rpartition("_")[0]]
    names = [
        *map(_stem, prefixes),
        _stem(header.stem),
        slug(header.parent.name) if header.parent != project.root else "",
    ]
    numbered = (name for name in names if re.search(r"[a-z]{2}-?\d", name) and not TECHNIQUE.fullmatch(name))
    name = slug(one.title) if one.title else next(numbered, names[0]) or own
    if own.replace("-", "").startswith(name.replace("-", "")):
        return own if name.isalpha() and own.isalpha() else name
    related = re.match(r"[a-z]*", own.replace("-", ""))
    return name if related and name.replace("-", "")[:3] == related[0][:3] else f"{own}-{name}"


def _stem(name: str) -> str:
    """Returns the words of a symbol or file that name a scheme, from the last that has a number."""
    words = [word for word in name.lower().split("_") if word and not FILLER.fullmatch(word)]
    start = max((place for place, word in enumerate(words) if re.match(r"[a-z]{2,}\d", word)), default=0)
    return re.sub(r"[^a-z0-9]+", "-", "-".join(words[start:])).strip("-")


def _by_bytes(project: Project, namesakes: Sequence[Candidate]) -> list[list[Candidate]]:
    """Groups them by their answers. One that cannot run here joins the group that is most like it."""
    running = [one for one in namesakes if one.answers]
    groups = list(_grouped(running, lambda one: (one.answers, one.recipe.defines)).values())
    for one in (one for one in namesakes if not one.answers):
        own = {word for kind in _traits(project, one) for word in kind}
        alike = [group for group in groups if group[0].sizes == one.sizes and one.sizes]
        shared = [
            max(len(own & {w for kind in _traits(project, other) for w in kind}) for other in group)
            for group in alike
        ]
        if alike:
            alike[shared.index(max(shared))].append(one)
        else:
            groups.append([one])
    return groups


def _rejoined(project: Project, variants: Sequence[list[Candidate]]) -> list[list[Candidate]]:
    """Joins groups that only words such as `avx2` tell apart, so that the checks find which one is wrong."""
    joined: dict[object, list[Candidate]] = {}
    for members, suffix in zip(variants, _telling(project, variants), strict=True):
        joined.setdefault((_unusual(suffix), members[0].sizes, members[0].recipe.defines), []).extend(members)
    return list(joined.values())


def _unusual(suffix: str) -> tuple[str, ...]:
    """Returns the words of a name other than those for a technique, such as `avx2`."""
    return tuple(word for word in re.split(r"[.-](?!64)", suffix) if word and not TECHNIQUE.fullmatch(word))


def _words(steps: Iterable[str]) -> list[str]:
    found = []
    for step in steps:
        words = (SHORT.get(word, word) for word in re.split(r"[^a-z0-9]+", step.lower()))
        if not conventions.PARTS.fullmatch(step):
            found.append(
                "-".join(word for word in words if word and not re.fullmatch("kem|implementations?", word))
            )
    return [word for word in dict.fromkeys(found) if word]


def _traits(project: Project, one: Candidate) -> list[list[str]]:
    """Returns the words that may tell a build from others, by kind, the most telling kind first."""
    recipe = one.recipe
    commands = [
        command for command in (recipe.link.commands if recipe.link else ()) if command.source in one.read
    ]
    defines = {
        name: value
        for command in commands
        for name, value in command.defines.items()
        if name in project.words
    }
    inside = sorted(path.parent for path in one.read if path.is_relative_to(project.root))
    return [
        _words(recipe.folder.relative_to(project.root).parts),
        _words(recipe.choices),
        _words(
            _define(name, str(value), project) for name, value in (defines | dict(recipe.defines)).items()
        ),
        _words(part for path in inside for part in path.relative_to(project.root).parts),
        _words(
            flag[2:].rpartition("=")[2] for command in commands for flag in command.flags if flag[:2] == "-m"
        ),
        _words(sorted(command.source.stem for command in commands)),
        _words(
            [
                _stem(one.enc[1]),
                recipe.link.target.rpartition("/")[2].partition(".")[0] if recipe.link else "",
            ]
        ),
    ]


def _define(name: str, value: str, project: Project) -> str:
    """A macro that is named for the project, such as TOY_MODE, adds only its value."""
    own = name.lower()[:3] == project_name(project.root)[:3]
    if own and re.search(r"(?i)(MODE|LEVEL|SET|_[KLN])$", name):
        return value
    name = name.partition("_")[2] or name if own else name
    return name if value == "1" and not CHOOSES.search(name) else f"{name}-{value}"


def _telling(project: Project, groups: Sequence[Sequence[Candidate]]) -> list[str]:
    """Returns for each group the fewest kinds of words that its members share and that tell it apart."""
    traits = [[_traits(project, one) for one in group] for group in groups]
    names: list[tuple[str, ...]] = [() for _ in groups]
    for kind in range(len(traits[0][0])):
        common = [
            [word for word in group[0][kind] if all(word in one[kind] for one in group)] for group in traits
        ]
        for name in set(names):
            places = [place for place, other in enumerate(names) if other == name]
            for place in places if len(places) > 1 else ():
                own = [word for word in common[place] if not all(word in common[other] for other in places)]
                names[place] = (*name, *filter(None, ["-".join(own[:3])]))
    # A word that all have, as folders named after their scheme do, tells nothing.
    found = [".".join(name) for name in names]
    first = found[0].partition("-")[0] + "-"
    shared = all(name.startswith(first) and name[len(first)].isalpha() for name in found)
    return [name.removeprefix(first) if shared else name for name in found]


def _backend(project: Project, one: Candidate, telling: str) -> str:
    """Returns a back end's name. A switch such as `auto-1` follows the technique that it brings."""
    folders = _traits(project, one)[3]
    if re.fullmatch(r"[a-z-]+-(1|on|true|yes)", telling) and any(map(TECHNIQUE.fullmatch, folders)):
        return f"{_technique(project, one)}.{telling}"
    return telling or _technique(project, one)


def _technique(project: Project, one: Candidate) -> str:
    """Returns the name of a back end that has no word of its own."""
    folder, choices, _, paths, *_ = _traits(project, one)
    words = [word for word in (*folder, *_words([project.root.name]), *choices) if TECHNIQUE.fullmatch(word)]
    inner = [word for word in paths if TECHNIQUE.fullmatch(word)]
    # Code for several techniques, or with flags for only some files, chooses among them as it runs.
    words += inner if len(inner) == 1 else []
    commands = one.recipe.link.commands if one.recipe.link else ()
    vector = ["avx2"] if commands and all("-mavx2" in command.flags for command in commands) else []
    return next(iter([*filter(conventions.BACKEND.fullmatch, words), *vector, *words]), "default")

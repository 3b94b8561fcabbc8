"""A combiner's members that are named by scheme, and taken from the trees that `--path` gives.

Such a member reads `scheme:NAME@DIGEST | OTHER | ...`. DIGEST is the start of the checksum or known-answer
digest of the version that is meant. Another version of it, or any of the others, is a stand-in.
`... as IND-CPA` is for a version that is known to break its claim of IND-CCA.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial

from kembench_harness.catalog.foreign.rsp_files import bare
from kembench_harness.catalog.manifest import Implementation
from kembench_results.errors import KembenchError

PREFIX = "scheme:"
WEAKER = " as ind-cpa"
# Portable code, so that all back ends of the combiner have the same members on any machine.
PREFERRED = ("ref", "clean", "leaktime", "portable", "opt")


def resolve(known: Mapping[str, Implementation]) -> dict[str, Implementation]:
    """Replaces each `scheme:` member by a build's name, and names any stand-in in the caveat."""
    find = cache(partial(_find, known))
    return {name: _resolved(found, find) for name, found in known.items()}


def _resolved(combiner: Implementation, find: Callable[[str], str | None]) -> Implementation:
    if not any(member.startswith(PREFIX) for member in combiner.members):
        return combiner
    members, stand_ins = [], []
    for member in combiner.members:
        choices, weaker, _ = member.partition(WEAKER)
        first, *others = (choice.strip() for choice in choices.split("|"))
        meant = find(first)
        other = next(filter(None, map(find, (first.partition("@")[0], *others))), None)
        if other and not meant:
            stand_ins.append(f"{other} stands in for {_described(first)}.")
        members.append((meant or other or choices) + weaker)
    return combiner.model_copy(
        update={"members": tuple(members), "caveat": " ".join(filter(None, [combiner.caveat, *stand_ins]))}
    )


def weakened(member: Implementation) -> Implementation:
    """Returns the member as IND-CPA, renamed so that its checks never count for the full claim."""
    return member.model_copy(update={"security": "IND-CPA", "backend": f"{member.backend}-as-cpa"})


def require(combiner: Implementation) -> None:
    if missing := [_name(member) for member in combiner.members if member.startswith(PREFIX)]:
        raise KembenchError(f"no tree given with --path has its members {', '.join(missing)}")


def _name(member: str) -> str:
    return member.removeprefix(PREFIX).removesuffix(WEAKER).partition("|")[0].partition("@")[0].strip()


def _described(choice: str) -> str:
    digest = choice.partition("@")[2]
    return f"the version of {_name(choice)} with the digest {digest}" if digest else _name(choice)


def _find(known: Mapping[str, Implementation], choice: str) -> str | None:
    if not choice.startswith(PREFIX):
        return choice if any(choice in (name, found.variant) for name, found in known.items()) else None
    digest = choice.partition("@")[2]
    matches = [
        found
        for found in known.values()
        if found.origin
        and bare(found.origin.scheme) == bare(_name(choice))
        and (found.origin.checksum[1] if found.origin.checksum else found.kat1_sha256 or "").startswith(
            digest
        )
    ]
    ranked = (found for start in (*PREFERRED, "") for found in matches if found.backend.startswith(start))
    return next((found.name for found in ranked), None)

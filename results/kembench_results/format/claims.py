"""Reads the security notion that a free text claims."""

import re
import unicodedata
from functools import lru_cache

from kembench_results.format.model import Notion, Variant

UNPROVEN = "unproven (derived from {parent})"
# The strongest first. Each is matched against lower-case words with single spaces between them.
SPELLINGS: dict[Notion, str] = {
    "IND-CCA": r"(?:\b|ind|\bow|\d)[qrg]?cca|chosen ciphertext|active(?:ly)? secur",
    "OW-CPA": r"\bow ?(?:cpa|pca|pcva|passive)|\bone way",
    "IND-CPA": r"(?<![a-z])(?:ind)?cpa(?![a-z])|chosen plaintext|(?:passive|semantic)(?:al)?(?:ly)? secur",
}
DENIED_BEFORE = r"\b(?:not|non|no|nor|neither|without|(?:not |in)secure against) (?:an? |ind |adaptive )*$"
DENIED_AFTER = r"\d? (?:security )?(?:is )?(?:insecure|broken|unsafe)\b"


@lru_cache(maxsize=256)
def notion(security: str) -> Notion:
    """Returns the strongest notion that the text names and does not deny, however it is spelled."""
    if security.startswith(UNPROVEN.partition("{")[0]):
        return "unproven"
    # A comma or a bracket ends a denial, as in "no proof, CCA".
    for name, spelling in SPELLINGS.items():
        for clause in re.split(r"[,;:.()]", unicodedata.normalize("NFKC", security).lower()):
            words = re.sub(r"[\W_]+", " ", clause)
            for found in re.finditer(spelling, words):
                denied = re.search(DENIED_BEFORE, words[: found.start()])
                if not denied and not re.match(DENIED_AFTER, words[found.end() :]):
                    return name
    return "none"


def of(variant: Variant) -> Notion:
    """Returns the variant's notion, which a run of an earlier release holds only as text."""
    return variant.notion or notion(variant.security)

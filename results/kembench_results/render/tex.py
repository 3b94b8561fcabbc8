"""Text and lengths for pdfLaTeX."""

import re
import unicodedata
from functools import lru_cache

from kembench_results.errors import UsageError

NOISY = r"$\sim$"
# The width of a column and of the whole text, in points.
CLASSES = {"ieee": (252, 516), "acm": (241, 506), "llncs": (347, 347), "a4": (483, 483)}
POINTS = {"pt": 1, "mm": 2.845, "cm": 28.45, "in": 72.27}
LABEL = re.compile(r"[\w:./-]+", re.ASCII)
NARROWEST, WIDEST = 120, 1500


def raised(latex: str) -> str:
    """As a superscript, but in 7 pt: LaTeX's own would be too small for a publisher."""
    return rf"\raisebox{{.6ex}}{{\scriptsize {latex}}}"


_SPECIAL = {
    **{c: "\\" + c for c in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\N{SUPERSCRIPT PLUS SIGN}": raised("+"),
    "\N{SUPERSCRIPT TWO}": raised("2"),
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{MICRO SIGN}": r"$\mu$",
    "\N{DAGGER}": r"\dag{}",
    "η": r"$\eta$",
    "δ": r"$\delta$",
    "±": r"$\pm$",
    "→": r"$\rightarrow$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "·": r"$\cdot$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "ł": r"\l{}",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


@lru_cache(maxsize=2048)
def escape(text: str) -> str:
    """ASCII that prints as `text` in any font encoding. A character that LaTeX lacks shows its code point."""
    text = unicodedata.normalize("NFC", re.sub(r"\s", " ", text))
    # "--" in a flag would become a dash.
    return "-{}".join("".join(map(_character, part)) for part in re.split("-(?=-)", text))


def _character(character: str) -> str:
    if character in _SPECIAL:
        return _SPECIAL[character]
    if " " <= character <= "~":
        return character
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{base}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def prose(text: str) -> str:
    """Escapes a paragraph, with LaTeX's own quotation marks, and no line break within a flag."""
    pieces = re.split('"([^"]*)"', text)
    quoted = "".join(
        f"``{escape(piece)}''" if index % 2 else escape(piece) for index, piece in enumerate(pieces)
    )

    return re.sub(r"(?<= )-[\w=.+-]{1,24}(?= |;|$)", r"\\mbox{\g<0>}", quoted)


def signed(text: str) -> str:
    """Escapes a figure. A hyphen that starts a number is a minus sign."""
    return escape(re.sub(r"(?<![^ (])-(?=[0-9])", "\N{MINUS SIGN}", text))


def number(text: str) -> str:
    return re.sub("(?<=[0-9]) (?=[0-9]{3})", r"\\,", signed(text))


def points(width: str) -> float:
    """A column's width from the name of a class, or from a length such as `8.5cm`."""
    text = width.strip().lower()
    if text in CLASSES:
        return CLASSES[text][0]
    found = re.fullmatch(rf"([0-9]*\.?[0-9]+) *({'|'.join(POINTS)})", text)
    if not found:
        raise UsageError(
            f"the width {width!r} is neither one of {', '.join(CLASSES)} nor a length such as 8.5cm"
        )
    length = float(found[1]) * POINTS[found[2]]
    if not NARROWEST <= length <= WIDEST:
        raise UsageError(f"the width {width!r} is not between {NARROWEST}pt and {WIDEST}pt")
    return length


def line_width(column: float | None, wide: bool | None) -> float:
    """What a float may fill. Without a width, it is laid out for the narrowest of the classes."""
    column = column or min(narrow for narrow, _ in CLASSES.values())
    whole = dict(CLASSES.values()).get(int(column), 2 * column if column < 300 else column)
    return whole if wide else column


def balanced(latex: str) -> bool:
    depth = 0
    for brace in re.findall(r"\\.|[{}]", latex):
        depth += {"{": 1, "}": -1}.get(brace, 0)
        if depth < 0:
            return False
    return depth == 0

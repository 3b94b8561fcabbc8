"""Text and lengths for pdfLaTeX."""

import re
import unicodedata
from functools import lru_cache

from kembench_results.errors import UsageError
from kembench_results.render.table_data import with_powers

NOISY = r"$\sim$"
# The width of a column and of the whole text, in points.
CLASSES = {
    "ieee": (252, 516),
    "acm": (241, 506),
    "llncs": (347, 347),
    "iacrtrans": (388, 388),
    "a4": (483, 483),
}
POINTS = {"pt": 1, "mm": 2.845, "cm": 28.45, "in": 72.27}
LABEL = re.compile(r"[\w:./-]+", re.ASCII)
NARROWEST, WIDEST = 120, 1500


def raised(latex: str) -> str:
    """Sets a superscript in 7 pt: LaTeX's own would be too small for a publisher."""
    return rf"\raisebox{{.6ex}}{{\scriptsize {latex}}}"


# In place of pylatexenc's own, which need a font that a paper may have only as a bitmap, or are too small.
_OWN = {
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    **{c: f"{{{c}}}" for c in "[]*"},
    "\N{SUPERSCRIPT PLUS SIGN}": raised("+"),
    "\N{SUPERSCRIPT TWO}": raised("2"),
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MINUS SIGN}": "$-$",
    "\N{MICRO SIGN}": r"$\mu$",
    "±": r"$\pm$",
    "\N{DAGGER}": r"\dag{}",
    "→": r"$\rightarrow$",
    "·": r"$\cdot$",
}
# What pdfLaTeX sets with no further package, in any font encoding.
_PRINTABLE = re.compile(
    r"(?![«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų])[ -~¡-ž\u0391-\u03c9\u2013\u2014\u2018\u2019“”†‡…⁰-ₜ€\u2113←↔⇒∈∘√∞≈≠≡≤≥≪≫⊕⊗⊥]"
)


@lru_cache(maxsize=2048)
def escape(text: str) -> str:
    """Returns ASCII that prints as `text`. A character that LaTeX lacks shows its code point."""
    return with_powers(unicodedata.normalize("NFC", re.sub(r"\s", " ", text)), _plain, raised)


def _plain(text: str) -> str:
    # "--" in a flag would become a dash.
    return "-{}".join("".join(map(_character, part)) for part in re.split("-(?=-)", text))


@lru_cache(maxsize=512)
def _character(character: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    latex: str = _OWN.get(character) or unicode_to_latex(character, unknown_char_warning=False)
    known = character in _OWN or (_PRINTABLE.match(character) and latex.isascii())
    return latex if known else f"{{[}}U+{ord(character):04X}{{]}}"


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


def marked(text: str) -> str:
    """Escapes a text in which a word may start with the mark of a noisy figure."""
    return NOISY.join(map(signed, re.split("(?<![^ ])~", text)))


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
    """Returns the points that a float may fill; by default the narrowest class's column."""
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

"""Compiles LaTeX with the real pdflatex."""

import re
import subprocess
from itertools import combinations
from xml.etree import ElementTree

from support.tools import need


def typeset(source, folder):
    """The text of the finished pages. Anything too wide or too tall for its page fails."""
    need("pdflatex", "pdftotext")
    (folder / "paper.tex").write_text(source)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    assert not faults(folder / "paper.log"), faults(folder / "paper.log")
    return subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder, text=True)


def faults(log):
    pattern = r"Overfull \\[hv]box.*|Float too large.*|Missing character.*|.*multiply.defined"
    return re.findall(pattern, log.read_text(errors="replace"))


def small_type(pdf):
    """The pieces of text that are set in less than 7 pt."""
    need("pdftohtml")
    command = ["pdftohtml", "-xml", "-stdout", "-i", "-zoom", "3", pdf]
    page = ElementTree.fromstring(subprocess.check_output(command))
    sizes = {font.get("id"): float(font.get("size")) / 3 for font in page.iter("fontspec")}
    return ["".join(text.itertext()) for text in page.iter("text") if sizes[text.get("font")] < 6.9]


def overprinted(pdf):
    """The pairs of words that cover each other."""
    pages = subprocess.check_output(["pdftotext", "-bbox", pdf, "-"], text=True).split("<page")
    pattern = r'<word xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)<'
    pairs = (pair for page in pages for pair in combinations(re.findall(pattern, page), 2))

    def shared(one, other, axis):
        return min(float(one[axis + 2]), float(other[axis + 2])) - max(float(one[axis]), float(other[axis]))

    return [(a[4], b[4]) for a, b in pairs if shared(a, b, 0) > 1 and shared(a, b, 1) > 3]

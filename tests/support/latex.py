"""Compiles LaTeX with the real pdflatex."""

import re
import subprocess

from support.tools import need


def typeset(source, folder):
    """The text of the finished pages. Anything too wide or too tall for its page fails."""
    need("pdflatex", "pdftotext")
    (folder / "paper.tex").write_text(source)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    log = (folder / "paper.log").read_text(errors="replace")
    assert not re.findall(
        r"Overfull \\[hv]box.*|Float too large.*|Missing character.*|.*multiply.defined", log
    )
    return subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder, text=True)

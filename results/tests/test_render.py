"""Every renderer, read back by a parser that is not ours."""

import csv
import io
import json
import re
from html.parser import HTMLParser

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from kembench import Table
from kembench_results.render import latex, render
from kembench_results.tables import Cell, Column, Section
from support.latex import typeset

AWKWARD = ['a_b&c%d#e\\f,g"h|i', "=1+2", "Forró", "<b>x</b> {y} $z$ ^~", "[x](y) *s* `t` --flag @me"]
TEXTS = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=20)


def named(texts):
    """The texts in every place that a table has for one."""
    sections = [
        Section([[Cell(text, notes=(text,)), Cell("1,234", 1234.5)]], Cell(text), text) for text in texts
    ]
    columns = [Column(texts[0]), Column("Median", texts[-1], texts[0], numeric=True)]
    return Table(texts[0], columns, sections, texts, [("CPU", text) for text in texts], name=texts[0])


def figures():
    rows = [
        [Cell("fast"), Cell("33733", 33733.25, " (-72.2%)", change=-72.164, notes=("One use only.",))],
        [Cell("shaky"), Cell("10", 10, mark="noisy")],
        [Cell("broken"), Cell("failed", mark="failed")],
        [Cell("foreign"), Cell("unsupported", mark="unsupported")],
        [Cell("absent"), Cell("missing", mark="missing")],
    ]
    columns = [Column("KEM"), Column("Median", "Decap", "cycles", numeric=True)]
    return Table("Times", columns, [Section(rows)], facts=[("CPU", "Example CPU")])


class Page(HTMLParser):
    """The tags of a page, and the text of its cells without their footnote letters."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.cells, self.links, self.inside = set(), [], [], False
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name == "href"]
        self.inside = tag == "td" or (self.inside and tag != "sup")
        self.cells += [""] * (tag == "td")

    def handle_endtag(self, tag):
        self.inside = self.inside and tag != "td"

    def handle_data(self, data):
        if self.inside:
            self.cells[-1] += data


def from_markdown(table):
    return Page(MarkdownIt().enable(["table", "strikethrough"]).render(table.to_markdown()))


def names_stay_text(texts):
    table = named(texts)
    for page, plain in (
        (Page(table.to_html()), Page(named(["x"]).to_html())),
        (from_markdown(table), from_markdown(named(["x"]))),
    ):
        assert set(texts) <= set(page.cells)
        assert page.tags <= plain.tags
    sections = json.loads(table.to_json())["tables"][0]["sections"]
    assert [section["rows"][0][0]["text"] for section in sections] == texts
    lines = list(csv.reader(io.StringIO(table.to_csv(), newline="")))
    assert [line[2] for line in lines[1:]] == ["'" * (text[0] in "=+-@") + text for text in texts]
    assert not any(field.startswith(tuple("=+-@")) for line in lines for field in line)
    assert table.to_latex().isascii()


def test_awkward_names_stay_text():
    names_stay_text(AWKWARD)


@given(st.lists(TEXTS, min_size=1, max_size=3))
def test_any_name_stays_text(texts):
    names_stay_text(texts)


def test_csv_has_numeric_columns_and_keeps_the_marks_apart():
    frame = pd.read_csv(io.StringIO(figures().to_csv()))
    assert frame["Decap Median (cycles)"].dtype.kind == "f"
    assert frame["Decap Median (cycles)"].tolist()[:2] == [33733.25, 10]
    assert frame["Decap Median (cycles)"][2:].isna().all()
    assert frame["Decap Median change (%)"][0] == -72.164
    assert frame["Notes"][0] == "One use only."
    assert [note.split()[-1] for note in frame["Notes"][1:]] == [
        "noisy.",
        "failed.",
        "unsupported.",
        "missing.",
    ]
    assert set(frame["CPU"]) == {"Example CPU"}
    assert figures().to_csv().count("\r\n") == 6
    assert figures().to_pandas()["KEM"].tolist() == frame["KEM"].tolist()


def test_several_tables_make_one_csv_with_a_line_for_each_number():
    frame = pd.read_csv(io.StringIO(render([figures(), named(["x"])], "csv")))
    assert frame["value"].dropna().tolist() == [33733.25, 10, 1234.5]
    assert frame["mark"].dropna().tolist() == ["noisy", "failed", "unsupported", "missing"]


@pytest.mark.parametrize(
    "method", ["to_text", "to_html", "to_markdown", "to_json", "to_latex", "_repr_html_"]
)
def test_every_format_has_the_marks_the_caveat_and_the_machine(method):
    text = getattr(figures(), method)()
    for expected in (
        "33733",
        "72.2",
        "noisy",
        "failed",
        "unsupported",
        "missing",
        "One use only.",
        "Example CPU",
    ):
        assert expected in text


@pytest.mark.parametrize(
    ("address", "kept"),
    [("/runs/1?row=2", True), ("https://example.org/a", True), ("javascript:go()", False)],
)
def test_only_web_links_are_drawn(address, kept):
    table = Table("", [Column("n")], [Section([[Cell("1", row=7)], [Cell("2")]])])
    linked = table.linked({7: address}.__getitem__)
    assert Page(linked.to_html()).links == from_markdown(linked).links == [address] * kept


def test_a_narrow_terminal_gets_every_digit_in_blocks():
    row = [Cell("a-long-variant-name"), *(Cell(f"{n},000,000", n) for n in range(1, 13))]
    columns = [Column("Variant"), *(Column("Median", f"group {n // 2}", numeric=True) for n in range(12))]
    text = Table("Wide", columns, [Section([row])], ["word " * 60]).to_text(80)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert re.findall(r"(\d+),000,000", text) == [str(n) for n in range(1, 13)]
    assert text.count("a-long-variant-name") == 3


def test_control_characters_never_reach_the_terminal():
    assert not re.search("[\x1b\x9b\u202e]", named(["\x1b[2J\x9b\u202e[bold]x"]).to_text())


def test_a_row_must_fit_the_columns():
    with pytest.raises(ValueError, match="2 cells, but there are 1"):
        Table("", [Column("a")], [Section([[Cell(), Cell()]])])


def test_latex_prints_awkward_names_and_keeps_big_tables_on_the_page(tmp_path):
    rows = [
        [Cell(f"row{r}", notes=(f"note {r // 9}",)), *[Cell("1,234,567", 1234567)] * 14] for r in range(150)
    ]
    big = Table("Big", [Column("n"), *[Column("m", numeric=True)] * 14], [Section(rows, Cell("all"))])
    text = typeset(latex.document([named([*AWKWARD, "漢"]), figures(), big]), tmp_path)
    assert list(dict.fromkeys(re.findall(r"row(\d+)", text))) == [str(r) for r in range(150)]
    assert text.count("1,234,567") == 150 * 14
    # The default fonts draw an underscore as a rule, and an accent as a glyph of its own.
    for expected in ('b&c%d#e\\f,g"h|i', "=1+2", "<b>x</b> {y} $z$", "--flag", "[U+6F22]", "1,234,567"):
        assert expected in text
    assert re.search("Forr(ó|o\u0301)", text)


def test_a_latex_fragment_fits_one_column_of_a_paper(tmp_path):
    fragment = named(["a name that is much too long for one column of a paper in two"]).to_latex(
        width="229pt"
    )
    (tmp_path / "part.tex").write_text(fragment)
    packages = fragment.splitlines()[0].removeprefix("% Needs ")
    paper = rf"\documentclass[twocolumn]{{article}}{packages}\begin{{document}}\input{{part}}\end{{document}}"
    assert "1,234" in typeset(paper, tmp_path)

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_results.errors import KembenchError
from kembench_results.textfile import MAX_DEPTH, TooDeep, limit_nesting, parse_toml

SHAPES = {
    "dotted key": lambda n: " . ".join(["a"] * n) + " = 1",
    "quoted key": lambda n: ".".join(["'a,b'", '"c=\\"d"'][part % 2] for part in range(n)) + " = 1",
    "heading": lambda n: f"[{'.'.join('a' * n)}]",
    "lists": lambda n: f"a = {'[' * n}{']' * n}",
    "tables": lambda n: f"a = {'{a = ' * n}1{'}' * n}",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_limit_is_exact_and_names_the_line(shape):
    before = 'note = """one\n"two" \\""" """"  # it\'s\n'
    assert "note" in parse_toml(before + SHAPES[shape](MAX_DEPTH), "x.toml")
    with pytest.raises(TooDeep, match=r"x\.toml, line 3: nested too deeply"):
        parse_toml(before + SHAPES[shape](MAX_DEPTH + 1), "x.toml")


@given(st.text("[{.'\"\\#\na"))
def test_strings_and_comments_neither_count_nor_hide_anything(text):
    quoted = json.dumps(text * 40)
    document = f"a = {quoted} # {quoted}\nb = [{'1.5, ' * 40}]\nc = '''{'[.' * 40}''''\n"
    assert parse_toml(document, "x")["a"] == text * 40
    with pytest.raises(TooDeep):
        limit_nesting(document + SHAPES["dotted key"](40), "x")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ('name =\u00a0"x"', "; retype the no-break space (U+00A0) there"),
        ("name = \u201cx\u201d", "; retype the left double quotation mark (U+201C) there"),
        ("range = [\u221280, -70]", "; retype the minus sign (U+2212) there"),
        ("name = x", "(at line 2, column 8)"),
        ("name =", "(at end of document)"),
    ],
)
def test_a_character_that_only_looks_right_is_named(line, advice):
    with pytest.raises(KembenchError) as refusal:
        parse_toml(f'title = "Forró"\n{line}', "x.toml")
    assert str(refusal.value).endswith(advice)

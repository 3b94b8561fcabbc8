"""What is drawn from a run obeys no stranger, loses no file, and takes bounded work."""

import resource
import subprocess

import pytest

from kembench_results import suites
from kembench_results.errors import KembenchError
from kembench_results.report import Report, folder
from support.cli import COMMAND, kembench
from support.made_up import made_up

EVIL = r"'\input{decoy}'"
SUITE = f"""
name = "p"
[[table]]
name = "t"
title = "T"
latex = {EVIL}
sections = [{{ title = "S", latex = {EVIL} }}]
rows = [{{ variant = "toy", latex = {EVIL} }}]
columns = [
    {{ title = "Encaps", operation = "encaps", group = "G", latex = {EVIL}, group_latex = {EVIL} }},
    {{ title = "Text", text = "x", text_latex = {EVIL} }},
]
[[figure]]
name = "f"
title = "F"
kind = "bar"
rows = [{{ variant = "toy" }}]
columns = [{{ title = "{{n}}", operation = "encaps", latex = {EVIL}, each.n = [1, 2] }}]
"""


def run(time=1000):
    return made_up({"toy/ref": {"encaps": time}}, suite=suites.parse(SUITE, "").copy)


def contents(path):
    return {each.relative_to(path): each.read_bytes() for each in path.rglob("*") if each.is_file()}


def test_latex_is_obeyed_only_from_a_file_that_the_user_named(tmp_path):
    run().write(tmp_path / "theirs.json.gz")
    (tmp_path / "p.toml").write_text(SUITE)
    for suite, obeyed in (("p", 0), ("p.toml", 6)):
        done = kembench("reproduce", suite, "--run", "theirs.json.gz", "--out", f"{obeyed}", cwd=tmp_path)
        texts = {path.name: path.read_text() for path in (tmp_path / f"{obeyed}").rglob("*.tex")}
        assert texts["p-t-ref.tex"].count("decoy") == obeyed
        assert ("decoy" in texts["p-f-ref.tex"]) == ("decoy" in "".join(texts.values())) == bool(obeyed)
        assert ("is not used" in done.stderr) != bool(obeyed)
    table = kembench("export", tmp_path / "theirs.json.gz", "--suite", "p", "--format", "latex").stdout
    assert "toy" in table and "decoy" not in table


@pytest.mark.parametrize("name", ["samples.csv", "run.json.gz", "setup.tex"])
def test_a_folder_keeps_a_file_that_the_user_made_or_changed(name, tmp_path):
    suite = suites.parse(SUITE, "")
    if name == "setup.tex":
        folder.write(Report(suite, run()), tmp_path)
    (tmp_path / name).write_text("MINE")
    before = contents(tmp_path)
    with pytest.raises(KembenchError, match=name):
        folder.write(Report(suite, run(2000)), tmp_path)
    assert contents(tmp_path) == before


def test_a_full_disk_leaves_the_folder_as_it_was(tmp_path):
    folder.write(Report(suites.parse(SUITE, ""), run()), tmp_path / "paper")
    run(2000).write(tmp_path / "new.json.gz")
    before = contents(tmp_path / "paper")
    done = subprocess.run(
        [*COMMAND, "reproduce", "p", "--run", "new.json.gz", "--out", "paper"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        check=False,
    )
    assert done.returncode and "figures.html: File too large" in done.stderr
    assert contents(tmp_path / "paper") == before


@pytest.mark.parametrize(
    "command",
    [
        "export r.svg --out r.svg",
        "export r.svg --suite mine --samples --out mine",
        "figure r.svg --out ./r.svg",
    ],
)
def test_an_output_never_replaces_an_input(command, tmp_path):
    run().write(tmp_path / "r.svg")
    (tmp_path / "mine").write_text(SUITE)
    before = contents(tmp_path)
    assert "an input of this command" in kembench(*command.split(), cwd=tmp_path, status=2).stderr
    assert contents(tmp_path) == before


def table(more):
    start = 'name = "p"\n[[table]]\nname = "t"\ntitle = "T"\ncolumns = [{ operation = "encaps" }]\n'
    return f'{start}variant = "toy"\n{more}'


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (f"rows = [{{ each.n = {[*range(501)]} }}]", "at most 500 items"),
        (f"rows = [{{}}]\n[lists]\nmany = {[*range(501)]}", "lists.many: .*at most 500 items"),
        (
            f'let.e = ""\n[[table.rows]]\neach.a = {[*range(60)]}\neach.b = {[*range(60)]}\n'
            + "".join(f'let.v{n} = "{"{e}" * 600}"\n' for n in range(50)),
            "more than 3,000,000 characters",
        ),
    ],
    ids=["each", "lists", "placeholders"],
)
def test_a_small_suite_cannot_ask_for_unbounded_work(more, message):
    with pytest.raises(KembenchError, match=message):
        suites.parse(table(more), "p.toml")


def test_the_first_matching_entry_of_use_replaces_a_variant():
    uses = '[code.use]\nother = "no"\n"t*x" = "no"\n"t*y" = "their-*/avx2"\ntoy = "no"'
    assert suites.parse(table(f"rows = [{{}}]\n{uses}"), "").selections() == [
        (("their-o/avx2",), ("encaps",))
    ]

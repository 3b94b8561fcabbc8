"""The functions of `import kembench` that check, profile and draw, and the page that describes them."""

import inspect
import re

import pytest

import kembench
from kembench_results.settings import checkout
from support.made_up import made_up
from support.toy import toy


def test_check_gives_a_row_for_each_build(tmp_path):
    toy(tmp_path, "good")
    toy(tmp_path, "bad", dec="ss[0] ^= 1;")
    records = kembench.check("good", "bad", paths=tmp_path).to_records()
    assert [record["Status"] == "failed" for record in records] in ([False, True], [True, False])


def test_profile_finds_the_dear_function(tmp_path):
    toy(tmp_path, "slow", enc="spin(20000);")
    tables = kembench.profile("slow", paths=tmp_path, operations="encaps", effort="quick", budget=0.5)
    assert tables["profile"].to_records()[0]["Operation"] == "encaps"
    assert tables["functions"].to_records()[0]["Share (%)"] > 50


def test_a_figure_shows_itself_and_is_saved(tmp_path):
    run = made_up({"a/ref": {"encaps": 1000, "decaps": 3000}}).run
    figure = kembench.figure(run, "bars", operations="decaps", unit="kcycles", width="iacrtrans")
    assert figure.to_plotly()["data"][0]["y"] == [3]
    assert "<svg" in figure._repr_mimebundle_()["image/svg+xml"]
    figure.save(tmp_path / "bars.tex")
    assert "ylabel={kcycles}" in (tmp_path / "bars.tex").read_text()
    with pytest.raises(kembench.KembenchError, match="must end in"):
        figure.save(tmp_path / "bars.png")


def test_the_manual_names_every_function_with_the_keywords_that_it_takes():
    page = (checkout() / "docs/exporting.md").read_text(encoding="utf-8").partition("## In a notebook")[2]
    groups = {
        name: re.findall(r"`(\w+)`", text) for name, text in re.findall(r"(?m)^\| \*(\w+)\* \|(.*)", page)
    }
    listed = {}
    for name, text in re.findall(r"(?m)^\| `(\w+)\(.*?\| (.*?)\|.*\|$", page):
        listed[name] = {
            *re.findall(r"`(\w+)`", text),
            *(k for g in re.findall(r"\*(\w+)\*", text) for k in groups[g]),
        }
    functions = {name: getattr(kembench, name) for name in kembench.__all__ if name.islower()}
    assert listed == {
        name: {
            key
            for key, each in inspect.signature(function).parameters.items()
            if each.kind == each.KEYWORD_ONLY
        }
        for name, function in functions.items()
    }

"""What a terminal shows while a run is measuring."""

from io import StringIO

import pytest
from rich.console import Console

from kembench.cli.bars import Bars, Display
from support.runs import synthetic_run
from support.terminal import figures, watch

RUN = ("run", "ml-kem-512/ref", "ml-kem-768/ref", "--effort", "quick")


def test_the_table_so_far_is_marked_at_first_and_gives_way_to_the_final_one():
    *early, final = (text for _, text in watch(*RUN))
    tables = [text for text in early if "so far" in text]
    assert set(figures(tables[0])) == {None}
    assert len(figures(final)) == 6
    assert "Security: IND-CCA2" in tables[-1]
    assert "so far" not in final


def test_each_table_so_far_replaces_the_last():
    screen = Console(file=StringIO(), width=100, height=50)
    display = Display(console=screen)
    bars = Bars(display, "")
    for variants in (["one", "two"], ["three"]):
        bars.so_far(synthetic_run(variants=variants, backends=["ref"], operations=["encaps"]))
    screen.print(display)
    assert "three" in screen.file.getvalue()
    assert len(figures(screen.file.getvalue())) == 1


@pytest.mark.parametrize("height", [1, 10])
def test_a_low_terminal_keeps_its_progress_bar(height):
    *early, final = (text for _, text in watch(*RUN, height=height))
    # The message that names the run's file scrolls away above the bar.
    measuring = [text for text in early if ("so far" in text or "Measuring" in text) and " is in" not in text]
    assert measuring
    for text in measuring:
        lines = text.rstrip().split("\n")
        assert len(lines) <= height
        assert lines[-1].endswith("left")
    assert len(figures(final)) == 6

"""What a terminal shows while a run is measuring."""

import pytest

from support.terminal import figures, watch

RUN = ("run", "ml-kem-512/ref", "ml-kem-768/ref", "--effort", "quick")


def test_the_table_so_far_is_marked_at_first_and_gives_way_to_the_final_one():
    *early, final = (text for _, text in watch(*RUN))
    tables = [text for text in early if "so far" in text]
    assert figures(tables[0]) == [None]
    assert len(figures(tables[-1])) == len(figures(final)) == 6
    assert "Security: IND-CCA2" in tables[-1]
    assert "so far" not in final


@pytest.mark.parametrize("height", [1, 10])
def test_a_low_terminal_keeps_its_progress_bar(height):
    *early, final = (text for _, text in watch(*RUN, height=height))
    measuring = [text for text in early if "so far" in text or "Measuring" in text]
    assert measuring
    for text in measuring:
        lines = text.rstrip().split("\n")
        assert len(lines) <= height
        assert lines[-1].endswith("left")
    assert len(figures(final)) == 6

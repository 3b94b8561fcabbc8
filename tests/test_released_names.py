"""A program that follows a release's manual keeps working. The lists hold the names that the manual shows."""

from pathlib import Path

from support.surface import surface

ROOT = Path(__file__).resolve().parents[1]


def test_every_released_name_is_still_there():
    lists = (ROOT / "tests" / "fixtures").glob("names-*.txt")
    released = {line for file in lists for line in file.read_text().splitlines()}
    assert len(released) > 500
    assert (
        sorted(released - surface(ROOT / "results" / "tests" / "fixtures" / "format-1" / "run.json.gz")) == []
    )

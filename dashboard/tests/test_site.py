"""`kembench site`, through the command and the files that it leaves."""

import json
import zipfile
from urllib.parse import urlsplit

import pytest

from kembench_dashboard.site import write_site
from kembench_results.store import Store
from support.cli import kembench
from support.pages import Visitor, parse
from support.runs import cost, synthetic_file

SMALL = {"variants": ["ml-kem-768"], "backends": ["ref"], "operations": ["encaps", "decaps"]}


@pytest.fixture(autouse=True)
def _one_paper(monkeypatch):
    """The shipped papers' own tables are most of a small site, and one shows as much as five."""
    from kembench_dashboard import papers

    one = {"kyber2018": papers.shipped()["kyber2018"]}
    monkeypatch.setattr(papers, "shipped", lambda: one)


def read(path):
    return parse(path.read_text())


def follow(page, address):
    return (page.parent / urlsplit(address).path).resolve()


def test_the_site_is_whole_relative_and_the_same_as_the_service(tmp_path):
    site = tmp_path / "deep" / "site"
    with Store() as store:
        odd = synthetic_file(0, **SMALL | {"variants": ["../../Out side", "index.html"]}, cpu="Other CPU")
        visitor = Visitor(store, odd, synthetic_file(1, **SMALL))
        count = write_site(store, site).files
        served = visitor.page("/leaderboard")
    files = {path for path in (tmp_path / "deep").rglob("[!.]*") if path.is_file()}
    assert len(files) == count and all(site in path.parents for path in files)

    linked, titles = {site / "index.html"}, set()
    for path in (path for path in files if path.suffix == ".html"):
        page = read(path)
        titles.update(heading.text for heading in page.all("h1"))
        assert not page.all("select"), path
        for element in page.all():
            address = element.attributes.get("href") or element.attributes.get("src") or "#"
            if not address.startswith(("#", "?")):
                assert not address.startswith("/") and ":" not in address, path
                linked.add(follow(path, address))
    assert linked == files
    assert {"../../Out side", "index.html", "Two runs compared", "ml-kem-768/ref"} <= titles

    board = site / "leaderboard" / "index.html"
    assert read(board).rows == served.rows
    (download,) = (link["href"] for link in read(board).all("a") if "download" in link.attributes)
    with zipfile.ZipFile(follow(board, download)) as archive:
        assert sorted(archive.namelist()) == [f"leaderboard.{kind}" for kind in ("csv", "json", "md", "tex")]
        (table,) = json.loads(archive.read("leaderboard.json"))["tables"]
    assert [cell["text"] for cell in table["sections"][0]["rows"][0]] == served.rows[0]


def test_writing_again_keeps_the_links_that_were_cited(tmp_path):
    board = tmp_path / "leaderboard" / "index.html"
    with Store() as store:
        store.add(synthetic_file(0, **SMALL))
        write_site(store, tmp_path)
        first = read(board)
        store.add(synthetic_file(1, **SMALL, cost=lambda *row: 2 * cost(*row)))
        write_site(store, tmp_path)
    assert read(follow(board, first.permalink)).rows == first.rows != read(board).rows


def test_a_view_is_written_once_and_its_other_addresses_lead_there(tmp_path):
    with Store() as store:
        visitor = Visitor(store, synthetic_file(0, **SMALL), synthetic_file(1, **SMALL, cpu="Other CPU"))
        write_site(store, tmp_path)
        served = visitor.page("/variants/ml-kem-768")
    plain = tmp_path / "variants" / "ml-kem-768" / "index.html"
    (refresh,) = read(plain).all("meta")
    cited = follow(plain, refresh["content"].removeprefix("0; url="))
    assert follow(cited, read(cited).permalink) == cited
    assert read(cited).rows == served.rows
    assert len(list(plain.parent.iterdir())) == 3  # And one for the other machine.


def test_the_command_writes_a_site_even_of_nothing(tmp_path):
    (tmp_path / ".git").mkdir()
    assert "index.html" in kembench("site", tmp_path).stderr
    assert "kembench run" in read(tmp_path / "index.html").text
    assert (tmp_path / ".nojekyll").exists()


def test_the_command_leaves_other_files_alone(tmp_path):
    mine = tmp_path / "index.html"
    mine.write_text("my own page")
    assert "did not write" in kembench("site", tmp_path, status=2).stderr
    assert "is not a folder" in kembench("site", mine, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my own page"]

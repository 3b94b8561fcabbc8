"""Reads the dashboard's pages as a visitor without scripts would."""

import json
from html.parser import HTMLParser

from fastapi.testclient import TestClient

from kembench_dashboard.app import create_dashboard

VOID = {"meta", "link", "img", "input", "br"}
# The static site leaves out the end tags of cells and rows. Each of these tags ends those that are open.
CELLS = {"td", "th"}
ENDS = dict.fromkeys(CELLS, CELLS) | dict.fromkeys(("tr", "thead", "tbody", "template"), CELLS | {"tr"})


class Element:
    def __init__(self, tag, attributes=()):
        self.tag, self.attributes, self.children = tag, dict(attributes), []

    def __getitem__(self, name):
        return self.attributes[name]

    def all(self, *tags, kind=None):
        found = []
        for child in self.children:
            if isinstance(child, Element):
                classes = child.attributes.get("class", "").split()
                if (not tags or child.tag in tags) and (kind is None or kind in classes):
                    found.append(child)
                found += child.all(*tags, kind=kind)
        return found

    def _words(self):
        for child in self.children:
            if isinstance(child, str):
                yield child
            elif child.attributes.get("class") == "power":
                yield "^" + child.text.replace("\N{MINUS SIGN}", "-")
            elif child.tag not in ("sup", "script", "template") and child.attributes.get("class") != "note":
                yield from child._words()

    @property
    def text(self):
        """Without the footnotes' letters, and the notes that open."""
        return " ".join("".join(self._words()).split())

    @property
    def notes(self):
        return [note.all("p")[0].text for note in self.all("details", kind="note")]

    def link(self, text):
        return next(anchor["href"] for anchor in self.all("a") if anchor.text == text)

    def exhibit(self, name=None):
        return next(each for each in self.all("section") if name in (None, each["id"]))

    @property
    def cells(self):
        """The body of the tables in here, without the sections' titles and the links that act on a row."""
        rows = [row for body in self.all("tbody") for row in body.all("tr") if "class" not in row.attributes]
        return [[c for c in row.all("th", "td") if c.attributes.get("class") != "action"] for row in rows]

    @property
    def rows(self):
        return [[cell.text for cell in row] for row in self.cells]

    def column(self, title):
        headings = self.all("thead")[0].all("tr")[-1].all("th", "td")
        titles = [next(iter(heading._words()), "").strip() for heading in headings]
        return [row[titles.index(title)] for row in self.rows]

    @property
    def permalink(self):
        return self.link("permanent link")

    @property
    def plots(self):
        return [json.loads(figure.all("script")[0].children[0]) for figure in self.all("figure")]


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("document")]

    def _end(self, tags):
        while self.open[-1].tag in tags:
            self.open.pop()

    def handle_starttag(self, tag, attributes):
        self._end(ENDS.get(tag, ()))
        element = Element(tag, attributes)
        self.open[-1].children.append(element)
        if tag not in VOID:
            self.open.append(element)

    def handle_endtag(self, tag):
        self._end(ENDS.get(tag, set()) - {tag})
        assert self.open.pop().tag == tag, f"</{tag}> closes something else"

    def handle_data(self, data):
        self.open[-1].children.append(data)


def parse(text):
    parser = _Parser()
    parser.feed(text)
    (document,) = parser.open
    return document


class Visitor:
    """The dashboard over a store, to which the run files are added first."""

    def __init__(self, store, *files):
        for file in files:
            store.add(file)
        self.store, self.client = store, TestClient(create_dashboard(store))

    def get(self, address, status=200, /, **query):
        response = self.client.get(address, params=query or None)
        assert response.status_code == status, (address, query, response.text.partition("<main")[2][:400])
        return response

    def page(self, address, status=200, /, **query):
        return parse(self.get(address, status, **query).text)

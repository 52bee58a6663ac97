"""Read a report as a browser would."""

from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

from support.commands import localfit


class Page(HTMLParser):
    """A report's lines of text, its tags, and the text inside each figure."""

    def __init__(self, path):
        super().__init__()
        self.lines, self.tags, self.figures = [], set(), []
        self.feed(path.read_text("utf-8"))
        self.text = "\n".join(self.lines)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if source := dict(attributes).get("src"):
            kind, svg = source.split(",")
            assert kind == "data:image/svg+xml;base64"
            self.figures.append(figure_text(b64decode(svg)))

    def handle_data(self, data):
        if data.strip():
            self.lines.append(data.strip())


def figure_text(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def report(folder, *words):
    localfit("report", *words, "-o", folder / "report.html")
    return Page(folder / "report.html")

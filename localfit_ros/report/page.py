"""One HTML page that needs no other file and no network."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from localfit_ros.errors import FileError
from localfit_ros.modelfile import atomic_write, refuse_other_file
from localfit_ros.report.charts import Chart
from localfit_ros.report.verdicts import Verdict

_SIGNATURE = b"<!DOCTYPE html>\n<!-- localfit report -->"


@dataclass(frozen=True)
class Section:
    """A verdict, and the figures that support it."""

    title: str
    verdict: Verdict
    charts: Sequence[Chart] = ()


def render(title: str, sections: Sequence[Section]) -> bytes:
    """The page. Every string in it is shown as text."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["base64"] = lambda svg: b64encode(_encode(svg)).decode()
    template = files("localfit_ros.report").joinpath("page.html.j2").read_text("utf-8")
    body = environment.from_string(template).render(title=title, sections=sections)
    return _SIGNATURE + b"\n" + _encode(body)


def check_page_replaceable(path: Path) -> None:
    """Refuse to write over anything but an earlier report."""
    if not path.parent.is_dir():
        raise FileError(f"Cannot write {path}: there is no folder {path.parent}.")
    refuse_other_file(path, _SIGNATURE, "a report")


def write(path: Path, title: str, sections: Sequence[Section]) -> None:
    """Put the page at `path`, whole or not at all."""
    check_page_replaceable(path)
    with atomic_write(path) as stream:
        stream.write(render(title, sections))


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")  # A file's name need not be valid Unicode.

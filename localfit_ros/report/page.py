"""Writing a report as one HTML page, which needs no other file and no network."""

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
    """One section of an HTML report: a title, a text summary (`verdict`) and supporting charts."""

    title: str
    verdict: Verdict
    charts: Sequence[Chart] = ()


def render(title: str, sections: Sequence[Section]) -> bytes:
    """Render a report as one UTF-8 HTML page, escaping any HTML in its titles and text."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["base64"] = lambda svg: b64encode(_encode(svg)).decode()
    template = files("localfit_ros.report").joinpath("page.html.j2").read_text("utf-8")
    body = environment.from_string(template).render(title=title, sections=sections)
    return _SIGNATURE + b"\n" + _encode(body)


def check_page_replaceable(path: Path) -> None:
    """Raise FileError unless `path` is an earlier report, or a new file in an existing folder."""
    if not path.parent.is_dir():
        raise FileError(f"Cannot write {path}: there is no folder {path.parent}.")
    refuse_other_file(path, _SIGNATURE, "a report")


def write(path: Path, title: str, sections: Sequence[Section]) -> None:
    """Write a report to an HTML file, either completely or not at all.

    Raises:
        FileError: The file cannot be written, or it exists and is not an earlier report.
    """
    check_page_replaceable(path)
    with atomic_write(path) as stream:
        stream.write(render(title, sections))


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")  # A file's name need not be valid Unicode.

import subprocess
import sys

import matplotlib as mpl
import pytest

from localfit_ros.report import page
from localfit_ros.report.charts import chart
from localfit_ros.report.verdicts import Verdict
from support.commands import refusal
from support.pages import Page, figure_text


@chart
def titled(figure, title):
    figure.add_subplot().set_title(title)
    return title


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", ["<b>x</b>", "a'b\"", "=1+1", r"$\oops$", "{{ 7 * 7 }}", "肘"])
def test_a_name_stays_text_everywhere(tmp_path, name):
    section = page.Section(name, Verdict(name, [[name], [name]], [name]), [titled(name)])
    page.write(tmp_path / "page.html", name, [section])
    shown = Page(tmp_path / "page.html")
    assert shown.lines.count(name) == 8
    assert name in shown.figures[0]
    assert not shown.tags & {"b", "script", "link"}


def test_a_control_character_does_not_break_a_figure():
    assert "a?b" in figure_text(titled("a\x01b").svg)


def test_the_users_matplotlib_settings_are_neither_used_nor_changed():
    plain = titled("x")
    with mpl.rc_context({"text.usetex": True}):
        assert titled("x") == plain
        assert mpl.rcParams["text.usetex"]
        assert mpl.rcParams["text.parse_math"]


def test_a_report_replaces_a_report(tmp_path):
    for title in ("first", "second"):
        page.write(tmp_path / "page.html", title, [])
    assert Page(tmp_path / "page.html").lines[-1] == "second"


def test_nothing_else_is_written_over(tmp_path, arm_files):
    own = tmp_path / "index.html"
    own.write_text("<!DOCTYPE html>\n<html>mine</html>")
    for target in (own, tmp_path, arm_files.gate):
        assert "is not a report" in refusal("report", arm_files.gate, "-o", target)
    assert "mine" in own.read_text()
    assert "no folder" in refusal("report", arm_files.gate, "-o", tmp_path / "no" / "page.html")


def test_a_bad_input_leaves_no_page(tmp_path, arm_files):
    assert "gone.csv" in refusal("report", arm_files.gate, "gone.csv", "-o", tmp_path / "page.html")
    assert list(tmp_path.iterdir()) == []


def test_drawing_leaves_pyplot_alone():
    script = (
        "import sys; from localfit_ros.report.charts import chart;"
        "chart(lambda figure: str(figure.add_subplot()))();"
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

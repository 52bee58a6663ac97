import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from localfit_ros.logs import read_table, write_table

AWKWARD = ["=1+1", "'=1+1", "-5", "@a", "'a", "a'b", "<b>x</b>", " a ", 'a,"b"', "a\rb", "a\nb"]


def written(columns):
    stream = io.StringIO()
    write_table(stream, columns)
    return stream.getvalue()


def test_floats_read_back_exactly(table_of):
    rng = np.random.default_rng(0)
    values = rng.normal(size=1000) * 10.0 ** rng.integers(-300, 300, 1000)
    assert_array_equal(table_of(written({"x": values})).numbers(["x"])[:, 0], values)


def test_nan_is_empty_and_flags_are_digits():
    columns = {"x": [-0.5, np.nan], "ok": np.array([True, False]), "n": [-3, None]}
    assert written(columns) == "x,ok,n\n-0.5,1,-3\n,0,\n"


def test_a_formula_is_escaped_in_headers_and_cells():
    assert written({"=1+1": ["+A1"]}) == "'=1+1\n'+A1\n"


@pytest.mark.parametrize("text", AWKWARD)
def test_text_and_headers_read_back_exactly(table_of, text):
    table = table_of(written({text: [text], "x": [1.5]}))
    assert table.columns == (text, "x")
    assert table.text(text) == [text]


def test_text_full_of_other_separators_reads_back(table_of):
    names = ["a;b|c", "d;e|f"]
    assert table_of(written({"name": names})).text("name") == names


CELLS = st.text("a1 ,;|\t\n\r\"'=-.#é", max_size=6)


@given(st.lists(st.tuples(CELLS, st.floats(allow_infinity=False)), min_size=1, max_size=6))
def test_any_rows_of_text_and_numbers_read_back(tmp_path_factory, rows):
    names, values = zip(*rows, strict=True)
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(written({"row": range(len(rows)), "name": names, "x": values}).encode())
    table = read_table(path)
    assert table.text("name") == list(names)
    assert_array_equal(table.numbers(["x"])[:, 0], values)

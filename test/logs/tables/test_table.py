import numpy as np
import pytest
from numpy.testing import assert_array_equal

from localfit_ros.errors import FileError, InputError
from localfit_ros.logs import read_table
from support.data import shared

CLEAN = "name,width,held\nmug,0.25,1\ncan,-1.5,0\n"
SAVED_OTHERWISE = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'name,width,held\nmug,"0,25",1\ncan,"-1,5",0\n',
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty columns": CLEAN.replace(",", ",,").replace("\n", ",,\n"),
    "stray spaces": CLEAN.replace(",", " , "),
    "capitals": CLEAN.replace("width", "WIDTH"),
    "title": "Grasps, second day\nrate,100\n\n" + CLEAN,
    "padded title": "Grasps,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "index column": ",name,width,held\n0,mug,0.25,1\n1,can,-1.5,0\n",
    "full-width point": CLEAN.replace(".", "\N{FULLWIDTH FULL STOP}"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("text", SAVED_OTHERWISE.values(), ids=SAVED_OTHERWISE)
def test_a_file_saved_another_way_gives_the_clean_result(table_of, text):
    table = table_of(text)
    assert len(table.columns) == 3
    assert table.text("name") == ["mug", "can"]
    assert table.numbers(["width"]).tolist() == [[0.25], [-1.5]]
    assert table.flags("held").tolist() == [1, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\n", "is empty"),
        ("1,2\n3,4\n", "line 1 holds numbers"),
        ("a,b\n0,5,1,5\n2,5,3,5\n", "line 2 has more cells.*decimal commas"),
        ("a,b,c\n1,2\n3,4\n", "line 2 has 2 cells under a header of 3"),
        ("a,b\nmm,-\n1,2\n", "line 2 has 'mm'.*SI units"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3 is not CSV"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        ("a,b\n\nmug,1\ncan,2\n3,4\n", "line 3 has 'mug' under 'a'"),
        ('a,b\n0.5,1\n0.6,1\n"1,234",1\n', "line 4 has '1,234'"),
        ("a;b\n0,5;1\n0,6;1\n1.234;1\n", "line 4 has '1.234'"),
        ("a;b\n731;1\n900;1\n1.462;1\n", "line 4 has '1.462'"),
        ("a,b\n1,1\n2,1\n(3),1\n", r"line 4 has '\(3\)'"),
        ("a,b\n1,1\n2,1\n40 mm,1\n", "line 4 has '40 mm'"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(table_of, text, cause):
    with pytest.raises(FileError, match=cause):
        table_of(text).numbers(["a"])


def test_another_encoding_is_refused_with_advice(tmp_path):
    (tmp_path / "wide.csv").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(FileError, match="save it as CSV in UTF-8"):
        read_table(tmp_path / "wide.csv")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(FileError, match="does not exist"):
        read_table(tmp_path / "absent.csv")


def test_empty_and_garbage_cells_are_nan(table_of):
    table = table_of("a,b\n1,0\n,0\n#REF!,0\nNA,0\n2,0\n")
    assert_array_equal(table.numbers(["a"])[:, 0], [1, np.nan, np.nan, np.nan, 2])


def test_no_cell_of_a_shifted_row_is_used(table_of):
    table = table_of("a,b\n1,2\n9,9,9\n3,4\n5,6\n9")
    assert np.isnan(table.numbers(["a", "b"])).all(axis=1).tolist() == [0, 1, 0, 0, 1]


def test_a_title_that_spans_lines_shifts_no_row(table_of):
    table = table_of(' "two\nlines"\r\ra,b\r1,2\r9\r-0,4\r')
    assert_array_equal(table.numbers(["a", "b"]), [[1, 2], [np.nan, np.nan], [0, 4]])
    assert np.signbit(table.numbers(["a"])[2, 0])


def test_a_nul_spoils_a_number_and_not_a_row_with_padded_text(table_of):
    table = table_of("name,a\nmug\0,1\ncan,2\npot,1.2\0\0\n")
    assert_array_equal(table.numbers(["a"])[:, 0], [1, 2, np.nan])
    assert table.text("name") == ["mug", "can", "pot"]


def test_a_bad_cell_far_down_a_long_file_is_found_with_its_line(table_of):
    rows = ["0.5,1"] * 1000
    rows[300], rows[700] = "#REF!,1", "0.5,40 mm"
    table = table_of("\n".join(["a,b", *rows]))
    assert np.flatnonzero(np.isnan(table.numbers(["a"]))).tolist() == [300]
    with pytest.raises(FileError, match="line 702 has '40 mm'"):
        table.numbers(["b"])


def test_text_stays_text(table_of):
    assert table_of("name\n007\nNA\n1.50\n").text("name") == ["007", "NA", "1.50"]


def test_lines_count_titles_blanks_and_line_breaks_in_cells(table_of):
    table = table_of('Title\na,b\n\n"two\nlines",1\nx,2\n')
    assert [table.line(row) for row in range(len(table))] == [4, 6]


def test_the_exact_name_wins_and_an_ambiguous_one_is_refused(table_of):
    table = table_of("ab,AB\n1,2\n")
    assert table.numbers(["AB", "ab"]).tolist() == [[2, 1]]
    with pytest.raises(FileError, match="2 columns named 'Ab'"):
        table.numbers(["Ab"])


def test_patterns_pick_columns_once_and_in_file_order(table_of):
    table = table_of("f_1,width [m],F_2,held\n1,2,3,4\n")
    assert table.match(["width [m]", "f_*", "f_1"]) == ["f_1", "width [m]", "F_2"]


def test_a_pattern_that_matches_nothing_is_refused_with_the_columns(table_of):
    with pytest.raises(InputError, match=r"no column 'z\*'; it has 'name', 'width', 'held'"):
        table_of(CLEAN).match(["name", "z*"])


@pytest.mark.parametrize("words", [("1.0", "0"), ("TRUE", "false"), ("Yes", "no")])
def test_yes_means_held_unless_the_column_marks_failures(table_of, words):
    table = table_of("n,flag\n1,{}\n2,{}\n3,\n".format(*words))
    assert_array_equal(table.flags("flag"), [1, 0, np.nan])
    assert_array_equal(table.flags("flag", failure=True), [0, 1, np.nan])


@pytest.mark.parametrize("failure", [False, True])
def test_held_and_slipped_are_never_inverted(table_of, failure):
    assert table_of("flag\nHeld\nslipped\n").flags("flag", failure).tolist() == [1, 0]


@pytest.mark.parametrize("word", ["maybe", "2", "0.5", "-1"])
def test_any_other_flag_is_refused_with_its_line(table_of, word):
    with pytest.raises(FileError, match=f"line 3 has '{word}'"):
        table_of(f"flag\n1\n{word}\n").flags("flag")


def test_iso_times_are_seconds_since_1970(table_of):
    table = table_of("t\n1970-01-01T00:00:01.25Z\n1970-01-01 01:00:02+01:00\nnow\n")
    assert_array_equal(table.seconds("t"), [1.25, 2, np.nan])


def test_a_time_without_a_zone_is_utc_whatever_precedes_it(table_of):
    table = table_of("t\n1970-01-01T01:00:01+01:00\n1970-01-01T00:00:02\n")
    assert table.seconds("t").tolist() == [1, 2]


def test_a_date_that_reads_two_ways_is_refused(table_of):
    with pytest.raises(FileError, match="line 2 has '01/02/2024'"):
        table_of("t\n01/02/2024\n").seconds("t")


def test_a_real_spreadsheet_export_is_read():
    table = read_table(shared("exports/ur3_cobotops.csv"))
    assert (len(table), len(table.columns)) == (7409, 24)
    assert table.numbers(["current_j0", "temperature_t0", "cycle"])[0].tolist() == [
        0.109627604,
        27.875,
        1,
    ]
    assert np.isnan(table.flags("Robot_ProtectiveStop")).sum() == 54
    assert table.seconds("timestamp")[0] == pytest.approx(1666772241.847, abs=1e-6)

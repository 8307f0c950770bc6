import csv
import gzip
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from assocmem import InputError
from assocmem.io.table import Expect, Note, Table
from assocmem.io.table_files import read_complete, read_table
from assocmem.io.table_output import write_table

VALUES = np.random.default_rng(0).standard_normal((12, 10)).round(5)
NAMES = [f"cell {j}" for j in range(10)]
WAVELENGTHS = [f"{400 + 1.5 * j}" for j in range(10)]


def read(text, reader=read_complete, **expect):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return reader(path, Expect(**expect))


@given(
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", " .", "|."]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    header=st.sampled_from([None, NAMES, WAVELENGTHS, list(range(10))]),
    index=st.sampled_from([None, "count", "names"]),
    title=st.sampled_from(["", "My data, 2024\n\n", "# a comment\n"]),
    mark=st.sampled_from(["", "\ufeff"]),
    blank=st.booleans(),
    packed=st.booleans(),
)
def test_a_table_as_people_save_it(marks, ending, header, index, title, mark, blank, packed):
    frame = pd.DataFrame(
        VALUES, [f"row {i}" for i in range(12)] if index == "names" else None, header
    )
    text = frame.to_csv(sep=marks[0], decimal=marks[1], header=bool(header), index=bool(index))
    text = mark + title + (text.replace("\n", "\n\n") if blank else text)
    data = text.replace("\n", ending).encode()
    table = read(gzip.compress(data) if packed else data)
    assert np.array_equal(table.values, VALUES)
    assert table.header == (header and list(map(str, header)))
    assert table.row_names == (index and list(map(str, frame.index)))


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c,\n1,2.5,3,\n4,5,6,\n",
        "# a b c\n1   2.5  3\n4   5    6\n",
        '"a","b","c"\n"x",1,"2.5",3\n"y",4,5,6\n',
        "Title,,\n,,\na,b,c\nm,m,s\n1,2.5,3\n,,\n4,5,6\n",
        "sep=;\na;b;c\n1;2,5;3\n4;5;6\n",
        "id,a,b,c,note\n17,1,2.5,3,fine\n4,4,5,6,\n",
        "name,a,b,c\nx,1,2.5,3\ny,4,5,6\nTotal,5,7.5,9\n",
    ],
)
def test_margins_and_padding(text):
    table = read(text)
    assert table.values.tolist() == [[1, 2.5, 3], [4, 5, 6]] and table.header == ["a", "b", "c"]


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n\n-3\n4\n",
        "1,5\nNA\n-3\n4,0\n",
        ",0\n0,1.5\n1,\n2,-3\n3,4\n",
        '0\n1.5\n""\n-3\n4\n',
        "1.5,,-3,4",
    ],
)
def test_one_cue_with_a_missing_entry(text):
    assert np.array_equal(
        read(text, read_table, size=4).values.ravel(), [1.5, np.nan, -3, 4], equal_nan=True
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a,b,c\n1,2,3\n4,,6\n", r"row 2 \(line 3\), column 2 \('b'\) is empty"),
        ("1,2,3\n4,x,6\n7,8,9\n", "line 2, column 2 must be a plain number, got 'x'"),
        ("#DIV/0!,5,3\n4,9,6\n7,8,1\n", r"row 1 \(line 1\), column 1 is empty or not a"),
        ("1,2,3\n4,5\n7,8,9\n", "line 2 must have 3 cells"),
        ("1,234\t2,500\n4,000\t5,125\n", "decimals or thousands"),
        ("1;2,5\n4.5;5\n", "decimals or thousands"),
        ("1,inf\n3,2\n", "is infinite"),
        ("inf,5,2,7\n3,2,9,1\n4,inf,-inf,2\n", "is infinite"),
        ("", "it is empty"),
        (bytes(range(256)) * 9, "not UTF-8, UTF-16 or"),
        (gzip.compress(b"1,2\n" * 999)[:-9], "cannot be read"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(text)


def test_a_doubtful_first_row_needs_the_flag():
    text = pd.DataFrame(VALUES, columns=np.linspace(0, 0.9, 10).round(1)).to_csv(index=False)
    with pytest.raises(InputError, match="--header or --no-header"):
        read(text)
    assert (len(read(text, header=True).values), len(read(text, header=False).values)) == (12, 13)


def test_names_stay_text_in_a_spreadsheet_and_come_back(tmp_path):
    notes = [Note(3, "note", ["a\nb"])]
    table = Table(np.array([[-1.5, 0.1 + 0.2]]), ["=1+1", "-3"], ['@é,"x"'], "+id", notes=notes)
    write_table(tmp_path / "t.csv", table)
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'+id", "'=1+1", "-3", "note"],
            ['\'@é,"x"', "-1.5", "0.30000000000000004", "a\nb"],
        ]
    write_table(tmp_path / "t.csv", Table(VALUES[:2, :2], ["=a", "b"], ["-x", "y"]))
    again = read_table(tmp_path / "t.csv")
    assert (again.header, again.row_names) == (["=a", "b"], ["-x", "y"])


@pytest.mark.parametrize(
    "name", ["t.csv", "t.tsv.gz", "t.txt", "t.npy", "t.npz", "t.mat", "t.xlsx", "t.parquet"]
)
def test_every_format_round_trips(tmp_path, name):
    write_table(tmp_path / name, Table(VALUES / 3))
    assert np.array_equal(read_complete(tmp_path / name).values, VALUES / 3)


def test_several_variables_are_listed_and_v7_3_names_the_fix(tmp_path):
    scipy.io.savemat(tmp_path / "t.mat", {"X": VALUES, "Y": VALUES[:2]})
    with pytest.raises(InputError, match="variables X, Y; choose one with --variable"):
        read_table(tmp_path / "t.mat")
    assert len(read_table(tmp_path / "t.mat", Expect(variable="Y")).values) == 2
    (tmp_path / "t.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + bytes(400))
    with pytest.raises(InputError, match="'-v7'"):
        read_table(tmp_path / "t.mat")


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("comma", [",", ", "])
def test_a_row_of_thirty_thousand_entries(quote, comma):
    row = np.random.default_rng(0).standard_normal(30_000)
    text = comma.join(f"{quote}{value}{quote}" for value in row)
    text = comma.join(f"{quote}cell{j}{quote}" for j in range(len(row))) + "\n" + text
    assert np.array_equal(read(text, read_table, size=len(row)).values, [row])


@given(st.lists(st.floats(allow_infinity=False, allow_nan=False), min_size=2, max_size=5))
def test_any_float_is_written_and_read_exactly(row):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.tsv"
        write_table(path, Table(np.array([row, [np.nan, *row[1:]]])))
        assert np.array_equal(np.loadtxt(path), [row, [np.nan, *row[1:]]], equal_nan=True)
        assert read_table(path, Expect(header=False, row_names=False)).values[0].tolist() == row


def test_other_spellings_of_numbers_and_words_of_json():
    assert read("1,+2,.5,3.,007,1E2\n").values.tolist() == [[1, 2, 0.5, 3, 7, 100]]
    for word in ("true", "[1]", "1]"):
        with pytest.raises(InputError, match="line 3, column 2 must be a plain number"):
            read(f"4,2,7,1\n9,3,1,5\n6,{word},2,8\n")


ROWS = [",".join(map(str, row)) for row in VALUES]


@pytest.mark.parametrize("header", [None, False])
def test_a_short_first_row_is_never_a_header_by_default(header):
    with pytest.raises(InputError, match="line 1 must have 10 cells"):
        read("\n".join([ROWS[0].rpartition(",")[0], *ROWS[1:]]), header=header)


@pytest.mark.parametrize("names", ["", "x,"])
@pytest.mark.parametrize("first", ["2,-,-,-,10,2", ",,,7,,", "NaN," * 5 + "NaN", "#N/A,?,-,1,--,"])
@pytest.mark.parametrize("header", ["", "a,b,c,d,e,f\n"])
def test_a_first_cue_with_missing_entries_is_kept(header, first, names):
    text = f"{header and names + header}{names}{first}\n{names}1,2,-3,4,5,1\n{names}3,6,-9,2,5,3\n"
    table = read(text, read_table, size=6)
    assert table.values.shape == (3, 6) and table.values[2, 2] == -9
    assert np.isfinite(table.values[0]).sum() == sum(cell.isdigit() for cell in first.split(","))


def test_a_doubtful_second_header_needs_the_line():
    text = "\n".join([",".join(NAMES), ",".join(map(str, range(1, 11))), *ROWS])
    with pytest.raises(InputError, match="--first-line 3 or 2"):
        read(text)
    assert [len(read(text, first_line=line).values) for line in (3, 2)] == [12, 13]
    assert read(text, first_line=3).header == NAMES


@pytest.mark.parametrize(
    ("last", "complaint"),
    [
        ("z,1.5", "line 13 must have 11 cells"),  # cut short
        ("END\nz," + ROWS[0], "line 13 must have 11 cells"),  # data follows the marker
        ("z,12%" + ",1" * 9, "line 13, column 2 must be a plain number"),
    ],
)
def test_a_damaged_last_row_is_no_footer(last, complaint):
    with pytest.raises(InputError, match=complaint):
        read("\n".join([*(f"r{i},{row}" for i, row in enumerate(ROWS)), last]))


@pytest.mark.parametrize("spelling", ["{} kg", "({})", "{}%", "<{}"])
def test_a_column_of_misspelt_numbers_is_not_taken_for_names(spelling):
    with pytest.raises(InputError, match="line 2, column 1 must be a plain number"):
        read("a,b,c\n" + f"{spelling.format(1.5)},2,3\n" * 3)


def test_a_mark_that_could_be_either_needs_the_flag():
    text = "1,234\t2,500\n4,000\t5,125\n"
    assert [read(text, decimal=mark).values[0, 0] for mark in ",."] == [1.234, 1234]


def test_what_comes_only_after_many_plain_rows():
    text = "x;4;2\n" * 20_000 + "é;1,5;3\n"
    table = read(text.encode("cp1252"))
    assert table.row_names[-1] == "é" and table.values[-1].tolist() == [1.5, 3]
    assert read("Ток,Фаза\n1,2\n".encode("cp1251"), encoding="cp1251").header == ["Ток", "Фаза"]


def test_an_axis_that_is_repeated_beside_each_sample():
    text = "\n".join(
        f"{400 + 2 * i},{a},{400 + 2 * i},{b}" for i, (a, b) in enumerate(VALUES.T[:2].T)
    )
    assert np.array_equal(read(text, transpose=True).values, VALUES.T[:2])


def test_names_stay_text_in_a_workbook(tmp_path):
    write_table(tmp_path / "t.xlsx", Table(np.array([[np.nan, 2]]), ["=1+1", "#N/A"], ["007"]))
    header, row = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [(cell.value, cell.data_type) for cell in (*header[1:], *row[::2])] == [
        *[(text, "s") for text in ("=1+1", "#N/A", "007")],
        (2, "n"),
    ]


def test_a_header_of_numbers_may_have_the_other_mark():
    table = read(
        pd.DataFrame(VALUES, columns=WAVELENGTHS).to_csv(sep=";", decimal=",", index=False)
    )
    assert table.header == WAVELENGTHS and np.array_equal(table.values, VALUES)


def test_a_cue_with_gaps_is_never_dropped_for_looking_like_a_header():
    ramp = "-," + ",".join(str(j**2 / 50) for j in range(3, 12))
    with pytest.raises(InputError, match="--header or --no-header"):
        read("\n".join([ramp, *ROWS]), read_table, size=10)
    with pytest.raises(InputError, match="--header or --no-header"):
        read("1,-,3,2\n5,4,4,1\n", read_table, size=4, labels=range(4))


def test_two_cues_in_columns_are_not_one_cue_with_labels():
    text = pd.DataFrame(VALUES[:2].T, columns=["a", "b"]).to_csv(index=False)
    assert read(text, size=10).values.shape == (10, 2)

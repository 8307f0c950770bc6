"""One table, saved in each of the usual ways, goes through learn and recall."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import assocmem as am
from assocmem.io import table as tables
from assocmem.io.table import Expect
from assocmem.io.table_files import read_table

NAMES = ["T °C", "Größe", *(f"cell {j}" for j in range(10))]
_rng = np.random.default_rng(0)
STORED = pd.DataFrame(
    _rng.integers(-9, 10, (40, 2)) @ (_rng.integers(-9000, 9000, (2, 12)) / 8), columns=NAMES
)
CUES = STORED.copy()
CUES.iloc[0, 3:6], CUES.iloc[7, 0], CUES.iloc[39, 11] = np.nan, 4321.5, np.nan
LABELS = [f"plot {i}" for i in range(40)]
TIMES = pd.date_range("2024-01-31 10:00", periods=40, freq="7h")
AXIS = 900 + 2.5 * np.arange(12)


def text(change=lambda lines: lines, encoding="utf-8", **options):
    def save(frame, path):
        lines = change(frame.to_csv(**{"index": False} | options).splitlines())
        path.write_bytes("\n".join(lines).encode(encoding))

    return save


def laid_out(change, save=None):
    return lambda frame, path: (save or text())(change(frame), path)


def spelled(spell, **options):
    return laid_out(lambda frame: frame.map(spell, na_action="ignore"), text(**options))


def two_sheets(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Exported on Monday"]}).to_excel(book, index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)


def second_header(lines):
    return ["nm," + ",".join(map(str, AXIS)), "Hz," + ",".join(map(str, 3e17 / AXIS)), *lines[1:]]


def with_names(frame):
    return frame.set_axis(LABELS)


def in_columns(frame):
    return frame.T.set_axis(pd.Index(AXIS, name="nm")).add_prefix("S")


GERMAN = str.maketrans(".,", ",.")
WAYS = {
    "plain.csv": text(),
    "no header.csv": text(header=False),
    "index.csv": text(index=True),
    "bom.csv": text(lambda lines: [line + "\r" for line in lines], "utf-8-sig"),
    "mac.csv": text(lambda lines: ["\r".join(lines)]),
    "windows.csv": text(encoding="cp1252", sep=";", decimal=","),
    "unicode.txt": text(encoding="utf-16", sep="\t"),
    "spaces.txt": text(sep=" ", na_rep="NA"),
    "padded.csv": text(lambda lines: [line.replace(",", ", ") for line in lines]),
    "quoted.csv": text(quoting=1, decimal=","),
    "packed.csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.to_csv().encode())),
    "dashes.csv": text(header=False, na_rep="-"),
    "errors.csv": text(na_rep="#DIV/0!"),
    "exponents.csv": text(float_format="%.9E"),
    "minus.csv": text(lambda lines: [line.replace("-", "\N{MINUS SIGN}") for line in lines]),
    "thousands.csv": spelled("{:,.3f}".format),
    "thousands points.csv": spelled(lambda x: f"{x:,.3f}".translate(GERMAN), sep=";"),
    "ending commas.csv": text(lambda lines: [lines[0], *(line + "," for line in lines[1:])]),
    "titles.csv": text(lambda lines: ["Report" + "," * 11, "," * 11, *lines, "," * 11]),
    "units.csv": text(lambda lines: [lines[0], "K,m" + ",-" * 10, *lines[1:]]),
    "settings.csv": text(
        lambda lines: [*["Gain,4"] * 90, "BEGIN", *lines[1:], "END", "", "Exposure,2", "By: me"]
    ),
    "footer.csv": laid_out(
        with_names, text(lambda lines: [*lines, "", "Gain,4" + "," * 11], index=True)
    ),
    "from R.csv": laid_out(with_names, text(index=True, index_label=False, na_rep="NA")),
    "two axes.csv": laid_out(with_names, text(second_header, index=True)),
    "totals.csv": laid_out(
        lambda frame: pd.concat([with_names(frame), frame.sum().to_frame("Total").T]),
        text(index=True),
    ),
    "date and time.csv": laid_out(
        lambda frame: frame.set_axis([TIMES.strftime("%d.%m.%Y"), TIMES.time]).rename_axis(
            ["Date", "Time"]
        ),
        text(index=True),
    ),
    "names last.csv": laid_out(lambda frame: frame.assign(id=range(70, 110), site=LABELS)),
    "names last, no header.csv": laid_out(lambda f: f.assign(site=LABELS), text(header=False)),
    "book.xlsx": lambda frame, path: frame.set_axis(TIMES).to_excel(path),
    "second sheet.xlsx": two_sheets,
    "frame.parquet": lambda frame, path: with_names(frame).to_parquet(path),
    "columns.csv": laid_out(in_columns, text(index=True)),
    "columns.xlsx": lambda frame, path: in_columns(frame).to_excel(path),
}


@pytest.mark.parametrize("name", WAYS)
def test_every_way_of_saving(run, name):
    turn = "--transpose" * name.startswith("columns")
    WAYS[name](STORED, Path(name))
    header = "--header" * (name == "two axes.csv")  # its numbers are the size of the data
    assert "read 40 rows of 12 entries" in run(f"learn '{name}' -o m.npz {turn} {header}")
    assert am.load("m.npz").rank == 2
    WAYS[name](CUES, Path(name))
    out = "out" + "".join(Path(name).suffixes)
    assert "4 cells are missing" in run(f"recall m.npz '{name}' -o {out} {turn}")
    expect = Expect(header=bool(header) or None, transpose=bool(turn))
    given, recalled = (read_table(path, expect) for path in (name, out))
    assert np.array_equal(given.values, CUES, equal_nan=True)
    assert np.allclose(recalled.values, STORED, rtol=0, atol=1e-4)
    assert (recalled.header, recalled.texts()) == (given.header, given.texts())


def test_an_axis_down_the_first_column_needs_a_flag(run):
    in_columns(STORED).to_csv("s.csv")
    assert "looks like an axis; add --transpose" in run("learn s.csv -o m.npz", status=2)
    assert "12 rows of 40 entries" in run("learn s.csv -o m.npz --row-names")
    assert "12 rows of 41 entries" in run("learn s.csv -o m.npz --no-row-names")
    run("learn s.csv -o m.npz --transpose")
    assert "add --transpose" in run("recall m.npz s.csv", status=2)
    in_columns(STORED).assign(nm=AXIS).to_csv("last.csv", index=False)
    assert "column 41 looks like an axis" in run("learn last.csv -o x.npz --transpose", status=2)
    in_columns(STORED[:12]).to_csv("square.csv")
    assert "add --transpose" in run("recall m.npz square.csv", status=2)


@pytest.mark.parametrize("choice", ["--skip-columns sugar", "--skip-columns 13", "--columns 1:12"])
def test_columns_that_were_left_out_are_carried_through(run, choice):
    STORED.assign(Sugar=np.sqrt(np.arange(40) % 7)).to_csv("t.csv", index=False)
    assert "set aside: Sugar" in run(f"learn t.csv -o m.npz {choice}")
    CUES.assign(Sugar="0.50").iloc[:, np.r_[4:13, :4]].to_csv("t.csv", index=False)
    run("recall m.npz t.csv -o out.csv")
    out = pd.read_csv("out.csv", dtype={"Sugar": str})
    assert list(out) == list(pd.read_csv("t.csv")) and set(out.Sugar) == {"0.50"}
    assert np.allclose(out[NAMES], STORED, rtol=0, atol=1e-4)
    assert "no column 'Salt'" in run("learn t.csv -o m.npz --columns Salt", status=2)


@pytest.mark.parametrize("faults", ["", "--hardware drop=0.1"])
@pytest.mark.parametrize("has_copies", [False, True])
def test_the_size_of_a_block_changes_nothing(run, monkeypatch, example, faults, has_copies):
    case = example(am.datasets.subspace(40, 20, seed=0).constraints, 3, count=50)
    case.memory.save("m.npz")
    case.cues[[20, 45]] = np.random.default_rng(9).standard_normal((2, 40))
    case.cues[40] = case.cues[1] if has_copies else case.cues[40]
    pd.DataFrame(case.cues).assign(site="é").to_csv("cues.csv", index=False)
    line = f"recall m.npz cues.csv -o out.csv --report report.csv --rounds 400 {faults}"
    runs = []
    for cells in (10**6, 1):
        monkeypatch.setattr(tables, "BLOCK_CELLS", cells)
        runs.append((run(line, status=1), pd.read_csv("out.csv"), pd.read_csv("report.csv")))
    assert runs[0][0] == runs[1][0]
    pd.testing.assert_frame_equal(runs[0][1], runs[1][1], atol=1e-9)
    pd.testing.assert_frame_equal(runs[0][2], runs[1][2])


@pytest.mark.parametrize("suffix", [".csv", ".npy", ".mat", ".xlsx", ".parquet"])
def test_blocks_are_written_in_order_or_not_at_all(run, monkeypatch, suffix):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 1)
    am.learn(STORED).save("m.npz")
    np.save("cues.npy", np.ascontiguousarray(CUES))
    run(f"recall m.npz cues.npy -o out{suffix}")
    assert np.allclose(read_table(f"out{suffix}").values, STORED, rtol=0, atol=1e-4)
    Path("cues.csv").write_text(CUES.to_csv(index=False) + "1,2,3\n", "utf-8")
    assert "line 42 must have 12" in run(f"recall m.npz cues.csv -o bad{suffix}", status=2)
    assert not list(Path().glob("*bad*"))


def test_a_graph_and_its_cues_from_one_matlab_file(run, dense):
    import scipy.io

    scipy.io.savemat("all.mat", {"B": dense.B, "y": dense.cues})
    np.save("y.npy", dense.cues)
    for files in ("all.mat all.mat --variable B,y", "all.mat y.npy --variable B"):
        run(f"recall {files} -o out.npy")
        assert dense.miss(np.load("out.npy")) < 1e-8
    assert "IST" in run("audit all.mat --variable B")

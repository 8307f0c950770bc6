import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import assocmem as am


@pytest.fixture
def files(run, dense):
    names = [f"cell {j}" for j in range(120)]
    examples = am.datasets.graph_messages(dense.B, 100, seed=5)
    pd.DataFrame(examples, columns=names).to_csv("examples.csv", sep=";", decimal=",")
    cues = pd.DataFrame(dense.cues, list("wxyz"), names)
    cues.iloc[1, 3] = np.nan
    cues.iloc[:, ::-1].to_csv("cues.csv")
    np.savetxt("cue.csv", dense.cue)
    assert "rank     60" in run("learn examples.csv -o memory.npz")
    return names


def test_demo(run):
    assert "Bregman: recalled" in run("demo --out here")
    assert Path("here/recall.gif").stat().st_size > 50_000
    assert "agrees         yes" in run("check here/trace.npz")


def test_recall_keeps_the_shape_and_names_of_its_input(run, files, dense):
    run("recall memory.npz cues.csv -o out.csv --report report.csv")
    out = pd.read_csv("out.csv", index_col=0)
    assert list(out.columns) == files[::-1] and list(out.index) == list("wxyz")
    assert dense.miss(out[files].to_numpy()) < 1e-8
    assert set(pd.read_csv("report.csv").status) == {"recalled"}
    run("recall memory.npz cue.csv -o out.csv --protocol bregman --set inner=2 --hardware drop=0.1")
    assert (
        dense.miss(np.loadtxt("out.csv")) < 1e-8 and len(Path("out.csv").read_text().split()) == 120
    )


def test_standard_input_to_standard_output(files, dense):
    command = [sys.executable, "-m", "assocmem", "recall", "memory.npz", "-"]
    done = subprocess.run(
        command, input=Path("cue.csv").read_bytes(), capture_output=True, check=True
    )
    assert dense.miss(np.array(done.stdout.split(), float)) < 1e-8


def test_a_failed_cue_is_named_and_still_written(run, files, dense):
    np.savetxt("two.csv", [dense.cue, np.random.default_rng(9).standard_normal(120)], delimiter=",")
    assert "best estimates:\ncue 2: The answer needs" in run(
        "recall memory.npz two.csv -o out.csv", status=1
    )
    assert np.loadtxt("out.csv", delimiter=",").shape == (2, 120)


def test_simulate_check_animate(run, files):
    run("simulate memory.npz cues.csv -o trace.npz --rounds 20 --stride 3")
    assert "yes" in run("check trace.npz")
    assert "first difference" in run("check trace.npz --tolerance 0", status=1)
    run("animate trace.npz -o a.html --cue 2 --shape 10x12 --truth cue.csv")
    assert "cell 7" in Path("a.html").read_text()
    assert "20, in 8 rows" in run("info trace.npz")
    assert "2/L" in run("simulate memory.npz cue.csv -o trace.npz --set step=5", status=1)


def test_info_audit_certify_sweep(run, files):
    assert "yes: the messages lie in a subspace" in run("info examples.csv")
    np.save("noise.npy", np.random.default_rng(0).random((200, 20)))
    assert "NO" in run("info noise.npy", status=1)
    assert not json.loads(run("audit memory.npz --protocol vamp --json"))["local"]
    certificate = json.loads(run("certify memory.npz --seconds 1 --json --witness w.csv"))
    assert np.count_nonzero(pd.read_csv("w.csv")) == certificate["upper"] + 1
    run(
        "sweep --n 40 --k 2:26:12 --protocol bregman --trials 3 -o s.csv "
        "--vary drop=0,0.1 --vary rounds=900"
    )
    assert pd.read_csv("s.csv").groupby("k").failures.sum()[[2, 26]].tolist() == [0, 6]
    assert Path("s.png").exists()


def test_dictionaries_learned_and_given(run):
    atoms = np.random.default_rng(0).standard_normal((32, 40))
    messages = am.datasets.sparse_codes(40, 2, 2000, seed=0) @ atoms.T
    np.save("examples.npy", messages)
    np.save("atoms.npy", atoms)
    np.save("cues.npy", np.random.default_rng(1).normal(messages[:5], 0.1))
    for source in ("examples.npy --atoms 40", "atoms.npy --holds dictionary"):
        run(f"learn {source} --sparsity 2 --alphabet=-2,-1,1,2 -o d.npz")
        run("recall d.npz cues.npy -o out.npy")
        assert np.allclose(np.load("out.npy"), messages[:5], atol=1e-4)
    assert "Appendix C" in run("info d.npz")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("learn nothing.csv -o m.npz", "nothing.csv does not exist"),
        ("learn examples.csv -o no/m.npz", "the folder no does not exist"),
        ("learn examples.csv -o examples.csv", "would overwrite the input"),
        (
            "learn cues.csv -o m.npz --atoms 2 --sparsity 1",
            "row 2 (line 3), column 118 ('cell 3') is empty",
        ),
        ("learn examples.csv -o m.npz --rank 500", "rank must be from 1 to 119, got 500"),
        ("learn examples.csv -o m.npz --atoms 9", "--sparsity"),
        ("recall memory.npz cue.csv --protocol magic", "protocol must be one of"),
        ("recall memory.npz cue.csv --protocol ist --set speed=2", "speed"),
        ("recall memory.npz cue.csv --hardware drop=lots", "drop must be"),
        ("recall cues.csv memory.npz", "is empty"),
        ("check memory.npz", "holds a memory"),
        ("sweep --k 9:1 -o s.csv", "a range must rise"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run, files, line, complaint):
    printed = run(line, status=2).splitlines()
    assert complaint in printed[-1] and len(printed) <= 2


def test_a_table_is_cleaned_with_a_report_of_what_changed(run):
    rng = np.random.default_rng(0)
    clean = 20 + rng.standard_normal((300, 2)) @ rng.standard_normal((2, 12))
    table = pd.DataFrame(rng.normal(clean, 0.05), columns=[f"={name}" for name in "abcdefghijkl"])
    table.iloc[4, 2], table.iloc[6, 1], table.iloc[8, 5] = 99, np.nan, np.inf
    table.to_csv("log.csv", index=False)
    table.iloc[9] = rng.permutation(table.iloc[9] * np.arange(12))
    table[:10].to_csv("cues.csv", index=False)
    assert "suspects" in run("learn log.csv -o m.npz")
    said = run("recall m.npz cues.csv -o out.csv --report report.csv", status=1)
    report = pd.read_csv("report.csv", index_col="cue", keep_default_na=False)
    assert np.abs(pd.read_csv("out.csv")[:9] - clean[:9]).max(axis=None) < 0.4
    assert report.changed[5].startswith("'=c: 99 to ") and report.filled[7].startswith("'=b: ")
    assert report.changed[9].startswith("'=f: inf to ") and 0.03 < report.largest_std[5] < 0.2
    assert report.p_value[5] < 0.02 < report.p_value[1]
    assert report.reason[10] and f"cue 10: {report.reason[10]}" in said
    run("recall m.npz cues.csv -o out.csv --fill-only", status=1)
    assert pd.read_csv("out.csv").iloc[4, 2] == 99


def test_a_sparse_graph_is_learned_with_fan_in(run):
    graph = am.datasets.regular_graph(60, 30, 3, "signs", seed=0)
    np.savetxt("rows.csv", am.datasets.graph_messages(graph, 28, seed=1), delimiter=",")
    assert "30 exact constraints of at most 8" in run("learn rows.csv -o sparse.npz --fan-in 8")
    assert am.load("sparse.npz").graph.edge_count == 180
    assert "found 0 exact" in run("learn rows.csv -o none.npz --fan-in 3 --local", status=2)


def test_dead_nodes_are_a_share_or_a_list(run, files):
    for given, dead in (("[3]", [3]), ("3,4", [3, 4]), ("[0:2,9]", [0, 1, 2, 9])):
        run(f"simulate memory.npz cue.csv -o t.npz --rounds 2 --hardware dead_messages={given}")
        assert np.flatnonzero(am.load("t.npz").died[1] == 0).tolist() == dead
    run("recall memory.npz cue.csv --hardware dead_constraints=0.1 --hardware prune=0")
    line = "sweep --n 40 --k 2 --trials 3 --vary rounds=300 --vary mismatch=0,0.3 -o s.csv"
    for _ in range(2):  # the second time, it resumes
        run(f"{line} --vary dead_constraints=0,0.1,[3],[0:17]")
    failures = pd.read_csv("s.csv").set_index(["mismatch", "dead_constraints"]).failures
    assert len(failures) == 8 and failures[0, "0"] == failures[0, "(3,)"] == 0
    assert failures[0, str(tuple(range(18)))] == failures[0.3, "0"] == 3
    assert am.sweep(n=40, k=1, trials=1, dead_messages=[3, 4])["dead_messages"].tolist() == [(3, 4)]

"""What a command says and leaves behind when the machine, and not the input, is at fault."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import assocmem as am
from assocmem.io import sheets, table_files


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.mark.parametrize(
    ("place", "error", "status", "words"),
    [
        ((np, "savez"), OSError(errno.ENOSPC, "No space"), 2, "error: m.npz: the disk is full"),
        ((table_files, "parse"), MemoryError(), 2, "error: this machine's memory ran out"),
        ((np, "savez"), EOFError(), 3, "unexpected"),
        ((np, "savez"), KeyError("a"), 3, "unexpected"),
    ],
)
def test_an_error_is_named_and_is_no_verdict(run, monkeypatch, place, error, status, words):
    np.savetxt("x.csv", am.datasets.subspace(8, 6, seed=0).messages(9, seed=1))
    monkeypatch.setattr(*place, raising(error))
    assert words in run("learn x.csv -o m.npz", status)
    assert [path.name for path in Path().iterdir()] == ["x.csv"]


def test_a_missing_extra_is_named_before_any_work(run, monkeypatch):
    monkeypatch.setattr(sheets, "import_module", raising(ImportError()))
    assert "pip install openpyxl" in run("recall m.npz cues.csv -o out.xlsx", status=2)


def test_a_pipe_carries_any_name_under_an_ascii_locale(python, tmp_path, dense):
    dense.memory.save(tmp_path / "m.npz")
    (tmp_path / "c.csv").write_text(",".join(["温度", *map(str, dense.cue)]), "utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    line = "-m", "assocmem", "recall", tmp_path / "m.npz", tmp_path / "c.csv"
    assert python(*line, **ascii_only).startswith("温度,")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_terminated_write_leaves_no_file(tmp_path):
    script = """
import os, signal, time, numpy as np
from assocmem.cli.main import main
def half_written(file, **arrays):
    file.write(b"half")
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(9)
np.savez = half_written
main()
"""
    np.save(tmp_path / "b.npy", np.eye(2, 3))
    line = "learn", tmp_path / "b.npy", "--holds", "graph", "-o", tmp_path / "m.npz"
    assert subprocess.run([sys.executable, "-c", script, *line]).returncode == 128 + signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["b.npy"]

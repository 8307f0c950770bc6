"""Exported scripts against real Brian 2. `.ci/brian` installs that, and runs this file."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import assocmem as am

BRIAN = Path(__file__).parents[2] / ".venv" / "brian" / "bin" / "python"
ROUNDS = 1500


@pytest.fixture
def in_brian(tmp_path):
    def results(run):
        am.export(run, tmp_path / "network.py")
        # Brian reads its preferences from the working folder. This target compiles nothing.
        (tmp_path / "brian_preferences").write_text("codegen.target = 'numpy'\n")
        command = [BRIAN, "network.py", "results.npz"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
        assert (done.returncode, done.stderr) == (0, "")
        return np.load(tmp_path / "results.npz")

    return results


def spikes(rows, kinds, nodes):
    raster = np.zeros((ROUNDS + 1, kinds * nodes))
    raster[rows[:, 0], rows[:, 1]] = 1
    return raster.reshape(-1, kinds, nodes).swapaxes(0, 1)


def assert_same_spikes(run, theirs):
    trace = run.trace
    for name, sent, nodes in zip(
        ("constraint_spikes", "message_spikes"), trace.sends, trace.graph.shape, strict=True
    ):
        if f"{sent}_on_e" in trace.states:
            ours = [trace[f"{sent}_{kind}"] for kind in ("on_e", "on_i", "off_e", "off_i")]
        else:
            ours = [trace[sent] > 0, trace[sent] < 0]
        assert len(theirs[name]) > 300
        assert np.array_equal(spikes(theirs[name], len(ours), nodes), ours)
    assert np.abs(theirs["estimate"] - run.estimate).max() < 1e-10


@pytest.mark.parametrize("hardware", [None, am.Hardware(weight_bits=6, asymmetry=0.1)])
def test_ist(in_brian, skewed, hardware):
    cue = np.where(np.arange(101) == 3, np.nan, skewed.cue)
    run = am.simulate(skewed.memory, cue, am.IST(), 300, hardware=hardware)
    theirs = in_brian(run)
    assert np.abs(theirs["estimate"] - run.estimate).max() < 1e-10 < np.abs(run.estimate).max()
    assert np.abs(theirs["residual"] - run.trace["residual"][-1]).max() < 1e-10


@pytest.mark.parametrize("protocol", [am.LIF(), am.LIF(dale=True)], ids=["plain", "dale"])
def test_lif_on_a_dense_graph(in_brian, dense, protocol):
    run = am.simulate(dense.memory, dense.cue, protocol, ROUNDS)
    assert_same_spikes(run, in_brian(run))


@pytest.mark.parametrize("dale", [False, True])
def test_lif_with_every_option(in_brian, dale):
    B = am.datasets.regular_graph(120, 60, 6, "signs", seed=0).matrix()
    memory = am.Memory(B * np.geomspace(0.1, 10, 60)[:, None], noise=0.01)
    cue = am.datasets.errors(120, 8, seed=1)
    cue[5] = np.nan
    protocol = am.LIF(dt=5e-4, leak=False, refractory=1.5e-3, dale=dale)
    run = am.simulate(memory, cue, protocol, ROUNDS, hardware=am.Hardware(delay=1, mismatch=0.05))
    assert_same_spikes(run, in_brian(run))


def test_lif_on_a_dictionary_with_a_missing_entry(in_brian, dense):
    cue = dense.B @ dense.error
    cue[7] = np.nan
    run = am.simulate(am.DictionaryMemory(dense.B), cue, am.LIF(), ROUNDS)
    assert_same_spikes(run, in_brian(run))


def test_lost_spikes_are_other_spikes_with_the_same_answer(in_brian, dense):
    lossy, record = am.Hardware(drop=0.3), am.Record(stride=6000)
    run = am.simulate(
        dense.memory, dense.cue, am.LIF(dale=True), 6000, hardware=lossy, record=record
    )
    theirs = in_brian(run)
    assert np.array_equal(theirs["estimate"].round(), dense.error)
    # The constraint neurons' count is no guide: it varies by a fifth from seed to seed.
    ours = run.costs.message_layer.messages - len(dense.cue)
    assert len(theirs["message_spikes"]) == pytest.approx(ours, rel=0.05)

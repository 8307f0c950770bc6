import shutil
import sys

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

import assocmem as am
from assocmem.viz.film import Film
from assocmem.viz.story import Story

SIZE = 640, 400


@pytest.mark.parametrize("rounds", [0, 1, 10_000])
def test_frames_are_capped_and_end_on_the_final_state(small, dense, rounds, tmp_path):
    for case in (small, dense):
        trace = am.simulate(case.memory, case.cue, am.Bregman(), rounds).trace
        am.animate(trace, tmp_path / "a.gif", truth=case.message, frames=24, size=SIZE)
        film = Film(Story(trace, case.message), 24, SIZE)
        assert film.moments[-1] == (rounds, 3, 1.0)
        with Image.open(tmp_path / "a.gif") as gif:
            assert min(rounds, 1) < gif.n_frames <= 24 and gif.size == SIZE
            gif.seek(gif.n_frames - 1)
            last = np.asarray(gif.convert("RGB"), float)
        gaps = [np.abs(last - film.frame(film.moments[i])).mean() for i in (-1, 0)]
        assert gaps[0] < 2 and (rounds == 0 or gaps[0] < gaps[1])


def test_a_small_graph_shows_the_three_steps_in_turn_and_marks_what_is_lost(small):
    faults = am.Hardware(drop=0.3, dead_constraints=[4])
    trace = am.simulate(small.memory, small.cue, rounds=9, hardware=faults).trace
    film = Film(Story(trace), 120, SIZE, ["graph"])
    assert [m.step for m in film.moments if m.row == 1] == [1] * 4 + [2] * 4 + [3] * 2
    film.frame(next(m for m in film.moments if m == (3, 2, 1.0)))
    sent = trace["residual"][3, trace.graph.edges.constraint] != 0
    diagram = film.panels["graph"]
    assert len(diagram.lost.get_offsets()) == np.count_nonzero(trace.lost(3, 0) & sent) > 0
    assert diagram.dead.get_offsets().tolist() == [[diagram.layers.x[0][4], 1]]


def test_any_trace_animates(dense, small, tmp_path):
    subset = am.Record(stride=3, messages=range(50), constraints=[1, 2])
    cue = np.where(np.arange(120) < 4, np.nan, dense.cue)
    stages = am.DictionaryMemory(small.B, [-1, 1]).recall(small.B[:, 0] + 0.01, record=True)
    for run, options in (
        (am.simulate(dense.memory, cue, am.Gated(), 9), {"shape": (10, 12)}),
        (am.simulate(dense.memory, cue, am.Spiking(), 9, record=subset), {}),
        (am.simulate(dense.memory, 0 * cue, am.VAMP(), 2, hardware=am.Hardware(delay=1)), {}),
        (stages, {"truth": small.B[:, 0]}),
    ):
        for name in ("a.gif", "a.html"):
            written = am.animate(run, tmp_path / name, frames=3, size=SIZE, **options)
            assert written.path.stat().st_size > 5000


@pytest.mark.parametrize(
    ("name", "options", "complaint"),
    [
        ("a.gif", {"size": (3840, 2160)}, "width must be from 240 to 1920"),
        ("a.gif", {"size": "1080p"}, r"\(width, height\)"),
        ("a.mp4", {"size": (641, 400)}, "must be even"),
        ("a.gif", {"panels": ["spike"]}, "one of message, curves, graph, potentials, residual"),
        ("a.gif", {"panels": ["graph"]}, "up to 40 nodes"),
        ("a.gif", {"panels": []}, "at least one"),
        ("a.html", {"megabytes": 0}, "megabytes"),
    ],
)
def test_bad_options_are_named(dense, tmp_path, name, options, complaint):
    with pytest.raises(am.InputError, match=complaint):
        am.animate(am.simulate(dense.memory, dense.cue, rounds=2), tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_mp4(small, tmp_path, monkeypatch):
    trace = am.simulate(small.memory, small.cue, rounds=4).trace
    am.animate(trace, tmp_path / "a.mp4", frames=5, size=(1920, 1080), panels=["curves"])
    header, *frames = imageio_ffmpeg.read_frames(tmp_path / "a.mp4")
    assert header["size"] == (1920, 1080) and len(frames) == 5
    monkeypatch.setattr(shutil, "which", lambda name: None)
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(am.InputError, match="pip install imageio-ffmpeg"):
        am.animate("not even looked at", tmp_path / "b.mp4")
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]

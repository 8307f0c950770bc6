import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import assocmem as am
from assocmem.analysis.sweep import Sweep
from assocmem.viz.raster import extremes
from assocmem.viz.story import Story


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_still_plots_draw_the_data_on_the_given_axes(small):
    graph = am.Graph(small.B, message_labels=[rf"$\bad{j}$" for j in range(24)])
    runs = [am.simulate(graph, small.cue, protocol, 30) for protocol in (am.IST(), am.Bregman())]
    figure, axes = plt.subplots(5)
    assert am.plot.graph(graph, ax=axes[0]) is axes[0]
    assert len(am.plot.graph(runs[0], 3, ax=axes[1]).collections[0].get_segments()) == 72
    image = am.plot.raster(runs[0], ax=axes[2]).images[0].get_array()
    assert np.array_equal(image, runs[0].trace["estimate"].T)
    lines = am.plot.convergence(runs, small.message, ax=axes[3]).lines
    assert [line.get_label() for line in lines] == ["IST", "Bregman"]
    left = small.miss(runs[0].message) / small.miss(small.cue)
    assert lines[0].get_ydata()[-1] == pytest.approx(left)
    cue, truth = (pd.Series(v, graph.message_labels) for v in (small.cue, small.message))
    lines = am.plot.before_after(cue, runs[1], truth[::-1], ax=axes[4]).lines
    assert np.array_equal([line.get_ydata() for line in lines], [cue, truth, runs[1].message])
    figure.canvas.draw()  # labels are not read as formulas


def test_a_raster_has_every_spike_at_its_round_and_node(dense):
    trace = am.simulate(dense.memory, dense.cue, am.Spiking(), 3000).trace
    ax = am.plot.raster(trace)
    rounds, nodes = np.nonzero(trace["spike"])
    assert (
        np.array_equal(ax.collections[0].get_offsets(), np.c_[rounds, nodes]) and len(nodes) > 3000
    )
    assert np.array_equal(ax.collections[0].get_array(), trace["spike"][rounds, nodes])
    assert ax.get_xscale() == "linear" and ax.get_xlim() == (-0.5, 3000.5)


def test_a_raster_too_large_for_its_pixels_keeps_the_extremes(dense):
    trace = am.simulate(dense.memory, dense.cue, am.Spiking(), 999).trace
    low, high = extremes(Story(trace), "potential", 100, 40)
    cells = trace["potential"].reshape(100, 10, 40, 3)
    assert np.array_equal(low.T, cells.min((1, 3))) and np.array_equal(high.T, cells.max((1, 3)))


def test_basis_pursuit_fails_where_the_phase_diagram_draws_its_limit():
    result = am.sweep(
        n=100, m=[30, 50, 70], k=range(4, 53, 6), protocol="bregman", trials=12, rounds=500
    )
    ax = am.plot.phase(result)
    limit, halves = ax.lines
    assert np.interp(0.5, *limit.get_data()) == pytest.approx(0.386, abs=0.001)  # as published
    assert halves.get_ydata() == pytest.approx(
        np.interp([0.3, 0.5, 0.7], *limit.get_data()), abs=0.07
    )
    cells = ax.collections[0]
    for row, path, rate in zip(result.rows, cells.get_paths(), cells.get_array(), strict=True):
        assert path.contains_point((row["m"] / 100, row["k"] / row["m"]))
        assert rate == row["failure_rate"]


def made_up(name, values):
    row = {"n": 10, "m": 5, "k": 1, "protocol": "ist", "trials": 4, "low": 0, "high": 1}
    results = [
        {"failures": i % 5, "failure_rate": i % 5 / 4, "median_error": 10.0 ** -(i % 5)}
        for i in range(len(values))
    ]
    return Sweep([row | {name: v} | own for v, own in zip(values, results, strict=True)], (name,))


def test_a_phase_diagram_pools_seeds_but_no_other_setting():
    assert am.plot.phase(made_up("seed", [0, 1])).collections[0].get_array() == [1 / 8]
    both = made_up("protocol", ["ist", "bp"])
    assert am.plot.phase(both, protocol="bp").collections[0].get_array() == [1 / 4]
    for settings, complaint in (({}, "protocol='ist'"), ({"protocol": "vamp"}, "one of ist, bp")):
        with pytest.raises(am.InputError, match=complaint):
            am.plot.phase(both, **settings)


@pytest.mark.parametrize(
    ("values", "scale"),
    [([1e-3, 0.01, 0.1, 1], "log"), ([0, 1e-3, 0.01, 1], "symlog"), (range(1, 202, 20), "linear")],
)
def test_a_sweeps_axes_are_logarithmic_over_decades(values, scale):
    result = made_up("node_noise", values)
    ax = am.plot.sweep(result, y="median_error")
    assert (ax.get_xscale(), ax.get_yscale()) == (scale, "log")
    assert np.array_equal(ax.lines[0].get_ydata(), result["median_error"])
    assert ax.get_xlim()[0] < min(values) and ax.get_xlim()[1] > max(values)

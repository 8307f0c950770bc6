import numpy as np
import pytest

import assocmem as am


def test_each_layer_is_counted_by_itself(dense):
    (m, n), hardware = dense.memory.graph.shape, am.Hardware(dead_constraints=[0, 1])
    run = am.simulate(dense.memory, dense.cue, am.Spiking(), 50, hardware=hardware)
    spikes, graded = (np.count_nonzero(run.trace[name]) for name in ("spike", "constraint_sent"))
    constraints, messages = run.costs.constraint_layer, run.costs.message_layer
    assert (constraints.messages, constraints.bits) == (graded, 64 * graded)
    assert constraints.accumulations == constraints.multiplications == n * graded
    assert (messages.messages, messages.bits) == (spikes + n, 2 * spikes + 64 * n)
    assert (messages.accumulations, messages.multiplications) == (m * (spikes + n), m * n)
    assert (constraints.updates, messages.updates) == (50 * (m - 2), 50 * n)
    assert run.costs.accumulations == constraints.accumulations + messages.accumulations


def test_energy_is_the_counts_times_the_prices(dense):
    costs = am.simulate(
        dense.memory, dense.cues, am.VAMP(), 5, hardware=am.Hardware(drop=0.2)
    ).costs
    prices = am.Prices(accumulation=2, multiplication=3, update=5, bit=7, pool_message=11)
    counts = [costs.accumulations, costs.multiplications, costs.updates, costs.bits]
    assert np.array_equal(
        costs.energy(prices), [2, 3, 5, 7] @ np.array(counts) + 11 * costs.pool_messages
    )
    assert np.array_equal(costs.accumulations, costs.operations - costs.lost) and costs.lost.all()
    with pytest.raises(am.InputError, match="update must be"):
        am.Prices(update=-1)


def test_weights_of_one_size_need_no_multiplication():
    graph = am.datasets.regular_graph(60, 30, 4, "signs", seed=0)
    costs = am.simulate(graph, am.datasets.errors(60, 3, seed=1), am.IST(), 5).costs
    assert costs.multiplications == 0 < costs.accumulations

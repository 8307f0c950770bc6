import copy
from dataclasses import replace

import numpy as np
import pytest

import assocmem as am

KINDS = ("on_e", "on_i", "off_e", "off_i")
SIGNS = am.datasets.regular_graph(200, 100, 6, "signs", seed=3).matrix()
DENSE = am.datasets.subspace(200, 100, seed=3).constraints
GRAPHS = {
    "dense": DENSE,
    "signs": SIGNS,
    "uneven rows": SIGNS * np.geomspace(1e-4, 1e4, 100)[:, None],
    "uneven columns": 1e9 * DENSE * np.geomspace(0.2, 5, 200),
    "an empty row": np.vstack([SIGNS, np.zeros(200)]),
}


def misses(B, errors, protocol, rounds=10_000, **options):
    run = am.simulate(B, errors, protocol, rounds, record=False, **options)
    return np.abs(run.estimate - errors).max(axis=-1)


@pytest.mark.parametrize("name", GRAPHS)
def test_defaults_suit_the_graph_and_the_size_of_the_errors(name):
    sizes = np.array([1e-6, 1, 1e6])
    errors = am.datasets.errors(200, 20, count=3, seed=4) * sizes[:, None]
    assert np.all(misses(GRAPHS[name], errors, am.LIF()) < 0.02 * sizes)


@pytest.mark.parametrize(
    "protocol", [am.LIF(leak=False), am.LIF(refractory=0.003), am.LIF(rate=200, largest=4)]
)
def test_each_option_recalls(protocol):
    assert misses(SIGNS, am.datasets.errors(200, 15, seed=4), protocol) < 0.05


def test_a_finer_time_step_gives_the_same_course_in_time(sparse):
    coarse = am.simulate(sparse.memory, sparse.cue, am.LIF(), 1000, record=False)
    fine = am.simulate(sparse.memory, sparse.cue, am.LIF(dt=2.5e-4), 4000, record=False)
    assert np.abs(coarse.estimate - fine.estimate).max() < 0.05
    assert np.abs(coarse.estimate - sparse.error).max() > 1  # it is still on its way
    assert fine.costs.messages == pytest.approx(coarse.costs.messages, rel=0.1)


def test_missing_entries_are_filled_and_a_clean_cue_is_left_alone(sparse):
    cues = np.array([np.where(np.arange(300) < 20, np.nan, sparse.cue), sparse.message])
    run = am.simulate(sparse.memory, cues, am.LIF(), 10_000, record=False)
    assert np.all(np.abs(run.message - sparse.message).max(axis=1) < [0.01, 1e-9])
    assert not am.simulate(sparse.memory, np.zeros(300), am.LIF(), 50).estimate.any()


def test_noise_is_not_taken_for_errors(dense):
    cue = dense.cue + 0.03 * np.random.default_rng(7).standard_normal(120)
    told, not_told = (
        am.simulate(memory, cue, am.LIF(), 10_000, record=False).estimate
        for memory in (am.Memory(dense.B, noise=0.03), dense.memory)
    )
    assert np.array_equal(told.round(), dense.error)
    assert 2 * np.abs(told[dense.error == 0]).sum() < np.abs(not_told[dense.error == 0]).sum()


def test_only_spikes_are_sent_and_no_neuron_fires_while_refractory(sparse):
    run = am.simulate(sparse.memory, sparse.cue, am.LIF(refractory=0.004, largest=1), 600)
    for sent, layer in zip(run.trace.sends, ("constraint_layer", "message_layer"), strict=True):
        spikes = run.trace[sent]
        assert set(np.unique(spikes)) == {-1, 0, 1}
        assert min(np.diff(np.flatnonzero(own == 1)).min(initial=9) for own in spikes.T) == 4
        of_cue = 64 * 300 * (layer == "message_layer")
        assert getattr(run.costs, layer).bits == 2 * np.count_nonzero(spikes) + of_cue
    assert np.allclose(
        run.trace["residual"][-1], sparse.B @ (run.trace["estimate"][-2] - sparse.cue)
    )
    assert run.trace["rate_on"].min() == run.trace["rate_off"].min() == 0


@pytest.mark.parametrize("dale", [False, True])
@pytest.mark.parametrize("options", [{}, {"leak": False, "refractory": 0.002}])
def test_the_matrix_form_agrees_and_finds_one_wrong_spike(tmp_path, skewed, dale, options):
    memory = am.Memory(skewed.B * np.geomspace(0.1, 10, 53)[:, None], noise=0.01)
    simulator = am.Simulator(memory, skewed.cue, am.LIF(dale=dale, **options)).run(300)
    simulator.present(skewed.cues[1]).run(100).trace.save(tmp_path / "trace.npz")
    trace, name = am.load(tmp_path / "trace.npz"), "spike_off_i" if dale else "spike"
    assert am.check(trace).ok and trace[name].any()
    altered = trace[name].copy()
    altered[200, 7] += 1
    first = am.check(replace(trace, states={**trace.states, name: altered})).first
    assert (first.round, first.step, first.node) == (200, name, 7)


def test_dales_layout_fires_the_same_spikes_at_four_times_the_cost(sparse):
    plain, dale = (
        am.simulate(sparse.memory, sparse.cues[:2], am.LIF(dale=dale), 500, average=50)
        for dale in (False, True)
    )
    for sent in plain.trace.sends:
        assert np.array_equal(dale.trace[sent], plain.trace[sent])
        for kind, sign in zip(KINDS, (1, 1, -1, -1), strict=True):
            assert np.array_equal(dale.trace[f"{sent}_{kind}"], plain.trace[sent] == sign)
    assert np.allclose(dale.estimate, plain.estimate) and plain.estimate.any()
    assert np.array_equal(dale.costs.operations, 4 * plain.costs.operations)
    assert np.array_equal(dale.costs.updates, 4 * plain.costs.updates)


def test_lesions_records_and_copies_speak_of_nodes_under_dales_law(sparse):
    wrong, record = np.flatnonzero(sparse.error)[:2], am.Record(50, [3, 299], [1])
    traces, estimates = [], []
    for dale in (False, True):
        simulator = am.Simulator(sparse.memory, sparse.cue, am.LIF(dale=dale), record=record)
        simulator.run(300).kill(messages=wrong, constraints=range(5))
        simulator = copy.deepcopy(simulator).run(300)
        traces.append(simulator.trace["residual"])
        estimates.append(simulator.estimate)
    assert np.allclose(*traces) and np.allclose(*estimates) and not estimates[1][wrong].any()


@pytest.mark.parametrize("dale", [False, True])
def test_half_of_the_spikes_may_be_lost(dale):
    errors, lossy = am.datasets.errors(200, 12, count=2, seed=4), am.Hardware(drop=0.5)
    assert np.all(misses(SIGNS, errors, am.LIF(dale=dale), hardware=lossy) < 0.5)


def test_each_synapse_loses_spikes_by_itself(sparse):
    lossy = am.Hardware(drop=0.5)
    run = am.simulate(sparse.memory, sparse.cue, am.LIF(dale=True), 1000, hardware=lossy)
    assert not np.array_equal(run.trace["spike_on_e"], run.trace["spike_on_i"])
    layer = run.costs.constraint_layer
    assert layer.lost == pytest.approx(layer.operations / 2, rel=0.02)


def test_the_spikes_that_arrive_are_those_that_the_trace_says_were_not_lost(sparse):
    hardware, protocol = am.Hardware(drop=0.3, asymmetry=0.1), am.LIF(tau=1e-3)
    trace = am.simulate(sparse.memory, sparse.cue, protocol, 900, hardware=hardware).trace
    arrived = trace.built[1].to_scipy()
    arrived.data *= ~trace.lost(900, 0)
    sent = trace.constants["strength"] * trace["constraint_spike"][900]
    current = trace.constants["message_gain"] * (sent @ arrived)
    fired = trace["spike"][900] == 1
    assert current.any() and np.allclose(trace["potential_on"][900] + fired, current)


def test_the_audit_measures_signs_and_rates():
    graph = am.datasets.regular_graph(40, 20, 3, "signs", seed=0)
    dale, half = am.audit(am.LIF(dale=True), graph), am.audit(am.Spiking(), graph)
    assert dale.local and "gain: taken from the whole graph" in dale.global_needs
    assert dale.signs == {"excitatory": 120, "inhibitory": 120, "mixed": 0}
    assert dale.fan_in == {"constraint": 12, "message": 6} and "obeyed" in str(dale)
    for sent in dale.activity.values():
        assert sent.spikes_only and not sent.signed and 0 < sent.mean_rate < sent.peak_rate < 1
    assert half.signs["mixed"] > 30 and "peak_rate" in half.to_json()
    assert half.activity["message"].spikes_only and not half.activity["constraint"].spikes_only


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dt": 0}, "dt must be"),
        ({"dt": 1}, "times are in seconds"),
        ({"refractory": 0.01, "rate": 200}, "at most 100 Hz"),
        ({"leak": 0.1}, "True or False"),
    ],
)
def test_bad_constants_are_named(options, words):
    with pytest.raises(am.InputError, match=words):
        am.LIF(**options)

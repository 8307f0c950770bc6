from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import assocmem as am
from assocmem.analysis.whole import Fixed

PROTOCOLS = [am.IST(), am.Bregman(), am.Expander(), am.LIF(), am.LIF(dale=True)]
each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS, ids=repr)
SMALL = am.datasets.regular_graph(30, 15, 4, seed=0)
MESSAGE = am.datasets.graph_messages(SMALL, 1, seed=1)[0]
CUES = MESSAGE + am.datasets.errors(30, 2, count=2, seed=2)


def integer(**settings):
    return am.Hardware(integer=True, **settings)


def traced(protocol, cues=CUES[0], graph=SMALL, rounds=80, **settings):
    return am.simulate(graph, cues, protocol, rounds, hardware=integer(**settings)).trace


def assert_exact(trace):
    check = am.check(trace)
    assert (check.ok, check.max_deviation) == (True, 0), check.first


@pytest.mark.parametrize(
    ("protocol", "rounds", "within"),
    [(am.Bregman(), 1000, 3e-3), (am.Expander(), 10, 0.03), (am.LIF(), 6000, 0.05)],
    ids=repr,
)
@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
def test_the_default_formats_recall(sparse, protocol, rounds, within, size):
    cues = size * np.stack([sparse.cue, sparse.message, 0 * sparse.message])
    run = am.simulate(sparse.memory, cues, protocol, rounds, hardware=integer(), record=False)
    assert np.abs(run.estimate / size - np.outer([1, 0, 0], sparse.error)).max() < within


def test_ist_ends_where_it_does_in_floats(dense):
    ideal, whole = (
        am.simulate(dense.memory, dense.cues, rounds=300, hardware=hardware).estimate
        for hardware in (None, integer())
    )
    assert 0 < np.abs(ideal - whole).max() < 3e-3


@pytest.mark.filterwarnings("ignore::assocmem.DivergenceWarning")
@each_protocol
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"weight_bits": 4, "message_bits": 5, "state_bits": 9},
        {"full_scale": 1, "delay": 2, "dead": 0.1, "prune": 0.2},
        {"drop": 0.2, "update": 0.7},
        {"drop": 0.2, "lost": "zero", "delay": 1},
    ],
    ids=str,
)
def test_python_integers_agree_to_the_last_bit(protocol, settings):
    trace = traced(protocol, **settings)
    if getattr(protocol, "dale", False) and "drop" in settings:
        with pytest.raises(am.InputError, match="Dale's law"):
            am.check(trace)
    else:
        assert_exact(trace)


@each_protocol
def test_the_widest_states_that_are_allowed_are_still_exact(protocol):
    for bits in range(53, 19, -1):
        with suppress(am.InputError):
            return assert_exact(traced(protocol, state_bits=bits, message_bits=min(bits, 30)))
    pytest.fail("no width was allowed")


@each_protocol
def test_one_wrong_last_bit_is_found(protocol):
    trace = traced(protocol, rounds=12)
    name = "estimate_on_i" if getattr(protocol, "dale", False) else "estimate"
    altered, unit = trace[name].copy(), trace.constants["estimate_full_scale"] / 2**19
    altered[7, 11] += unit
    first = am.check(replace(trace, states={**trace.states, name: altered})).first
    assert (first.round, first.step, first.node) == (7, name, 11)
    assert first.recorded - first.expected == unit


def test_the_bits_set_the_formats(dense):
    widths = {"weight_bits": 6, "message_bits": 7, "state_bits": 11}
    trace = traced(am.Bregman(), dense.cue, dense.memory, 20, **widths)
    for name, values, bits in [
        ("edge_weight", trace.built[0].matrix(), 6),
        ("constraint_sent", trace["constraint_sent"], 7),
        *((name, trace[name], 11) for name in ("residual", "added", "potential", "estimate")),
    ]:
        scale = trace.constants[f"{name}_full_scale"]
        levels = values / scale * 2 ** (bits - 1)
        assert np.log2(scale) % 1 == 0 and np.abs(levels).max() < 2 ** (bits - 1)
        assert set(np.unique(levels % 2)) == {0, 1}, name
    assert_exact(trace)


def test_batches_gaps_files_dictionaries_and_recall_are_checked(tmp_path):
    cues = CUES * [[1], [100]]
    cues[0, 3] = np.nan
    traced(am.Bregman(inner=3, gain=0.3), cues).save(tmp_path / "run.npz")
    assert_exact(am.load(tmp_path / "run.npz"))
    assert np.array_equal(
        traced(am.IST(), cues)["estimate"][:, 1], traced(am.IST(), cues[1])["estimate"]
    )
    atoms = am.DictionaryMemory(np.random.default_rng(0).standard_normal((30, 45)), [-1, 1], 2)
    assert_exact(traced(am.IST(), cues[0], atoms))
    memory = am.Memory(SMALL, offset=np.arange(30.0), scale=np.linspace(1, 3, 30))
    result = memory.recall(CUES[0], hardware=integer(), rounds=30, record=am.Record(stride=7))
    assert_exact(result.stages[0].trace)


@each_protocol
def test_a_clean_cue_can_be_followed_by_larger_ones(protocol):
    simulator = am.Simulator(SMALL, MESSAGE, protocol, hardware=integer()).run(10)
    assert_exact(simulator.present(CUES[0]).run(30).present(4 * CUES[1]).run(30).trace)


def test_rounding_is_to_the_nearest_even_level():
    top = np.arange(-40, 41)
    for below in (-6, -1, 3, 4):
        levels = Fixed.of(top).rounded(1, 4, divisor=Fixed.of(below)).levels
        assert list(levels) == [np.clip(round(Fraction(int(x), 2 * below)), -7, 7) for x in top]


def test_what_has_no_integer_meaning_is_refused_by_name():
    class IST(am.IST):
        pass

    for protocol in (am.BP(), am.VAMP(), am.FISTA(), am.Vote(), IST()):
        with pytest.raises(am.InputError, match=f"got (your own )?{protocol.name}"):
            traced(protocol)
    for name in ("node_noise", "edge_noise", "mismatch", "asymmetry", "full_scale"):
        with pytest.raises(am.InputError, match=name):
            integer(**{name: 0.1})
    with pytest.raises(am.InputError, match="lower weight_bits or message_bits"):
        traced(am.IST(), weight_bits=32, message_bits=32)
    with pytest.raises(am.InputError, match="True or False"):
        am.Hardware(integer=8)

"""Nothing of one run may show in the next."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import assocmem as am


def same(a, b):
    return np.array_equal(a.message, b.message) and a.costs == b.costs


def test_a_recall_is_the_same_whatever_came_before(paper):
    fresh = am.Memory(paper.B).recall(paper.cue)
    kept = fresh.message.copy()
    holed = np.where(np.arange(1000) % 9, 1e6 * paper.cues[1], np.nan)
    for cue, options in ((holed, {}), (paper.cues[2], {"rounds": 13}), (paper.cues[:3], {})):
        paper.memory.recall(cue, **options)
        assert same(paper.memory.recall(paper.cue), fresh)
    assert np.array_equal(fresh.message, kept)


def test_callers_in_threads_get_what_they_would_alone(paper):
    alone = [paper.memory.recall(cue, threads=3) for cue in paper.cues]
    with ThreadPoolExecutor(4) as pool:
        together = pool.map(lambda cue: paper.memory.recall(cue, threads=3), paper.cues)
        assert all(map(same, alone, together))


@pytest.mark.parametrize("hardware", [None, am.Hardware(drop=0.1)])
def test_a_copy_of_a_simulator_goes_its_own_way(dense, hardware):
    original = am.Simulator(dense.memory, dense.cue, hardware=hardware).run(3)
    twin, at_three = copy.deepcopy(original).run(4), original.estimate
    assert np.array_equal(at_three, original.trace["estimate"][3])
    assert np.array_equal(twin.trace["estimate"], original.run(4).trace["estimate"])
    assert not np.array_equal(twin.estimate, at_three)


def test_a_simulator_goes_on_in_another_process(dense, python, tmp_path):
    simulator = am.Simulator(dense.memory, dense.cue).run(3)
    (tmp_path / "s").write_bytes(pickle.dumps(simulator))
    script = "import pickle; print(pickle.load(open('s', 'rb')).run(4).estimate.sum())"
    assert float(python("-c", script, cwd=tmp_path)) == pytest.approx(
        simulator.run(4).estimate.sum()
    )

"""What the pictures say happened."""

import pickle

import numpy as np
import pandas as pd
import pytest

import assocmem as am
from assocmem.viz import words
from assocmem.viz.restoration import CORRECTED, WRONG
from assocmem.viz.story import Story


def marked(story, row, mark):
    return np.flatnonzero(story.restoration(row).marks(story.recalled(row)) == mark).tolist()


def test_a_run_that_stops_short_says_how_far_and_why(dense):
    run = am.simulate(dense.memory, dense.cue, am.IST(), 300)
    said = am.animate(run.trace, truth=dense.message).ending
    assert said.startswith("Stopped after 300 rounds, as asked.") and "penalty" in said
    assert f"{100 * dense.miss(run.message):.2g}% off" in said and "falling" not in said
    assert (
        "still falling" in am.animate(am.simulate(dense.memory, dense.cue, am.Bregman(), 30)).ending
    )
    assert am.animate(am.simulate(dense.memory, dense.cue, am.Bregman())).ending[:7] == "Settled"


@pytest.mark.parametrize(("size", "huge"), [(1, 1), (1e-9, 1), (1e6, 1), (1, 1e4)])
def test_marks_go_from_wrong_to_corrected_at_any_scale(dense, size, huge):
    wrong, error = np.flatnonzero(dense.error).tolist(), size * dense.error
    error[wrong[0]] *= huge
    result = dense.memory.recall(size * dense.message + error, record=True)
    story = Story(result, size * dense.message)
    assert marked(story, 0, WRONG) == marked(story, story.last, CORRECTED) == wrong
    assert marked(story, 0, CORRECTED) == marked(story, story.last, WRONG) == []
    assert marked(Story(result), story.last, CORRECTED) == wrong


def test_a_clean_cue_and_a_blow_up_are_on_honest_scales(dense):
    clean = Story(am.simulate(dense.memory, dense.message, rounds=9), dense.message)
    assert "The cue is clean" in words.ending(clean).detail and not marked(clean, 9, CORRECTED)
    assert (
        clean.curves.values["residual"].max() < 1e-12 and clean.curves.values["error"].max() < 1e-12
    )
    assert clean.limit(clean.stages[0], "estimate") > 1e9 * abs(clean.trace["estimate"]).max()
    with pytest.warns(am.DivergenceWarning):
        blown = Story(am.simulate(dense.memory, dense.cue, am.IST(step=5), 99))
    ending = words.ending(blown)
    assert (
        ending.tone == "bad" and ending.headline.startswith("Diverged") and "2/L" in ending.detail
    )
    assert blown.limit(blown.stages[0], "estimate") < 100 and max(map(abs, blown.value_range)) < 100


def test_each_cue_of_a_batch_keeps_its_stages_and_ending_in_a_file(dense, tmp_path):
    loads = [am.datasets.errors(120, k, "gaussian", seed=k) for k in (0, 4, 40, 55)]
    result = dense.memory.recall(dense.messages + loads, rounds=900, record=am.Record(20))
    result.trace.save(tmp_path / "t.npz")
    assert result.ok.any() and not result.ok.all() and result.trace.earlier
    for trace in (
        result.trace,
        am.load(tmp_path / "t.npz"),
        pickle.loads(pickle.dumps(result.trace)),
    ):
        for cue in range(4):
            story = Story(trace.of_cue(cue))
            ran = [stage.protocol for stage in result.stages if cue in stage.cues]
            shown = [stage.trace.protocol for stage in story.stages]
            assert shown == ran[: len(ran) - story.ending.later_stages]
            assert story.ending[:2] == (result.status[cue], result.reason[cue])
            assert result.reason[cue] in words.ending(story).detail
            assert np.allclose(story.recalled(story.last), result.message[cue])


def test_dictionary_stages_never_show_a_whitened_message():
    rng, steps = np.random.default_rng(0), np.tril(np.ones((30, 30)))
    cue = rng.normal(steps @ am.datasets.sparse_codes(30, 4, 1, seed=rng)[0], 0.2)
    cue[5:8] = np.nan
    result = am.DictionaryMemory(steps).recall(cue, record=True)
    story = Story(result)
    waiting = [row for row in story.timeline if story.is_whitened(story.at(row)[0])]
    assert waiting and all(
        np.array_equal(story.recalled(r), story.recalled(r - 1)) for r in waiting
    )
    assert np.allclose(story.recalled(story.last), result.message)
    assert np.array_equal(story.rounds[story.timeline], np.arange(story.rounds[-1] + 1))


def test_lesions_and_new_cues_are_events_and_each_cue_has_its_truth(dense):
    faults = am.Hardware(weight_bits=12, dead_constraints=[1])
    simulator = am.Simulator(dense.memory, dense.cues[0], am.Bregman(), hardware=faults).run(150)
    simulator.kill(constraints=[2, 3]).run(50).present(dense.cues[1]).run(300, average=20)
    story = Story(simulator, dense.messages[:2])
    assert [event[:2] for event in words.events(story)] == [(150, "lesion"), (200, "new cue")]
    assert words.hardware(story) == (
        "Hardware: 12-bit weights, 1 constraint node dead from the start, 1 lesion"
    )
    assert [story.stages[0].dead(0, row).sum() for row in (0, 150, 151)] == [1, 1, 3]
    for row, error in zip((200, 500), dense.errors, strict=False):
        assert marked(story, row, CORRECTED) == np.flatnonzero(error).tolist()
    assert np.array_equal(story.recalled(500), simulator.result().message)
    assert {0, 200, 500} <= set(story.spread(10))


def test_entries_in_unlike_units_are_drawn_each_on_its_own_scale(small):
    scale = np.geomspace(1e-3, 1e3, 24)
    memory = am.Memory(small.B, offset=5 * scale, scale=scale)
    truth, cue = (scale * (5 + message) for message in (small.message, small.cue))
    story = Story(am.simulate(memory, cue, am.Bregman(), 200), truth)
    assert np.allclose(story.as_drawn(truth), small.message)
    assert max(map(abs, story.value_range)) < 2 * abs(small.cue).max()
    assert marked(story, 200, CORRECTED) == np.flatnonzero(small.error).tolist()


def test_a_named_truth_is_matched_by_name(small):
    names = [f"cell {j}" for j in range(24)]
    run = am.simulate(am.Graph(small.B, message_labels=names), small.cue, am.Bregman(), 5)
    backwards = pd.Series(small.message, names)[::-1]
    for truth in (backwards, backwards.to_frame(), backwards.to_frame().T):
        assert np.array_equal(Story(run, truth).restoration(0).truth, small.message)
    with pytest.raises(am.InputError, match=r"truth's columns .* none named 'cell 3'"):
        Story(run, backwards.rename({"cell 3": "other"}))
    with pytest.raises(am.InputError, match="truth must be a message of 24 entries"):
        Story(run, small.messages)

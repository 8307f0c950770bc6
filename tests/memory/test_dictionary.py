import tracemalloc

import numpy as np
import pytest
from scipy.linalg import hadamard
from sklearn.linear_model import Lasso

import assocmem as am
from assocmem.recall.dictionary_plan import DictionaryPlan

ALPHABET = [-2, -1, 1, 2]


def problem(seed, count, alphabet=ALPHABET):
    rng = np.random.default_rng(seed)
    atoms = rng.standard_normal((64, 128))
    atoms /= np.linalg.norm(atoms, axis=0)
    codes = am.datasets.sparse_codes(128, 4, count, alphabet, seed=rng)
    return atoms, codes, 0.1 * rng.standard_normal((count, 64))


def test_learning_finds_every_atom_and_recalls_noisy_cues():
    found = 0
    for seed in range(100, 110):
        atoms, codes, noise = problem(seed, 9000)
        messages = codes @ atoms.T
        memory = am.learn_dictionary(messages[:8000], 128, 4, alphabet=ALPHABET, seed=seed)
        twins = memory.dictionary[:, np.abs(atoms.T @ memory.dictionary).argmax(axis=1)]
        if (
            np.linalg.norm(atoms - twins * np.sign(np.sum(atoms * twins, axis=0)), axis=0).max()
            < 1e-4
        ):
            found += 1
            result = memory.recall((messages + noise)[8000:])
            exact = np.abs(result.message - messages[8000:]).max(axis=1) < 1e-3
            assert exact.mean() >= 0.99 and result.ok.mean() > 0.97 and exact[result.ok].all()
    assert found >= 9


def test_an_uneven_alphabet_fixes_each_atoms_sign_and_size():
    atoms, codes, _ = problem(0, 8000, [1, 3])
    atoms *= np.linspace(0.8, 1.5, 128)
    learned = am.learn_dictionary(codes @ atoms.T, 128, 4, alphabet=[1, 3]).dictionary
    assert np.linalg.norm(atoms[:, :, None] - learned[:, None], axis=0).min(axis=1).max() < 1e-4


@pytest.mark.parametrize("given_noise", [None, 0.1])
def test_atoms_of_unequal_norm_and_missing_entries(given_noise, tmp_path):
    atoms, codes, noise = problem(1, 200)
    atoms *= np.logspace(0, 1.5, 128)
    am.DictionaryMemory(atoms, ALPHABET).save(tmp_path / "d.npz")
    cues = codes @ atoms.T + noise
    cues[:20, :6] = np.nan
    result = am.load(tmp_path / "d.npz").recall(cues, noise=given_noise)
    assert np.mean(np.all(result.coefficients == codes, axis=1)) >= 0.99
    assert np.array_equal(np.isnan(result.error), np.isnan(cues))


def test_ok_is_withheld_from_junk_heavy_noise_and_values_off_the_alphabet():
    atoms, codes, noise = problem(2, 200)
    memory = am.DictionaryMemory(atoms, ALPHABET)
    for cues in (10 * noise, codes @ atoms.T + 4 * noise, 0.75 * codes @ atoms.T + noise / 10):
        assert not memory.recall(cues).ok.any()


def test_without_an_alphabet_the_refit_removes_the_bias():
    atoms, codes, _ = problem(3, 50, [-1.7, 0.3, 1])
    result = am.DictionaryMemory(atoms).recall(codes @ atoms.T)
    assert result.ok.all() and np.abs(result.coefficients - codes).max() < 1e-5


def test_it_runs_on_the_same_engine(tmp_path):
    atoms, codes, noise = problem(4, 1)
    memory, cue = am.DictionaryMemory(atoms, ALPHABET), (codes @ atoms.T + noise)[0]
    for options in ({"record": True}, {"protocol": am.IST()}, {"hardware": am.Hardware(drop=0.2)}):
        result = memory.recall(cue, **options)
        assert result.ok and np.array_equal(result.coefficients, codes[0])
    for trace in (memory.recall(cue, record=True).trace, am.simulate(memory, cue, rounds=50).trace):
        assert am.check(trace).ok
    am.animate(trace, tmp_path / "d.gif", truth=atoms @ codes[0], frames=3)
    assert am.audit(am.FISTA(), memory).local


@pytest.mark.parametrize("alphabet", [ALPHABET, None])
@pytest.mark.parametrize("protocol", [None, am.FISTA(), am.Bregman()], ids=str)
def test_recording_only_observes_and_every_stage_checks(alphabet, protocol):
    atoms = np.exp(-0.5 * (np.arange(32)[:, None] - np.arange(32)) ** 2) * np.linspace(1, 2, 32)
    rng = np.random.default_rng(0)
    cues = rng.normal(am.datasets.sparse_codes(32, 3, 4, seed=0) @ atoms.T, 0.01)
    cues[1, 10:14], cues[2], cues[3] = np.nan, rng.standard_normal(32), 0
    memory, options = am.DictionaryMemory(atoms, alphabet), {"protocol": protocol, "rounds": 1500}
    plain, recorded = memory.recall(cues, **options), memory.recall(cues, record=True, **options)
    for field in ("message", "status", "rounds", "reason"):
        assert np.array_equal(getattr(plain, field), getattr(recorded, field))
    for cue, message in enumerate(recorded.message):
        assert np.allclose(recorded.trace.of_cue(cue).recalled()[-1], message, atol=1e-12)
    rounds = np.zeros(4, int)
    for stage in recorded.stages:
        rounds[stage.cues] += stage.rounds
        assert am.check(stage.trace).ok, stage
        assert protocol is None or stage.graph is memory.graph
    assert np.array_equal(rounds, recorded.rounds)


@pytest.mark.parametrize(
    "options",
    [{"protocol": am.IST()}, {"protocol": am.Bregman()}, {"record": True}]
    + [{"hardware": am.Hardware(**f)} for f in ({"drop": 0.2}, {"update": 0.5}, {"delay": 2})],
    ids=str,
)
def test_missing_entries_work_with_every_option(options):
    atoms, codes, noise = problem(8, 3)
    cues = codes @ atoms.T + noise / 4
    cues[0, :9] = cues[1, ::7] = np.nan
    result = am.DictionaryMemory(2 * atoms, np.divide(ALPHABET, 2)).recall(cues, **options)
    assert result.ok.all() and np.array_equal(result.coefficients, codes / 2)


def test_a_simulation_runs_no_recall_and_ignores_missing_entries(monkeypatch):
    atoms, codes, _ = problem(9, 1)
    monkeypatch.delattr(DictionaryPlan, "run")
    cue = np.where(np.arange(64) < 10, np.nan, atoms @ codes[0])
    run = am.simulate(am.DictionaryMemory(atoms), cue, am.FISTA(), 200)
    assert np.array_equal(np.round(run.estimate), codes[0]) and am.check(run.trace).ok


@pytest.mark.parametrize("alphabet", [ALPHABET, None])
@pytest.mark.parametrize(
    "options", [{}, {"protocol": am.IST()}, {"hardware": am.Hardware(drop=0.1)}]
)
def test_rounds_are_never_exceeded(alphabet, options):
    atoms, codes, noise = problem(10, 3)
    memory, cues = am.DictionaryMemory(atoms, alphabet), codes @ atoms.T + noise
    cues[2] = 10 * noise[2]
    for rounds in (1, 2, 3, 5, 30, 200):
        result = memory.recall(cues, rounds=rounds, record=True, **options)
        assert result.rounds.max() <= rounds
        assert np.allclose(result.trace.recalled()[-1], result.message, atol=1e-12)
        if rounds <= 3:
            assert set(result.status) == {"out_of_rounds"} and "rounds=" in result.reason[0]


def test_a_divergence_is_reported():
    atoms, codes, _ = problem(11, 1)
    result = am.DictionaryMemory(atoms, ALPHABET).recall(atoms @ codes[0], protocol=am.IST(5.0))
    assert result.status == "diverged" and "stable" in result.note and "stable" in result.reason


def test_scattered_missing_entries_keep_no_memory_for_each_cue():
    atoms, codes, _ = problem(12, 400)
    cues = np.where(np.random.default_rng(0).random((400, 64)) < 0.1, np.nan, codes @ atoms.T)
    memory = am.DictionaryMemory(atoms, ALPHABET)
    memory.recall(cues[:5])
    tracemalloc.start()
    result = memory.recall(cues, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.ok.all() and peak < 400 * atoms.nbytes / 2


def test_one_thread_is_obeyed(python):
    script = """
import threading, numpy as np, assocmem as am
rng = np.random.default_rng(0)
atoms = rng.standard_normal((600, 1200))
cues = am.datasets.sparse_codes(1200, 4, 40, seed=0) @ atoms.T
cues[::8, :5] = np.nan
memory = am.DictionaryMemory(atoms, [-2, -1, 1, 2])
assert memory.recall(cues, threads=1).ok.all() and memory.recall(cues[0], threads=1).ok
print(threading.active_count())
"""
    assert python("-c", script, NUMBA_NUM_THREADS="4").strip() == "1"


def test_appendix_c_holds_only_for_little_noise():
    memory = am.DictionaryMemory(
        np.c_[np.eye(64), am.datasets.subspace(64, 1, "hadamard").span.T], ALPHABET, 2
    )
    assert memory.coherence == pytest.approx(1 / 8)
    assert memory.condition(0.01).met and not memory.condition(0.1).met


SPIKES_AND_HADAMARD = np.c_[np.eye(64), hadamard(64) / 8] * np.linspace(1, 1.5, 128)


@pytest.mark.parametrize("unit", [1e-3, 255])
def test_the_condition_is_free_of_units(unit):
    def condition(atom_unit, value_unit):
        memory = am.DictionaryMemory(SPIKES_AND_HADAMARD * atom_unit, [-value_unit, value_unit], 3)
        found = memory.condition(0.045 * atom_unit * value_unit)
        return found.share_met, found.typical_bound / value_unit, found.worst_bound / value_unit

    assert 0 < condition(1, 1)[0] < 1
    assert condition(unit, 1) == pytest.approx(condition(1, 1)) == condition(1, unit)


@pytest.mark.parametrize("atoms", [np.eye(64), SPIKES_AND_HADAMARD], ids=["spikes", "two bases"])
def test_the_condition_is_sufficient_at_its_limit(atoms):
    memory, norms = am.DictionaryMemory(atoms, [-1, 1], 3), np.linalg.norm(atoms, axis=0)
    noise = 0.4999 / memory.condition(1).worst_bound
    condition = memory.condition(noise)
    assert condition.met and condition.share_met == 1 and condition.probability > 0.998
    codes = am.datasets.sparse_codes(len(norms), 3, 4000, [-1, 1], seed=0)
    standard = np.random.default_rng(1).standard_normal((4000, 64))

    def share_exact(factor):
        cues = codes @ atoms.T + factor * noise * standard
        lasso = Lasso(factor * condition.penalty / 64, fit_intercept=False, tol=1e-8)
        found = lasso.fit(atoms / norms, cues.T).coef_ / norms
        return np.mean(np.all(np.round(found) == codes, axis=1))

    assert share_exact(1) >= condition.probability and share_exact(2.5) < 0.5
    assert np.array_equal(memory.recall(codes @ atoms.T + noise * standard).coefficients, codes)


def test_one_bad_pair_of_atoms_breaks_the_condition():
    atoms = np.eye(1000)
    atoms[:2, 1] = 1, 1e-3
    assert not am.DictionaryMemory(atoms, ALPHABET, 1).condition(1e-3).met


def test_a_chance_fit_to_few_entries_is_not_ok():
    atoms, codes, _ = problem(5, 200)
    cues = np.where(np.arange(64) < 56, np.nan, codes @ atoms.T)
    result = am.DictionaryMemory(atoms).recall(cues)
    assert np.abs(result.coefficients - codes)[result.ok].max(initial=0) < 1e-3


def test_a_dead_atom_is_ignored():
    atoms, codes, _ = problem(6, 20)
    assert (
        am.DictionaryMemory(np.c_[atoms, np.zeros(64)], ALPHABET).recall(codes @ atoms.T).ok.all()
    )


def test_a_wrong_size_is_mended_or_remarked_on():
    atoms, codes, _ = problem(7, 8000)
    generous = am.learn_dictionary(codes @ atoms.T, 128, 5)
    assert (generous.sparsity, generous.remark) == (4, "")
    assert "try more atoms" in am.learn_dictionary(codes @ atoms.T, 110, 4).remark


@pytest.mark.parametrize("alphabet", [None, [-1, 1]])
def test_a_faint_atom_is_found_or_the_answer_is_refused(alphabet):
    atoms = np.random.default_rng(0).standard_normal((32, 50)) * np.r_[1e3, 1e-3, np.ones(48)]
    result = am.DictionaryMemory(atoms, alphabet, 3).recall(atoms[:, 0] + atoms[:, 1])
    assert result.ok == (np.abs(result.error).max() < 1e-8)

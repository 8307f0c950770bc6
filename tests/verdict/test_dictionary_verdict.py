import itertools

import numba
import numpy as np
import pytest

import assocmem as am
from assocmem.verdict import support_fit
from assocmem.verdict.codebook import Codebook
from assocmem.verdict.dictionary import DECISIVE, DictionaryVerdict
from sims._dictionary_verdicts import ALPHABET, FAMILIES, count_verdicts

STEPS = FAMILIES["steps"](None)


def code(atoms, **values):
    coefficients = np.zeros(atoms.shape[1])
    coefficients[[int(name[1:]) for name in values]] = list(values.values())
    return coefficients


def reason(atoms, cue, answer, alphabet=ALPHABET, sparsity=None, noise=None):
    """The verdict on an answer that recall need not have found."""
    book = Codebook(atoms, alphabet and np.array(alphabet, float), sparsity)
    verdict = DictionaryVerdict(book, cue[None], noise)
    return verdict.reasons(np.array([0]), answer[None] * book.norms)[0]


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.slow
def test_no_ok_is_false(name):
    counts = count_verdicts(name, 288, seed=0)
    assert counts["cues"] == 288 and counts["false ok"] == counts["ties"] == 0
    assert counts["right and ok"] > (0.95 if name == "random atoms" else 0.3) * counts["cues"]


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("noise", [None, 0.0])
def test_a_clean_message_is_recalled_or_refused_but_never_changed(name, noise):
    atoms = FAMILIES[name](np.random.default_rng(0))
    messages = am.datasets.sparse_codes(atoms.shape[1], 4, 100, seed=0) @ atoms.T
    for alphabet, sparsity in itertools.product((ALPHABET, None), (4, None)):
        result = am.DictionaryMemory(atoms, alphabet, sparsity).recall(messages, noise=noise)
        off = np.abs(result.message - messages).max(axis=1) / np.abs(messages).max(axis=1)
        assert off[result.ok].max() < 1e-5 and result.ok.mean() > 0.8
        assert np.array_equal(result.reason == "", result.ok)


@pytest.mark.parametrize(
    ("name", "missed"),
    [
        ("steps", {"a20": 1, "a21": -1}),
        ("ramps", {"a20": 1, "a21": -2, "a22": 1}),
        ("bumps", {"a20": 1, "a21": -2, "a22": 2, "a23": -1}),
        ("nearly duplicated atoms", {"a20": 1, "a84": -1}),
    ],
)
def test_atoms_that_nearly_cancel_do_not_pass_for_noise(name, missed):
    atoms = FAMILIES[name](np.random.default_rng(0))
    answer = code(atoms, a5=2)
    cue = atoms @ (answer + code(atoms, **missed))
    assert "not noise" in reason(atoms, cue, answer)


@pytest.mark.parametrize("alphabet", [ALPHABET, None])
@pytest.mark.parametrize("seen", [{}, {"a5": 2}])
def test_missing_entries_may_not_hide_atoms(alphabet, seen):
    """One atom inside a gap, or two steps that make a spike in it."""
    for atoms in (np.eye(40), STEPS):
        cue = atoms @ code(atoms, **seen)
        cue[20] = np.nan
        result = am.DictionaryMemory(atoms, alphabet).recall(cue)
        assert not result.ok and "missing entries" in result.reason
        if seen:
            assert am.DictionaryMemory(atoms, alphabet, sparsity=1).recall(cue).ok


def test_the_search_finds_nearly_all_rivals_that_listing_all_codes_does():
    """It is local, so it can miss one that shares no atom with the answer, but not a close one."""
    atoms = np.exp(-0.5 * ((np.arange(24)[:, None] - np.arange(4, 20)) / 2) ** 2)
    codes = []
    for size in range(4):
        for support in itertools.combinations(range(16), size):
            for values in itertools.product(ALPHABET, repeat=size):
                codes.append(np.zeros(16))
                codes[-1][list(support)] = values
    codes, rng = np.array(codes), np.random.default_rng(0)
    messages, rivalled, missed = codes @ atoms.T, 0, 0
    sizes, atom_cost = np.count_nonzero(codes, axis=1), 2 * np.log(16)
    for truth in rng.choice(len(codes), 1000):
        cue = rng.normal(messages[truth], 0.1)
        energies = np.sum((messages - cue) ** 2, axis=1) / 0.1**2
        best = energies.argmin()
        scores = energies - atom_cost * np.maximum(sizes[best] - sizes, 0)  # for sparser rivals
        scores[best] = np.inf
        found = reason(atoms, cue, codes[best], sparsity=3, noise=0.1)
        if scores.min() < energies[best] + DECISIVE:
            rivalled, missed = rivalled + 1, missed + (not found)
            assert found or scores.min() > energies[best] + DECISIVE / 2
        else:
            assert "Another code" not in found
    assert 100 < rivalled < 900 and missed <= 0.02 * rivalled


def test_twins_are_no_rivals_and_each_keeps_its_own_alphabet():
    half = np.random.default_rng(0).standard_normal((32, 20))
    atoms = np.c_[half, half, -3 * half]
    message = atoms @ code(atoms, a1=2, a22=-1, a43=2)
    result = am.DictionaryMemory(atoms, ALPHABET).recall(message)
    assert result.ok and np.allclose(result.message, message)


def test_each_refusal_says_why_in_one_sentence():
    atoms = FAMILIES["random atoms"](rng := np.random.default_rng(0))
    answer = code(atoms, a1=2, a2=-1, a3=1)
    clean, noise = atoms @ answer, rng.standard_normal(64)
    found = {
        "": reason(atoms, clean + 0.01 * noise, answer),
        "Every entry": reason(atoms, clean * np.nan, 0 * answer),
        "raise noise=": reason(atoms, clean + 0.1 * noise, answer, noise=0.01),
        "has 3 atoms": reason(atoms, clean, answer, sparsity=2),
        "chance": reason(atoms, clean + noise, answer),
        "check the alphabet": reason(atoms, 0.8 * clean + 0.01 * noise, answer),
        "Another code": reason(atoms, clean, answer, noise=0.4),
    }
    for words, sentence in found.items():
        assert words in sentence and bool(words) == sentence.endswith(".") and ". " not in sentence


def test_a_fit_stays_least_squares_as_atoms_come_and_go():
    rng = np.random.default_rng(0)
    atoms, target = rng.standard_normal((20, 12)), rng.standard_normal(20)
    gram, fit = atoms.T @ atoms, support_fit.empty_fit(8, 12)
    fit.energy[:], fit.outside[:], fit.correlation[:] = (
        target @ target,
        gram.diagonal(),
        target @ atoms,
    )

    @numba.njit
    def change(fit, gram):
        for atom in (3, 7, 1, 9):
            support_fit.add(fit, gram, atom)
        support_fit.drop(fit, fit.size[0] - 3)
        support_fit.price_moves(fit, fit.size[0] - 1)

    change(fit, gram)
    amplitudes, energy, *_ = np.linalg.lstsq(atoms[:, [3, 9, 1]], target)
    assert np.allclose(fit.amplitudes[:3], amplitudes) and np.allclose(fit.energy, energy)
    assert np.allclose(fit.scratch[5], np.linalg.lstsq(atoms[:, [3, 9, 5]], target)[1])

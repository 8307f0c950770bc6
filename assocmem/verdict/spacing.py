"""Appendix C's condition for exact recall. docs/dictionary.md derives the bound."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..inputs import Floats
from ..summary import Summarised
from .codebook import Codebook

_SUPPORTS = 300
# The chance that noise takes a coefficient in use beyond its bound.
_RISK = 1e-3


@dataclass(frozen=True, repr=False)
class SpacingCondition(Summarised):
    """If the alphabet's values are over 2g apart, the rounded Lasso is exact with `probability`.

    g bounds the Lasso's error in each coefficient under Gaussian noise. It depends on the support,
    and is infinite where another atom is too like those in use. The condition is sufficient, and
    not necessary.

    Attributes
    ----------
    coherence : float
        The largest cosine between two atoms.
    spacing : float
        The least gap in the alphabet, zero included.
    worst_bound, penalty : float
        A g that holds for every support, and the Lasso's penalty on unit atoms with which it does.
    typical_bound, share_met : float
        Over sampled supports, each with its own penalty: the median g, and the share that pass.
    probability : float
        The least chance of exact recall for a cue whose support passes.
    """

    coherence: float
    spacing: float
    worst_bound: float
    penalty: float
    typical_bound: float
    share_met: float
    probability: float

    @property
    def met(self) -> bool:
        """Whether the condition holds for every support, sampled or not."""
        return 2 * self.worst_bound < self.spacing

    def summary(self) -> dict[str, str]:
        sampled = f"met on {self.share_met:.0%} of {_SUPPORTS} sampled supports"
        return {
            "coherence": f"{self.coherence:.3f}",
            "spacing": f"{self.spacing:g}, against a typical 2g of {2 * self.typical_bound:.3g}",
            "Appendix C": "met on every support" if self.met else sampled,
            "where it is met": f"a cue is recalled with probability {self.probability:.2%} or more",
        }


def spacing_condition(book: Codebook, noise: float, sparsity: int) -> SpacingCondition:
    from scipy.special import ndtri

    assert book.values is not None
    live = book.norms > 0
    gram, norms = book.gram[np.ix_(live, live)], book.norms[live]
    sparsity = min(sparsity, len(norms))
    # What noise stays below: along the atoms out of use, and in the fit of those in use.
    outside = 2 * np.sqrt(book.atom_cost) * noise
    inside = -ndtri(_RISK / (2 * sparsity)) * noise
    rng, bounds = np.random.default_rng(0), np.full(_SUPPORTS, np.inf)
    for sample in range(_SUPPORTS):
        support = rng.choice(len(norms), sparsity, replace=False)
        block = gram[np.ix_(support, support)]
        if np.linalg.eigvalsh(block)[0] < 1e-9:
            continue
        inverse = np.linalg.inv(block)
        likeness = np.abs(inverse @ np.delete(gram[support], support, 1)).sum(axis=0)
        if (incoherence := 1 - likeness.max(initial=0)) > 1e-9:
            bias = outside / incoherence * np.abs(inverse).sum(axis=1)
            bounds[sample] = np.max((bias + inside * np.sqrt(inverse.diagonal())) / norms[support])
    penalty, worst = _on_any_support(gram, sparsity, outside, inside)
    spacing = float(np.diff(book.values).min())
    return SpacingCondition(
        coherence=book.coherence,
        spacing=spacing,
        worst_bound=float(worst / norms.min()),
        penalty=penalty,
        typical_bound=float(np.sort(bounds)[_SUPPORTS // 2]),
        share_met=float(np.mean(2 * bounds < spacing)),
        probability=float(1 - _RISK - len(norms) * np.exp(-2 * book.atom_cost)),
    )


def _on_any_support(
    gram: Floats, sparsity: int, outside: float, inside: float
) -> tuple[float, float]:
    """A penalty and a bound on the amplitudes' error, from each atom's largest overlaps."""
    overlaps = -np.sort(-np.abs(gram - np.diag(gram.diagonal())), axis=1)[:, :sparsity]
    dominance = 1 - overlaps[:, :-1].sum(axis=1).max()
    spare = dominance - overlaps.sum(axis=1).max()
    if spare <= 1e-9:
        return np.inf, np.inf
    penalty = outside * dominance / spare
    return float(penalty), float(penalty / dominance + inside / np.sqrt(dominance))

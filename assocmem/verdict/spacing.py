"""Appendix C's condition for exact recall, with the bound of Wainwright (2009), Theorem 1."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..recall.dictionary_plan import Codebook
from ..summary import Summarised

_SUPPORTS = 300


@dataclass(frozen=True, repr=False)
class SpacingCondition(Summarised):
    """Rounding the Lasso is exact if the alphabet's values are over 2g apart.

    The bound g depends on the support, so it is sampled. It is infinite for a support that
    breaks the theorem's incoherence assumption. The condition is sufficient, not necessary.
    """

    coherence: float
    spacing: float  # the least gap in the alphabet, zero included
    typical_bound: float  # the median g
    share_met: float  # of the sampled supports

    @property
    def met(self) -> bool:
        return self.share_met == 1

    def summary(self) -> dict[str, str]:
        return {
            "coherence": f"{self.coherence:.3f}",
            "spacing": f"{self.spacing:g}, against a typical 2g of {2 * self.typical_bound:.3g}",
            "Appendix C": f"met on {self.share_met:.0%} of {_SUPPORTS} sampled supports",
        }


def spacing_condition(book: Codebook, noise: float, sparsity: int) -> SpacingCondition:
    unit, norms = book.unit.matrix(), book.graph.column_norms
    rng = np.random.default_rng(0)
    bounds = np.full(_SUPPORTS, np.inf)
    for sample in range(_SUPPORTS):
        support = rng.choice(len(norms), min(sparsity, len(norms)), replace=False)
        overlaps = unit[:, support].T @ unit
        gram = overlaps[:, support]
        least = np.linalg.eigvalsh(gram)[0]
        if least < 1e-9:
            continue
        inverse = np.linalg.inv(gram)
        incoherence = 1 - np.abs(inverse @ np.delete(overlaps, support, 1)).sum(0).max(initial=0)
        if incoherence > 0:
            penalty = 2 / incoherence * noise * book.outlier
            bound = penalty * (np.abs(inverse).sum(axis=1).max() + 4 * noise / np.sqrt(least))
            bounds[sample] = bound / norms[support].min()
    spacing = float(np.diff(book.values).min())
    typical = float(np.sort(bounds)[_SUPPORTS // 2])
    return SpacingCondition(
        float(book.nearest.max()), spacing, typical, float(np.mean(2 * bounds < spacing))
    )

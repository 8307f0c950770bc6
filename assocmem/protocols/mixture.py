"""VAMP with a richer prior on the errors: a mixture of Gaussians, or a known alphabet."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..inputs import Floats, real_array
from ..jit import helper
from .base import Output, Problem, Setup, Values
from .scalar import exp
from .vamp import VAMP, common_constants, next_onsager, next_potential, noise_variance

PARTS = 8


@helper
def _each_part(function: Values, shared: Values, argument: Values) -> Values:
    """The tuples that `function` gives for the eight parts, joined. A loop would not be SIMD."""
    a, b, c, d = shared[-24:-21], shared[-21:-18], shared[-18:-15], shared[-15:-12]
    e, f, g, h = shared[-12:-9], shared[-9:-6], shared[-6:-3], shared[-3:]
    given = shared, argument
    low = function(0, a, *given) + function(1, b, *given) + function(2, c, *given)
    middle = function(3, d, *given) + function(4, e, *given) + function(5, f, *given)
    return low + middle + function(6, g, *given) + function(7, h, *given)


@helper
def _total(v: Values) -> float:
    return float(v[0] + v[1] + v[2] + v[3] + v[4] + v[5] + v[6] + v[7])


@helper
def _posterior(part: Values, shared: Values, potential: float) -> Values:
    """If the error is from this part: likelihood, gap to the centre, shrinkage, variance."""
    share, centre, spread = part
    width, gap = spread + shared.variance, potential - centre
    like = share / math.sqrt(width) * exp(-gap * gap * (0.5 / width))
    return like, gap, spread / width, spread * (shared.variance / width)


@helper
def _evidence(index: int, part: Values, shared: Values, potential: float) -> Values:
    """The likelihood times the moments of the error about the potential, where none cancel."""
    like, gap, _, variance_within = _posterior(part, shared, potential)
    shift = -gap * shared.variance / (part[2] + shared.variance)
    return like, like * shift, like * (shift * shift + variance_within)


@helper
def _report(index: int, part: Values, shared: Values, seen: Values) -> Values:
    """The part's chance times the moments of the error about its centre."""
    potential, scale = seen
    like, gap, shrink, variance_within = _posterior(part, shared, potential)
    chance, shift = like * scale, gap * shrink
    return chance, chance * shift, chance * (shift * shift + variance_within)


@helper
def _learned(index: int, part: Values, shared: Values, total: Values) -> Values:
    _, centre, spread = part
    count = max(total[1 + 3 * index], 1e-9)
    if shared.learns:
        shift = total[2 + 3 * index] / count
        centre += shift
        spread = max(total[3 + 3 * index] / count - shift**2, 0.02 * shared.variance)
    return (count + 0.01) / (shared.known + 1), centre, spread


@dataclass(frozen=True)
class MixtureVAMP(VAMP):
    """For errors of a few distinct sizes, where it corrects more than VAMP, at a higher price.

    The pool learns the share, centre and spread of eight Gaussian parts.

    Parameters
    ----------
    damping, silence : float
        As in `VAMP`.
    alphabet : list of float, optional
        The values that errors can take. The parts then sit on them, and only shares are learned.
    """

    damping: float = 0.9
    alphabet: Sequence[float] | None = None

    listens_if = skips_while = None

    @staticmethod
    def pool_constraints(shared: Values, total: tuple[float, ...], t: int) -> tuple[float, ...]:
        return (noise_variance(shared, total[0]), shared.onsager, *shared[-24:])

    @staticmethod
    def message(state: Values, inbox: float, own: Values, shared: Values, t: int) -> Output:
        potential, variance = next_potential(state, inbox, shared, t), shared.variance
        evidence = _each_part(_evidence, shared, potential)
        wrong = _total(evidence[0::3])
        right = (1 - _total(shared[-24::3])) / math.sqrt(variance)
        right *= exp(-potential * potential * (0.5 / variance))
        scale = 1 / (wrong + right)
        shift = (_total(evidence[1::3]) - right * potential) * scale
        error_variance = (_total(evidence[2::3]) + right * potential**2) * scale - shift * shift
        known = own.weight
        estimate = (potential + known * shift) * (wrong * scale > known * shared.silence)
        error_variance = known * max(error_variance, 0.0) + (1 - known) * variance
        report = _each_part(_report, shared, (potential, known * scale))
        return (potential, estimate), estimate, (error_variance, *report)

    @staticmethod
    def pool_messages(shared: Values, total: tuple[float, ...], t: int) -> tuple[float, ...]:
        parts = _each_part(_learned, shared, total)
        return (shared.variance, next_onsager(shared, total[0]), *parts)

    def setup(self, problem: Problem) -> Setup:
        shared = common_constants(self, problem) | {"learns": float(self.alphabet is None)}
        share = 0.6 / shared["ratio"]
        broadcast: dict[str, Values] = {"variance": 0.0, "onsager": 0.0}
        for part, (centre, spread) in enumerate(self._parts(problem.target_rms / math.sqrt(share))):
            broadcast |= {
                f"share_{part}": share / PARTS,
                f"centre_{part}": centre,
                f"spread_{part}": spread,
            }
        return Setup(shared, {"target": problem.target}, {"weight": problem.weight}, broadcast)

    def _parts(self, error_rms: Floats) -> list[tuple[Values, Values]]:
        """The first centre and spread of each part."""
        if self.alphabet is None:
            steps = np.arange(1, PARTS // 2 + 1)
            centres = np.concatenate([-steps, steps]) / np.sqrt(np.mean(steps**2))
            return [(centre * error_rms, (0.1 * error_rms) ** 2) for centre in centres]
        return alphabet_parts(np.resize(self.alphabet, max(PARTS, len(self.alphabet))))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alphabet is not None:
            object.__setattr__(self, "alphabet", tuple(nonzero_values(self.alphabet).tolist()))


def alphabet_parts(values: Sequence[float] | Floats) -> list[tuple[Values, Values]]:
    """The centre and spread of up to PARTS Gaussians that cover these values."""
    groups = np.array_split(np.sort(values), min(PARTS, len(values)))
    # A little spread leaves no gap that a value's rounding could fall into.
    return [(group.mean(), group.var() + 1e-6 * group.mean() ** 2) for group in groups]


def nonzero_values(alphabet: Sequence[float] | Floats) -> Floats:
    """The sorted, distinct, non-zero values of an alphabet."""
    listed = list(alphabet) if isinstance(alphabet, set | frozenset) else alphabet
    values = np.unique(real_array("alphabet", listed, dims=(1,)))
    return real_array("alphabet without its zero", values[values != 0], dims=(1,))

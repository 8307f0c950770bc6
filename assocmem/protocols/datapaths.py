"""What each protocol needs on integer hardware, where its kernels run as they are.

With whole numbers coming in, their sums and products are exact while none passes 53 bits. So a
protocol says which scales suit its states, and which sums are its widest.

`c` and `m` hold the numbers of a constraint and of a message node, as (cues, nodes) arrays or
spans. Beside the constants they have the largest weight, `edge`, and the usual `size` of the
layer's states; or as spans the states, the `accumulator` and the `inbox`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..fixed_point import Span, above, significant
from ..inputs import reciprocal

CONSTANT_BITS = 8
# These are exact already, or no kernel computes with them.
UNROUNDED = frozenset({"target", "inner", "pause", "dt"})
_ONE, _HALF = Span(1.0, 1.0), Span(0.5, 0.5)


class Datapath(NamedTuple):
    # The sizes that states must hold, where their layer's scale does not suit them. LIF's go by
    # their names without a neuron's kind.
    sizes: Callable[[Any, Any], dict[str, Any]]
    widest: Callable[[Any, Any], list[Span]]
    # Shared constants that lose further digits, which would only widen the sums.
    coarser: Callable[[Any, Any], dict[str, Any]] = lambda c, m: {}


def _coarser_penalty(c: Any, m: Any) -> dict[str, Any]:
    finest = m.size / above(np.max(m.step, axis=1, keepdims=True)) / 2**26
    return {"penalty": significant(m.penalty, CONSTANT_BITS, finest)}


def _ist_widest(c: Any, m: Any) -> list[Span]:
    return [c.inbox + c.target, m.estimate + m.step * m.inbox + m.step * m.penalty * m.weight]


def _bregman_sizes(c: Any, m: Any) -> dict[str, Any]:
    # At the answer, B' sent is the penalty on the support.
    sent = np.maximum(c.row_gain * c.size, 4 * m.penalty / c.edge)
    return {"constraint_sent": sent, "added": 2 * sent * reciprocal(c.row_gain)}


def _bregman_widest(c: Any, m: Any) -> list[Span]:
    residual = c.inbox + c.target
    unexplained = residual + c.added + c.gain * residual
    return [unexplained, c.row_gain * unexplained, *_ist_widest(c, m)]


def _expander_sizes(c: Any, m: Any) -> dict[str, Any]:
    return {"gap": m.size, "guess": m.size}


def _expander_widest(c: Any, m: Any) -> list[Span]:
    # With a bit to spare, a quotient is never so near a tie that a float takes it for one.
    quotient = (c.accumulator + c.target + c.gap * c.edge) * (_ONE + _ONE)
    return [quotient, m.estimate + c.gap + c.gap]


def _potential(m: Any) -> Any:
    return 2 * np.max(m.threshold, axis=1, keepdims=True)


def _lif_coarser(c: Any, m: Any) -> dict[str, Any]:
    # Any quantum will do, so it is kept from shrinking to the rounding of a clean cue.
    to_rate = significant(1 / np.maximum(c.quantum, m.size / 64), 4)
    return {
        "to_rate": to_rate,
        "quantum": significant(1 / to_rate, CONSTANT_BITS),
        "recurrence": significant(m.recurrence, CONSTANT_BITS, 2.0**-16),
        "floor": np.maximum(m.floor, -above(_potential(m))),
        "forget": significant(
            c.forget * np.minimum(64 * c.quantum / m.size, 1), CONSTANT_BITS, 2.0**-16
        ),
        "smoothing": above(m.smoothing / math.sqrt(2)),  # so the filters' products are shifts
    }


def _lif_sizes(c: Any, m: Any) -> dict[str, Any]:
    # A neuron seldom fires at twice the current that it takes to fire at all.
    rate = np.minimum(_potential(m) * (m.leak + m.drain), 1.0)
    sizes = {"dual": 2 * rate, "rate": rate, "estimate": m.quantum * rate}
    sizes["heard"] = c.size * c.to_rate
    for layer in ("constraint_", ""):
        sizes |= {f"{layer}potential": _potential(m), f"{layer}wait": m.pause, f"{layer}spike": 1.0}
    return sizes


def _lif_widest(c: Any, m: Any) -> list[Span]:
    def neuron(potential: Span, current: Span, threshold: Span) -> Any:
        return potential + m.leak * potential + m.drain * threshold + current + m.floor + _ONE

    def smoothed(old: Span, new: Span) -> Any:
        return old + m.smoothing * (new + old)

    unexplained = c.to_rate * c.target + c.inbox
    dual = c.dual + c.forget * c.dual + c.gain * unexplained
    return [
        unexplained,
        neuron(c.constraint_potential, dual, _HALF),
        smoothed(c.explained, c.quantum * smoothed(c.heard, c.inbox)) + c.target,
        neuron(m.potential, m.recurrence * m.rate + m.gain * m.inbox, m.threshold),
        smoothed(m.estimate, m.quantum * smoothed(m.rate, _ONE)),
    ]


DATAPATHS = {
    "IST": Datapath(lambda c, m: {}, _ist_widest, _coarser_penalty),
    "Bregman": Datapath(_bregman_sizes, _bregman_widest, _coarser_penalty),
    "Expander": Datapath(_expander_sizes, _expander_widest),
    "LIF": Datapath(_lif_sizes, _lif_widest, _lif_coarser),
}

"""Each protocol of integer hardware again, in Python integers. It shares no code with the kernels.

A step gives one layer's new states, before they are rounded. `s` has the states as they are kept
and `c` the constants. `heard` is each node's inbox or, for Expander, what arrived on each edge.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .whole import HALF, ONE, ZERO, Fixed

States = dict[str, Fixed]


def _ist_constraint(s: Any, heard: Fixed, c: Any, t: int) -> States:
    return {"residual": heard - c.target}


def _ist_message(s: Any, heard: Fixed, c: Any, t: int) -> States:
    potential = s.estimate - c.step * heard
    size = (abs(potential) - c.step * c.penalty * c.weight).at_least(ZERO)
    return {"potential": potential, "estimate": size.where(potential > ZERO, -size)}


def _bregman_constraint(s: Any, heard: Fixed, c: Any, t: int) -> States:
    residual, is_due = heard - c.target, t > 1 and (t - 1) % c.inner.levels[0] == 0
    added = s.added - c.gain * residual if is_due else s.added
    sent = c.row_gain * (residual - added)
    return {"residual": residual, "added": added, "constraint_sent": sent}


def _expander_constraint(s: Any, heard: Fixed, c: Any, t: int) -> States:
    edges = c.edges
    residual = (edges.weight * heard).summed(edges.receiver, edges.receivers) - c.target
    gap = -residual[edges.receiver].rounded(*c.format_of("gap"), divisor=edges.weight)
    return {"residual": residual, "gap": gap}


def _expander_message(s: Any, heard: Fixed, c: Any, t: int) -> States:
    nodes, count = c.edges.sender, len(s.estimate.levels)
    change = np.zeros(count, object)
    for node in np.unique(nodes[abs(heard) > c.tolerance]):
        gaps = heard[slice(*np.searchsorted(nodes, [node, node + 1]))]
        agreeing = len(gaps.levels) - (abs(gaps[:, None] - gaps) > c.tolerance).sum(axis=1)
        best = np.argmax(agreeing * (abs(gaps) > c.tolerance))
        if Fixed.of(agreeing[best]) > c.majority * Fixed.of(len(agreeing)):
            change[node] = gaps.levels[best]
    estimate = s.estimate + Fixed(change, heard.exponent)
    return {"estimate": estimate, "guess": estimate[nodes]}


def _neurons(
    s: Any, c: Any, layer: str, currents: States, threshold: Fixed
) -> tuple[States, States]:
    """The new states of a layer's neurons, and the spikes of each kind."""
    new, spikes = {}, {}
    for kind, current in currents.items():
        names = f"{layer}potential{kind}", f"{layer}wait{kind}"
        potential, wait = (getattr(s, name) for name in names)
        potential = ((ONE - c.leak) * potential + current - c.drain * threshold).at_least(c.floor)
        fires = (potential > threshold) & ~(wait > ZERO)
        spikes[kind] = ONE.where(fires, ZERO)
        new[names[0]] = potential - spikes[kind]
        new[names[1]] = c.pause.where(fires, (wait - ONE).at_least(ZERO))
    return new, spikes


def _low_pass(c: Any, old: Fixed, new: Fixed) -> Fixed:
    share: Fixed = c.smoothing
    return (ONE - share) * old + share * new


def _both_signs(s: Any, value: Fixed) -> States:
    """For a pair. Under Dale's law each neuron runs alone, and its synapses give it its sign."""
    return {"_on": value, "_off": -value} if hasattr(s, "potential_on") else {"": value}


def _net(values: States) -> Fixed:
    return values[""] if "" in values else values["_on"] - values["_off"]


def _lif_constraint(s: Any, heard: Fixed, c: Any, t: int) -> States:
    dual = (ONE - c.forget) * s.dual + c.gain * (c.to_rate * c.target - heard)
    new, spikes = _neurons(s, c, "constraint_", _both_signs(s, dual), HALF)
    smooth = _low_pass(c, s.heard, heard)
    explained = _low_pass(c, s.explained, c.quantum * smooth)
    seen = {"heard": smooth, "explained": explained, "residual": explained - c.target}
    return {"dual": dual, **new, "constraint_spike": _net(spikes), **seen}


def _lif_message(s: Any, heard: Fixed, c: Any, t: int) -> States:
    currents = _both_signs(s, c.message_gain * heard)
    rates = {kind: getattr(s, f"rate{kind}") for kind in currents}
    currents = {kind: currents[kind] + c.recurrence * rate for kind, rate in rates.items()}
    new, spikes = _neurons(s, c, "", currents, c.threshold)
    rates = {kind: _low_pass(c, rate, spikes[kind]) for kind, rate in rates.items()}
    new |= {"spike": _net(spikes)} | {f"rate{kind}": rate for kind, rate in rates.items()}
    return new | {"estimate": _low_pass(c, s.estimate, c.quantum * _net(rates))}


STEPS = {
    "IST": (_ist_constraint, _ist_message),
    "Bregman": (_bregman_constraint, _ist_message),
    "Expander": (_expander_constraint, _expander_message),
    "LIF": (_lif_constraint, _lif_message),
}

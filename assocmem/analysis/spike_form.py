"""The matrix form of LIF. See `matrix_form` for what a form is."""

from __future__ import annotations

from typing import Any

import numpy as np

_POLARITY = {"on_e": 1, "on_i": 1, "off_e": -1, "off_i": -1}


def _neurons(s: Any, c: Any, prefix: str, kind: str, current: Any, threshold: Any) -> Any:
    """One step of the neurons of one kind in a layer. Returns their spikes."""
    potential, wait = f"{prefix}potential_{kind}", f"{prefix}wait_{kind}"
    charged = (1 - c.leak) * getattr(s, potential) + current - c.drain * threshold
    charged = np.maximum(charged, c.floor)
    ready = getattr(s, wait) == 0
    fires = ready & (charged > threshold)
    setattr(s, potential, charged - fires)
    setattr(s, wait, np.where(fires, c.pause, getattr(s, wait) - ~ready))
    return 1.0 * fires


def _low_pass(c: Any, old: Any, new: Any) -> Any:
    return (1 - c.smoothing) * old + c.smoothing * new


def lif(B: Any, r: Any, s: Any, c: Any, t: int) -> None:
    if hasattr(s, "spike_on_e"):
        return _under_dales_law(B, r, s, c)
    s.dual = (1 - c.forget) * s.dual + c.gain * (c.to_rate * r - B @ s.spike)
    on = _neurons(s, c, "constraint_", "on", s.dual, 0.5)
    s.constraint_spike = on - _neurons(s, c, "constraint_", "off", -s.dual, 0.5)
    s.heard = B @ (s.rate_on - s.rate_off)
    s.explained = _low_pass(c, s.explained, c.quantum * s.heard)
    s.residual = s.explained - r
    current = c.message_gain * (B.T @ (c.strength * s.constraint_spike))
    on = _neurons(s, c, "", "on", c.recurrence * s.rate_on + current, c.threshold)
    off = _neurons(s, c, "", "off", c.recurrence * s.rate_off - current, c.threshold)
    s.spike = on - off
    s.rate_on, s.rate_off = _low_pass(c, s.rate_on, on), _low_pass(c, s.rate_off, off)
    s.estimate = _low_pass(c, s.estimate, c.quantum * (s.rate_on - s.rate_off))


def _under_dales_law(B: Any, r: Any, s: Any, c: Any) -> None:
    """Without faults twins fire alike, so a neuron must hear what B makes of the net spikes."""

    def get(name: str, kind: str) -> Any:
        return getattr(s, f"{name}_{kind}")

    def net(name: str) -> Any:
        return sum(polarity * get(name, kind) for kind, polarity in _POLARITY.items()) / 2

    for kind, polarity in _POLARITY.items():
        unexplained = polarity * (c.to_rate * r - B @ s.spike)
        setattr(s, f"dual_{kind}", (1 - c.forget) * get("dual", kind) + c.gain * unexplained)
        fired = _neurons(s, c, "constraint_", kind, get("dual", kind), 0.5)
        setattr(s, f"constraint_spike_{kind}", fired)
        setattr(s, f"heard_{kind}", polarity * (B @ net("rate")))
        explained = _low_pass(c, get("explained", kind), c.quantum * get("heard", kind))
        setattr(s, f"explained_{kind}", explained)
        setattr(s, f"residual_{kind}", explained - polarity * r)
    s.constraint_spike, s.residual = net("constraint_spike"), net("residual") / 2
    for kind, polarity in _POLARITY.items():
        heard = polarity * (B.T @ (c.strength * s.constraint_spike))
        current = c.recurrence * get("rate", kind) + c.message_gain * heard
        setattr(s, f"spike_{kind}", _neurons(s, c, "", kind, current, c.threshold))
        setattr(s, f"rate_{kind}", _low_pass(c, get("rate", kind), get("spike", kind)))
        smooth = _low_pass(c, get("estimate", kind), c.quantum * get("rate", kind))
        setattr(s, f"estimate_{kind}", smooth)
    s.spike, s.estimate = net("spike"), net("estimate")

"""The matrix form of LIF. See `matrix_form` for what a form is."""

from __future__ import annotations

from typing import Any

import numpy as np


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
    s.dual = (1 - c.forget) * s.dual + c.gain * (r - c.quantum * (B @ s.spike))
    on = _neurons(s, c, "constraint_", "on", s.dual, 0.5)
    s.constraint_spike = on - _neurons(s, c, "constraint_", "off", -s.dual, 0.5)
    s.heard = B @ (s.rate_on - s.rate_off)
    s.explained = B @ s.estimate
    s.residual = B @ s.estimate - r
    current = c.message_gain * (B.T @ (c.strength * s.constraint_spike))
    on = _neurons(s, c, "", "on", c.recurrence * s.rate_on + current, c.threshold)
    off = _neurons(s, c, "", "off", c.recurrence * s.rate_off - current, c.threshold)
    s.spike = on - off
    s.rate_on, s.rate_off = _low_pass(c, s.rate_on, on), _low_pass(c, s.rate_off, off)
    s.estimate = _low_pass(c, s.estimate, c.quantum * (s.rate_on - s.rate_off))

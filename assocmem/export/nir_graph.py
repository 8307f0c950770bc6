"""The LIF network in the Neuromorphic Intermediate Representation.

NIR's own LIF node resets to a value. Ours resets by subtraction, so a layer is a leaky integrator,
a threshold and an edge back. Euler steps of `dt`, with a spike as a 1, give our run.
"""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import require_room
from ..io.files import replacing
from ..protocols.neurons import synapses
from ..trace import Trace
from .network import kinds_of, require, weights_of


def write(trace: Trace, path: Path) -> None:
    require(trace, "a NIR graph", ["LIF"], ["message_bits"])
    if trace.constants["pause"] or not trace.constants["leak"]:
        raise InputError(
            "NIR has no refractory time and no lower bound on a potential; export a run of LIF "
            "with leak=True and refractory=0"
        )
    (m, n), count = trace.graph.shape, len(kinds_of(trace))
    size = 8 * count * (2 * count * m * n + m * m + n * n)
    require_room("NIR's dense weights", 2 * size, "export a Brian 2 script")
    try:
        import nir
    except ImportError:
        raise InputError('a NIR graph needs the nir package: pip install ".[nir]"') from None
    with replacing(path) as partial:
        nir.write(partial, _graph(nir, trace))


def _graph(nir: Any, trace: Trace) -> Any:
    c, kinds, (m, n) = trace.constants, kinds_of(trace), trace.graph.shape
    dt, count = float(c["dt"]), len(kinds)
    polarity = np.array([kind.polarity for kind in kinds], float)
    nodes: dict[str, Any] = {}
    edges: list[tuple[str, str]] = []

    def chain(*names: str) -> None:
        edges.extend(pairwise(names))

    def each(value: Any, size: int) -> Any:
        return np.tile(np.broadcast_to(value, size), count).astype(float)

    def integrator(size: int, leak: Any, gain: Any = 1.0) -> Any:
        """In a step, v += gain * input - leak * v."""
        if not leak:
            return nir.I(r=each(gain / dt, size))
        return nir.LI(tau=each(dt / leak, size), r=each(gain / leak, size), v_leak=each(0, size))

    for layer, size, threshold in (("constraint", m, 0.5), ("message", n, c["threshold"])):
        parts = {
            f"{layer}_potential": integrator(size, c["leak"]),
            f"{layer}_spikes": nir.Threshold(each(threshold, size)),
            f"{layer}_last_spikes": nir.Delay(each(dt, size)),
            f"{layer}_reset": nir.Scale(each(c["leak"] - 1, size)),  # 1, less a step's leak
        }
        nodes |= parts
        chain(*parts, f"{layer}_potential")
    forward, backward = weights_of(trace)
    rate = n, c["smoothing"], c["smoothing"]
    nodes |= {
        "input": nir.Input(np.array([m])),
        "cue": nir.Linear(np.kron(polarity[:, None], np.eye(m)) * c["to_rate"]),
        "dual": integrator(m, c["forget"], c["gain"]),
        "backward_weights": nir.Linear(synapses(backward.T * c["strength"], kinds).toarray()),
        "backward_gain": nir.Scale(each(c["message_gain"], n)),
        "forward_weights": nir.Linear(synapses(forward, kinds).toarray()),
        "forward_gain": nir.Scale(each(-1, m)),
        "rate": integrator(*rate),
        "last_rate": nir.Delay(each(dt, n)),
        "recurrence": nir.Scale(each(c["recurrence"], n)),
        "smooth_rate": integrator(*rate),
        "readout": nir.Linear(np.kron(polarity, np.eye(n)) * (c["quantum"] * 2 / count)),
        "output": nir.Output(np.array([n])),
    }
    chain("input", "cue", "dual", "constraint_potential")
    chain("constraint_spikes", "backward_weights", "backward_gain", "message_potential")
    chain("message_last_spikes", "forward_weights", "forward_gain", "dual")
    chain("message_spikes", "rate", "smooth_rate", "readout", "output")
    chain("rate", "last_rate", "recurrence", "message_potential")
    metadata = {"dt": dt, "steps": int(trace.last_round), "input": np.array(trace.target)}
    return nir.NIRGraph(nodes, edges, metadata)

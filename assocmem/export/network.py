"""What the formats need to know of a run."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from ..errors import InputError
from ..protocols.neurons import DALE, PAIR, Kind
from ..trace import Trace

# Hardware settings whose whole effect is in a trace's weights and constants.
_BUILT_IN = {"weight_bits", "mismatch", "asymmetry", "prune", "full_scale", "lost", "seed"}


def single_trace(run: Any) -> Trace:
    if not (isinstance(run, Trace) or hasattr(run, "trace")) or isinstance(run, np.ndarray):
        raise InputError(f"export needs a run or its trace, got {type(run).__name__}")
    trace = run if isinstance(run, Trace) else run.trace
    if not isinstance(trace, Trace):
        raise InputError(
            "export needs a recorded run; to record next to nothing, pass "
            "record=Record(stride=rounds)"
        )
    if trace.is_batch and len(trace.cue) > 1:
        raise InputError("export takes the run of one cue; pick it with run.trace.of_cue(i)")
    return trace.of_cue(0)


def require(trace: Trace, what: str, protocols: Collection[str], faults: Collection[str]) -> None:
    """Refuse a run that the format would not reproduce. It can express these further `faults`."""
    if trace.protocol not in protocols or not trace.built_in:
        own = "" if trace.built_in else "your own "
        raise InputError(
            f"{what} can be made for {' and '.join(protocols)}, got a run of {own}{trace.protocol}"
        )
    if others := [name for name in trace.hardware or () if name not in {*_BUILT_IN, *faults}]:
        raise InputError(
            f"{what} of this network cannot have the hardware's {', '.join(others)}; "
            "export a run without that"
        )
    if trace.died is not None or trace.presented is not None:
        raise InputError(f"{what} has one cue and no lesions; export a run without present or kill")


def weights_of(trace: Trace) -> tuple[Any, Any]:
    """Sparse (m, n) weights as the run had them: from the message nodes, and back to them."""
    import scipy.sparse

    heard = ~np.isnan(trace.cue) if trace.kind == "dictionary" else np.ones(trace.graph.m)
    rows = scipy.sparse.diags_array(1.0 * heard)
    forward, backward = (rows @ graph.to_scipy() for graph in trace.built or (trace.graph,) * 2)
    return forward, backward


def kinds_of(trace: Trace) -> tuple[Kind, ...]:
    """The neurons of each node, in a run of LIF."""
    return PAIR if "potential_on" in trace.states else DALE

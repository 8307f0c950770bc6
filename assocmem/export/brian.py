"""A Brian 2 script that needs no other file: a template, with the run's numbers filled in."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from ..io.files import replacing
from ..protocols.neurons import DALE
from ..trace import Trace
from .network import kinds_of, require, weights_of

# For each protocol, the constants in the tables of constraint nodes and of message nodes.
_OWN = {
    "LIF": (("target", "gain", "strength"), ("message_gain", "threshold")),
    "IST": (("target",), ("weight",)),
}


def write(trace: Trace, path: Path) -> None:
    faults: list[str] = []
    if trace.protocol == "LIF":
        # Only under Dale's law does each neuron lose spikes by itself, as Brian's do.
        faults = ["delay", "message_bits", *["drop"] * (kinds_of(trace) is DALE)]
    require(trace, "a Brian 2 script", _OWN, faults)
    constants, hardware = trace.constants, trace.hardware or {}
    fields: dict[str, Any] = {
        name: repr(float(value)).replace("inf", "np.inf")
        for name, value in constants.items()
        if value.ndim == 0
    }
    fields |= {"m": trace.graph.m, "n": trace.graph.n, "rounds": int(trace.last_round)}
    fields |= {"delay": hardware.get("delay", 0), "drop": hardware.get("drop", 0)}
    if trace.protocol == "LIF":
        fields["pause"] = int(constants["pause"])
        fields["kinds"] = "\n".join(f"    {tuple(kind)!r}," for kind in kinds_of(trace))
    for layer, names in zip(("constraints", "messages"), _OWN[trace.protocol], strict=True):
        fields[layer] = _table([constants[name] for name in names])
    forward, backward = weights_of(trace)
    edges = (abs(forward) + abs(backward)).nonzero()
    fields["edges"] = _table([*edges, forward[edges], backward[edges]])
    parts = (files(__package__) / f"brian_{name}.txt" for name in (trace.protocol.lower(), "end"))
    script = Template("".join(part.read_text("utf-8") for part in parts)).substitute(fields)
    with replacing(path) as partial:
        partial.write_text(script, "utf-8")


def _table(columns: list[Any]) -> str:
    """`repr` keeps every bit of a float."""
    rows = zip(*(np.asarray(column).tolist() for column in columns), strict=True)
    return "\n".join(" ".join(map(repr, row)) for row in rows)

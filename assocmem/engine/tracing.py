"""The trace of what an engine has recorded."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..inputs import Floats
from ..protocols.base import Setup
from ..trace import Source, Trace
from .assembly import LAYERS, is_built_in, named_rows, written_on_edges
from .delivery.mixed import MixedDelivery
from .simulator import Engine


def trace_of(engine: Engine, source: Source, **events: Any) -> Trace | None:
    """`source` ties the run to the user's cues, and `events` are further fields of the trace."""
    recorder, protocol, chip = engine.recorder, engine.protocol, engine.chip
    if not recorder:
        return None
    recorded, states = recorder.read(engine.watch["rounds"])
    fields: dict[str, Any] = {
        "target": engine.problem.target,
        "constants": constants_of(engine.setup, engine.graph.shape, len(engine.watch)),
    }
    if chip:
        built = chip.weights
        if built.forward is not engine.graph:
            fields["built"] = (built.layout,) * 2 if protocol.plasticity else chip.graphs()
        if not all(alive.all() for alive in chip.alive):
            fields["died"] = chip.dead_from_start()
        is_random = chip.hardware.drop or chip.hardware.update < 1
        if is_random and not protocol.neurons:  # whose losses are not those of edges
            fields["key"] = chip.keys
    edge_layers = tuple(tuple(written_on_edges(protocol, side)) for side in range(2))
    return Trace(
        states=states,
        rounds=recorded,
        graph=engine.graph,
        protocol=protocol.name,
        layers=tuple(tuple(engine.units.names(named_rows(protocol, side))) for side in range(2)),
        sends=tuple(name or f"{LAYERS[i]}_sent" for i, name in enumerate(protocol.sends)),
        constraints=recorder.constraints,
        messages=recorder.messages,
        edge_layers=edge_layers,
        edges=recorder.edges if any(edge_layers) else None,
        last_round=engine.watch["rounds"].copy(),
        hardware=engine.hardware.faults() | {"seed": engine.seed} if engine.hardware else None,
        built_in=is_built_in(protocol),
        mixed_precision=isinstance(engine.delivery, MixedDelivery),
        **source._replace(cue=source.cue.copy())._asdict(),
        **fields | events,
    )


def constants_of(setup: Setup, shape: tuple[int, int], cues: int) -> dict[str, Floats]:
    """Under names of their own, each with a cue axis."""
    shapes = {"shared": (), "broadcast": (), "constraint": shape[:1], "message": shape[1:]}
    constants: dict[str, Floats] = {}
    for group, own in shapes.items():
        for name, value in getattr(setup, group).items():
            unique = f"initial_{name}" if group == "broadcast" else name
            unique = f"{group}_{name}" if unique in constants else unique
            constants[unique] = np.broadcast_to(np.array(value, float), (cues, *own))
    return constants

"""The delivery that is made for each kind of operator."""

from __future__ import annotations

from typing import Any

from ...graph import Graph
from ...graph.dense import Dense
from ...graph.low_rank import LowRank
from ...graph.sparse import Sparse
from ...inputs import Floats
from . import dense, implicit, low_rank, mixed, sparse

_BY_OPERATOR = {Dense: dense, Sparse: sparse, LowRank: low_rank}


def delivery_for(graph: Graph, mixed_precision: bool = False) -> Any:
    """A module with `wire(graph, net)`, which makes the delivery, and with two measures.

    `work(graph)` is about how many edge visits a round takes, and `CUES_TOGETHER` how many cues
    gain from sharing a pass over the weights.
    """
    chosen = _BY_OPERATOR.get(type(graph.operator), implicit)
    return mixed if chosen is dense and mixed_precision else chosen


def deliver(graph: Graph, values: Floats) -> Floats:
    """What reaches the constraint nodes if message nodes send these rows, outside any round.

    On a table it reads the weights that the rounds keep in cache, and skips silent nodes.
    """
    if delivery_for(graph) is dense:
        return dense.forward(graph, values)
    return graph.operator.forward(values)

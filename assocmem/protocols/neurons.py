"""The neurons that stand for one signed node, and the synapses that stand for an edge."""

from __future__ import annotations

import re
from typing import Any, NamedTuple


class Kind(NamedTuple):
    name: str
    polarity: int  # +1 if its spikes add to the node's value, and -1 if they take from it
    sign: int  # of all its synapses: +1 is excitatory, -1 inhibitory, and 0 allows both


PAIR = Kind("on", 1, 0), Kind("off", -1, 0)
# Each neuron of the pair becomes twins, which hear the same neurons and split its synapses by sign.
DALE = Kind("on_e", 1, 1), Kind("on_i", 1, -1), Kind("off_e", -1, 1), Kind("off_i", -1, -1)


def without_kind(state: str) -> str:
    """The name of a state, less the kind of neuron that has it."""
    return re.sub("_(on|off)(_[ei])?$", "", state)


def synapses(weights: Any, kinds: tuple[Kind, ...]) -> Any:
    """Sparse (receivers, senders) weights between nodes, as weights between their neurons.

    A layer's neurons are numbered kind by kind.
    """
    import scipy.sparse

    def block(receiver: Kind, sender: Kind) -> Any:
        signed = receiver.polarity * sender.polarity * weights
        return signed.multiply(sender.sign * signed > 0) if sender.sign else signed

    return scipy.sparse.block_array([[block(r, s) for s in kinds] for r in kinds], format="csc")

"""What a run cost."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..inputs import Floats, Ints, frozen
from ..jit import routine
from .state import LOST, MESSAGES, OPERATIONS, SATURATED


@dataclass(frozen=True)
class Costs:
    """Counts, one for each cue, that include the delivery of the cue. A zero is never sent.

    rounds          rounds run
    messages        values sent by nodes; a value counts once, however many edges carry it
    operations      synaptic operations: a multiply-add for each edge that a message enters
    bits            the width of each message, summed: 64, `message_bits`, or 2 for a spike
    pool_messages   reports to the pool node and broadcasts from it, one of each a node
    saturated       messages and states that were clipped to the hardware's full scale
    lost            operations that did not happen because the edge lost the message
    """

    rounds: Any
    messages: Any
    operations: Any
    bits: Any
    pool_messages: Any
    saturated: Any
    lost: Any

    @classmethod
    def of(cls, counts: Ints, single: bool) -> Costs:
        """From (fields, cues) counts."""
        return cls(*(counts[:, 0].tolist() if single else frozen(counts)))


COST_KINDS = len(fields(Costs))


@routine
def count_sent(sent: Floats, degrees: Ints) -> tuple[int, int]:
    """The messages and the operations."""
    messages = operations = 0
    for node in range(len(sent)):
        speaks = sent[node] != 0
        messages += speaks
        operations += degrees[node] & -np.int64(speaks)
    return messages, operations


def add_up(
    tally: Floats, watch: Any, drive: Floats, degrees: Ints, prices: tuple[int, ...], counts: Ints
) -> None:
    """Fill (COST_KINDS, cues) `counts`. Message nodes sent `drive` in round 0."""
    graded_bits, message_node_bits, pooled_nodes = prices
    for cue in range(len(tally)):
        graded, operations = count_sent(drive[cue], degrees)
        from_messages = saturated = lost = 0
        for part in tally[cue]:
            graded += int(part[MESSAGES])
            from_messages += int(part[MESSAGES + 1])
            operations += int(part[OPERATIONS])
            saturated += int(part[SATURATED])
            lost += int(part[LOST])
        rounds = watch[cue].rounds
        bits = graded_bits * graded + message_node_bits * from_messages
        pooled = 2 * pooled_nodes * rounds
        costs = rounds, graded + from_messages, operations, bits, pooled, saturated, lost
        for kind in range(COST_KINDS):
            counts[kind, cue] = costs[kind]

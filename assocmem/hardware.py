"""A description of imperfect hardware."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .errors import InputError
from .inputs import number, one_of, whole

Nodes = float | Sequence[int]  # a share of a layer, or a list of its nodes
_WIDTHS = ("weight_bits", "message_bits", "state_bits")
_ANALOGUE = ("node_noise", "edge_noise", "asymmetry", "mismatch")


@dataclass(frozen=True)
class Hardware:
    """Faults that act on any protocol. The defaults are ideal.

    Parameters
    ----------
    weight_bits : int, optional
        Signed bits for a weight. The largest weight takes the largest level.
    message_bits : int, optional
        Signed fixed-point bits for what a node sends.
    state_bits : int, optional
        The same for what a node keeps. It sends no more digits than it keeps.
    full_scale : float, optional
        The size at which messages and states saturate. By default it is the power of two above
        twice the cue's largest value in that layer, unless the protocol has scales of its own.
    node_noise : float
        Standard deviation of noise on what a node sends, the same on all its edges.
    edge_noise : float
        Standard deviation of independent noise on each edge, before its weight.
    drop : float
        The chance that one edge loses one message.
    lost : {"last", "zero"}
        What the receiver then uses. A lost spike is always zero.
    delay : int
        Extra rounds that every message takes.
    update : float
        The chance that a node acts in a round.
    dead : float
        The share of nodes in each layer that never send.
    asymmetry : float
        Standard deviation of the relative error in each backward weight.
    dead_constraints, dead_messages : float or list of int
        The dead nodes of one layer: a share, or their indices.
    mismatch : float
        Standard deviation of a fixed relative error in each weight, the same both ways.
    prune : float
        The share of each constraint node's edges, the weakest, that are removed. The others are
        refitted.
    integer : bool
        Bit-true fixed point, inside the kernels too, for IST, Bregman, Expander and LIF. Every
        scale is a power of two. Weights, messages and states default to 16, 16 and 20 bits.

    Examples
    --------
    >>> import assocmem as am
    >>> am.Hardware(drop=0.3, dead_messages=[3, 4])
    Hardware(drop=0.3, dead_messages=(3, 4))
    """

    weight_bits: int | None = None
    message_bits: int | None = None
    state_bits: int | None = None
    full_scale: float | None = None
    node_noise: float = 0.0
    edge_noise: float = 0.0
    drop: float = 0.0
    lost: Literal["last", "zero"] = "last"
    delay: int = 0
    update: float = 1.0
    dead: float = 0.0
    asymmetry: float = 0.0
    dead_constraints: Nodes = 0.0
    dead_messages: Nodes = 0.0
    mismatch: float = 0.0
    prune: float = 0.0
    integer: bool = False

    def __post_init__(self) -> None:
        for name in _WIDTHS:
            if getattr(self, name) is not None:
                whole(name, getattr(self, name), 2, 53)
        if self.full_scale is not None:
            number("full_scale", self.full_scale, positive=True)
        for name in _ANALOGUE:
            number(name, getattr(self, name))
        for name in ("drop", "dead", "prune"):
            number(name, getattr(self, name), high=1)
        for name in ("dead_constraints", "dead_messages"):
            object.__setattr__(self, name, share_or_nodes(name, getattr(self, name)))
        number("update", self.update, positive=True, high=1)
        whole("delay", self.delay)
        one_of("lost", self.lost, ("last", "zero"))
        if not isinstance(self.integer, bool | np.bool_):
            raise InputError(f"integer must be True or False, got {self.integer!r}")
        object.__setattr__(self, "integer", bool(self.integer))
        if self.integer:
            self._choose_widths()

    def _choose_widths(self) -> None:
        if analogue := [name for name in _ANALOGUE if getattr(self, name)]:
            raise InputError(
                f"integer hardware is digital, so it has no {' or '.join(analogue)}; "
                "leave that out, or use the bits without integer=True"
            )
        if self.full_scale and math.frexp(self.full_scale)[0] != 0.5:
            raise InputError(
                f"with integer=True, full_scale must be a power of two, got {self.full_scale}"
            )
        state = self.state_bits or max(20, self.message_bits or 0)
        widths = self.weight_bits or 16, self.message_bits or min(16, state), state
        for name, bits in zip(_WIDTHS, widths, strict=True):
            object.__setattr__(self, name, int(bits))

    @property
    def inbox_bits(self) -> int | None:
        """On integer hardware, how many leading bits of an accumulator reach the kernel."""
        return max(24, self.state_bits or 0) if self.integer else None

    @property
    def is_ideal(self) -> bool:
        """Whether no setting alters a run."""
        return self.faults().keys() <= {"lost", "full_scale"}

    @cached_property
    def lag(self) -> float:
        """How many rounds old a message is, in effect, when it is used."""
        unreliable = self.drop > 0 or self.update < 1
        held = self.drop / max(1 - self.drop, 0.01)
        return self.delay + max(0.5 * unreliable, held * self.update)

    def faults(self) -> dict[str, Any]:
        """The settings that differ from ideal hardware."""
        settings = {field: getattr(self, field.name) for field in fields(self)}
        return {field.name: value for field, value in settings.items() if value != field.default}

    def __repr__(self) -> str:
        return f"Hardware({', '.join(f'{k}={v!r}' for k, v in self.faults().items())})"


def share_or_nodes(name: str, value: Any) -> Nodes:
    """`value` as a float, or as a sorted tuple of indices that is not empty."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        nodes = sorted(whole(f"a node in {name}", node) for node in value)
        if len(set(nodes)) < len(nodes):
            raise InputError(f"{name} lists a node twice; for a mask, pass np.flatnonzero(mask)")
        return tuple(nodes) or 0.0
    if isinstance(value, numbers.Integral) and value != 0:
        raise InputError(
            f"{name} must be a share such as 0.2, or a list of nodes such as [{value}], got {value}"
        )
    return number(name, value, high=1)


IDEAL = Hardware()

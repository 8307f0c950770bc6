"""The formats of integer hardware, and the proof that floats compute with them exactly."""

from __future__ import annotations

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..errors import InputError
from ..fixed_point import EXACT_BITS, Span, above, levels_of, scale_name, significant
from ..graph import Graph
from ..hardware import Hardware
from ..inputs import Floats
from ..protocols.base import Protocol, Setup
from ..protocols.datapaths import CONSTANT_BITS, DATAPATHS, UNROUNDED
from ..protocols.neurons import without_kind
from .assembly import LAYERS
from .formats import Formats, largest_weight, rounded
from .weights import Weights


class IntegerFormats(Formats):
    """Every scale joins the shared constants, so a trace has all that a run computed with."""

    def __init__(self, hardware: Hardware, protocol: Protocol, weights: Weights, cues: int) -> None:
        is_ours = type(protocol).__module__.startswith("assocmem.")
        if not (is_ours and protocol.name in DATAPATHS):
            raise InputError(
                f"integer hardware runs {', '.join(DATAPATHS)}, got "
                f"{'' if is_ours else 'your own '}{protocol.name}; name one of those as the "
                "protocol, or use the bits without integer=True"
            )
        super().__init__(hardware, protocol, weights, cues)
        self.datapath, self.largest = (
            DATAPATHS[protocol.name],
            weights.forward.derived(largest_weight),
        )
        self.message_bits, self.state_bits = hardware.message_bits or 0, hardware.state_bits or 0
        self.stems = [tuple(map(without_kind, names)) for names in self.names]
        self.first: dict[str, Floats] = {}  # each number's scale for the first cue
        self.scales: dict[str, Floats] = {}

    def round_target(self, arrived: Floats, share: float) -> tuple[Floats, Any]:
        self.share, scale = significant(share, CONSTANT_BITS), self.by_layer[:, 0]
        if not self.hardware.full_scale:  # even if r is small, one message of full size must fit
            one = self.by_layer[:, 1] * self.largest / 2
            np.maximum(scale, above(np.maximum(2 * np.abs(arrived).max(axis=1), one)), out=scale)
        self._allow("target", scale / 2)
        return rounded(self.share * arrived, scale, self.state_bits)

    def fit(self, setup: Setup) -> Setup:
        shared = {name: _held(name, np.reshape(v, (-1, 1))) for name, v in setup.shared.items()}
        own = [{k: _held(k, v) for k, v in getattr(setup, layer).items()} for layer in LAYERS]
        c, m = (
            SimpleNamespace(
                **shared, **own[side], size=self.by_layer[:, [side]] / 2, edge=self.largest
            )
            for side in range(2)
        )
        shared |= self.datapath.coarser(c, m)
        vars(c).update(shared)
        vars(m).update(shared)
        sizes = self.datapath.sizes(c, m)
        for layer, (_, *names) in zip((c, m), self.stems, strict=True):
            for name in names:
                self._allow(name, sizes.get(name, layer.size))
        self._require_exact([shared | constants for constants in own])
        for rows, stems in zip(self.by_row, self.stems, strict=True):
            rows[:] = np.transpose([self.scales[name] for name in stems])
        of_weights = self.weights.step * levels_of(self.hardware.weight_bits)
        scales = self.scales | {"cue": self.cue_scale, "edge_weight": of_weights}
        constants = {name: value[:, 0] for name, value in shared.items()} | {"cue_gain": self.share}
        constants |= {scale_name(name): scale for name, scale in scales.items()}
        return replace(setup, shared=constants, constraint=own[0], message=own[1])

    def _allow(self, name: str, size: Any) -> None:
        """A later cue only raises a scale, since the nodes keep their states."""
        largest = np.max(size, axis=1) if np.ndim(size) == 2 else size
        before = self.scales.get(name, np.zeros(len(self.by_layer)))
        self.scales[name] = np.maximum(before, above(largest))
        self.first.setdefault(name, self.scales[name])

    def _span(self, name: str, bits: int | None) -> Span:
        return Span(self.scales[name][:, None], self.first[name][:, None] / levels_of(bits))

    def _accumulator(self, side: int, constants: dict[str, Floats]) -> Span:
        """`constants` are those of the other layer, which sends."""
        protocol, weights = self.protocol, self.weights
        name = (
            *(protocol.to_messages if side else protocol.to_constraints),
            self.stems[1 - side][1],
        )
        sent = self._span(name[0], self.message_bits)
        if protocol.spikes:
            sent = Span.of(constants.get("strength", 1.0)).overall()
        return Span(weights.forward.derived(_largest_sums)[side], weights.step) * sent

    def _require_exact(self, constants: list[dict[str, Floats]]) -> None:
        layers, edge = [], Span(self.largest, self.weights.step)
        for side, (inbox, *states) in enumerate(self.stems):
            total = self._accumulator(side, constants[1 - side])
            self._allow(inbox, total.largest)
            kept = self._span(inbox, self.hardware.inbox_bits)
            spans = {name: Span.of(value) for name, value in constants[side].items()}
            spans |= {name: self._span(name, self.state_bits) for name in states}
            spans["inbox"] = Span(kept.largest, np.maximum(kept.unit, total.unit))
            layers.append(SimpleNamespace(**spans, accumulator=total, edge=edge))
        of_cue = Span(self.weights.forward.derived(_largest_sums)[0], self.weights.step)
        of_cue *= Span(levels_of(self.message_bits), 1.0) * Span.of(self.share)
        for what, sums, remedy in (
            (
                "an accumulator",
                [of_cue, *(x.accumulator for x in layers)],
                "weight_bits or message_bits",
            ),
            (f"a sum in {self.protocol.name}", self.datapath.widest(*layers), "state_bits"),
        ):
            if (bits := max(span.bits for span in sums)) > EXACT_BITS + 1:  # with the sign
                raise InputError(
                    f"on {self.hardware}, {what} can take {bits} bits with these weights and "
                    f"constants, and at most {EXACT_BITS + 1} are simulated exactly; lower {remedy}"
                )


def _held(name: str, value: Any) -> Floats:
    values = np.atleast_2d(np.asarray(value, float))
    return values if name in UNROUNDED else np.asarray(significant(values, CONSTANT_BITS))


def _largest_sums(graph: Graph) -> tuple[float, ...]:
    """Of the sizes of one node's weights, in each layer."""
    sizes = abs(graph.operator.to_scipy())
    return tuple(float(sizes.sum(axis=axis).max()) for axis in (1, 0))

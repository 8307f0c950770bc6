"""Test vectors of a run on integer hardware: whole numbers as CSV and as hex, with a note."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..fixed_point import Span, levels_of, scale_name
from ..hardware import Hardware
from ..io.files import replacing
from ..protocols.datapaths import DATAPATHS
from ..protocols.neurons import DALE, without_kind
from ..trace import Trace, scaled
from .network import kinds_of, require, weights_of

NOTE = "formats.md"


class _Format(NamedTuple):
    bits: int
    unit: float

    def __str__(self) -> str:
        return f"{self.bits} | {np.frexp(self.unit)[1] - 1}"


def write(trace: Trace, folder: Path) -> None:
    if not (trace.hardware and trace.hardware.get("integer")):
        raise InputError(
            f"{folder} names a folder, which gets test vectors, and those need a run with "
            "Hardware(integer=True); for a network, end the name in .py or .nir"
        )
    require(trace, "a set of test vectors", DATAPATHS, ("integer", "message_bits", "state_bits"))
    if not (trace.has_all_nodes and np.all(np.diff(trace.rounds) == 1)):
        raise InputError("test vectors need every round of every node; run with record=True")
    _make_room(folder)
    hardware = Hardware(**{k: v for k, v in trace.hardware.items() if k != "seed"})
    (folder / NOTE).touch()
    listed = []
    for name, values, form in _arrays(trace, hardware):
        _write_array(folder, name, np.atleast_2d(values / form.unit), form.bits)
        listed.append(f"| {name} | {' x '.join(map(str, np.shape(values))) or 1} | {form} |")
    with replacing(folder / NOTE) as path:
        path.write_text(_note(trace, hardware, listed), encoding="utf-8")


def _make_room(folder: Path) -> None:
    """Names such as cue.csv are common, so only an earlier export is written over."""
    if not folder.parent.is_dir():
        raise InputError(f"cannot write {folder}: the folder {folder.parent} does not exist")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"cannot write test vectors to {folder}: it is a file; name a folder")
    folder.mkdir(exist_ok=True)
    if any(folder.iterdir()) and not (folder / NOTE).exists():
        raise InputError(f"{folder} has other files in it; name a new or an empty folder")


def _format(trace: Trace, name: str, bits: Any) -> _Format:
    return _Format(bits, float(trace.constants[scale_name(without_kind(name))]) / levels_of(bits))


def _tightest(values: Any) -> _Format:
    span = Span.of(values).overall()
    return _Format(span.bits, span.unit if span.largest else 1.0)


def _arrays(trace: Trace, hardware: Hardware) -> Iterator[tuple[str, Any, _Format]]:
    edges = weights_of(trace)[0].tocsc().sorted_indices().tocoo()
    for layer, nodes in (("constraint", edges.row), ("message", edges.col)):
        yield f"edge_{layer}", nodes, _Format(1 + int(nodes.max()).bit_length(), 1.0)
    yield "edge_weight", edges.data, _format(trace, "edge_weight", hardware.weight_bits)
    if trace.kind != "dictionary":
        form = _format(trace, "cue", hardware.message_bits)
        most = levels_of(form.bits) - 1
        held = np.nan_to_num(scaled(trace.cue, trace.offset, trace.scale))
        yield "cue", np.rint(held / form.unit).clip(-most, most) * form.unit, form
    yield "target", trace.target, _format(trace, "target", hardware.state_bits)
    for name, values in trace.constants.items():
        if name not in ("target", "dt", "cue_gain") and not name.endswith(scale_name("")):
            yield name, values, _tightest(values)
    for name, values in trace.states.items():
        if _is_dale(trace) and name == without_kind(name):
            continue  # an observer's sum over a node's neurons
        bits = hardware.message_bits if name.endswith("_sent") else hardware.state_bits
        is_spike = without_kind(name).endswith("spike")
        yield name, values, _Format(2, 1.0) if is_spike else _format(trace, name, bits)


def _is_dale(trace: Trace) -> bool:
    return trace.protocol == "LIF" and kinds_of(trace) == DALE


def _write_array(folder: Path, name: str, levels: Any, bits: int) -> None:
    mask, word = 2**bits - 1, f"%0{-(-bits // 4)}x\n"
    with (
        replacing(folder / f"{name}.csv") as csv_path,
        replacing(folder / f"{name}.hex") as hex_path,
        csv_path.open("w") as table,
        hex_path.open("w") as words,
    ):
        for values in levels:
            row = list(map(int, values.tolist()))
            table.write(",".join(map(str, row)) + "\n")
            words.write("".join([word % (level & mask) for level in row]))


def _note(trace: Trace, hardware: Hardware, listed: list[str]) -> str:
    text = files(__package__).joinpath("vectors.txt").read_text(encoding="utf-8")
    general, *sections = text.split("\n=== ")
    steps = dict(section.split("\n", 1) for section in sections)
    others = []
    sizes = abs(weights_of(trace)[0])
    for side, layer in enumerate(("constraint", "message")):
        name = (*trace.edge_layers[1 - side], trace.sends[1 - side])[0]
        sent = _format(trace, name, hardware.message_bits)
        arrives = Span(sent.unit * (levels_of(sent.bits) - 1), sent.unit)
        if trace.protocol == "LIF":
            arrives = Span.of(trace.constants["strength"] if side else 1.0).overall()
        elif name.endswith("_sent"):
            others.append(f"| pushed | {_format(trace, name, hardware.state_bits)} |")
        else:
            others.append(f"| sent({name}) | {sent} |")
        weight = _format(trace, "edge_weight", hardware.weight_bits)
        total = Span(sizes.sum(axis=1 - side).max(), weight.unit) * arrives
        others.append(f"| accumulator of a {layer} node | {_Format(total.bits, total.unit)} |")
        if trace.edges is None:
            inbox = _format(trace, f"{layer}_inbox", hardware.inbox_bits)
            others.append(f"| {layer}_inbox | {inbox} |")
    return general.format(
        protocol=trace.protocol,
        m=trace.graph.m,
        n=trace.graph.n,
        rounds=trace.rounds[-1],
        files="\n".join(listed),
        others="\n".join(others),
        target=steps[trace.kind].strip(),
        steps=(steps[trace.protocol] + steps["Dale"] * _is_dale(trace)).strip("\n"),
    )

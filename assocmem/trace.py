"""Recorded node states: plain data, with all that is needed to check and draw a run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError
from .graph import Graph
from .graph.storage import unpack_operator
from .inputs import Bools, Floats, Ints, ReadOnly, frozen, whole
from .io import container
from .summary import Summarised

_JSON = ("protocol", "layers", "sends", "kind", "hardware", "built_in")
_ARRAYS = (
    "rounds",
    "cue",
    "target",
    "constraints",
    "messages",
    "last_round",
    "offset",
    "scale",
    "edges",
    "key",
    "presented",
    "mean",
)


class Source(NamedTuple):
    """The cues of a run, and how its estimate stands for a message."""

    cue: Floats
    offset: Floats | None = None  # message nodes hold (cue - offset) / scale
    scale: Floats | None = None
    kind: str = "constraint"  # of memory; or "dictionary"

    def message(self, graph: Graph, estimate: Floats) -> Floats:
        if self.kind == "dictionary":
            messages = graph.operator.forward(estimate.reshape(-1, graph.n))
            return messages.reshape(*estimate.shape[:-1], graph.m)
        return corrected(self.cue, estimate, self.offset, self.scale)


class Ending(NamedTuple):
    """How the run or the recall of one cue ended."""

    status: str  # as in Run or Result
    reason: str = ""
    later_stages: int = 0  # that ran after the one that answered, to no avail


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Summarised):
    """The recorded states of a run, with all that is needed to check it and to draw it.

    `trace[name]` is one state, shaped (rows, nodes), or (rows, cues, nodes) for a batch. In a
    batch `cue`, `target`, `last_round` and the constants have a leading cue axis too.

    Attributes
    ----------
    states : dict
        Each state, by name.
    rounds : (rows,) array
        Row i is the state at the end of round `rounds[i]`. Round 0 is the start.
    graph : Graph
        The network, as it was given.
    cue, target : array
        The first cue, and r as it arrived at the constraint nodes.
    protocol, built_in
        Its name, and whether it is one of the package's.
    constants : dict
        The protocol's, with defaults resolved.
    layers, edge_layers, sends
        For (constraint, message) nodes: the names of their states; of what they write on each
        edge, first what they send; and of the state that they send.
    constraints, messages, edges : array of int
        The recorded nodes, and the recorded edges as places in `graph.to_scipy().data`.
    last_round : int
        Where the run ended. Later rows repeat it.
    kind : {"constraint", "dictionary"}
        Of the memory.
    offset, scale : (n,) array or None
        Message nodes hold `(cue - offset) / scale`.
    hardware : dict or None
        The faults.
    built : (Graph, Graph) or None
        The forward and backward weights, if hardware altered them. `edges` are then the first's.
    died : (array, array) or None
        For (constraint, message) nodes, the round after which each was dead; -1 for never.
    key
        Of the random numbers that decide which messages are lost.
    mixed_precision : bool
        Whether the sums were in float32.
    presented, later
        The rounds after which a new cue came; and for each, its "cue", "target" and
        "constant.<name>".
    endings : tuple
        For each cue, the status and the reason. Empty for a mere stage of a recall.
    mean : array or None
        The estimate that the run gave, if it averaged its last rounds.
    earlier, earlier_places
        The traces of a recall's stages before this one; and in a batch, as (stages, cues), where
        each cue is in them, or -1.
    parts : tuple of Trace
        Each cue's own trace, if their runs were not alike. The batch then has only "estimate".
    """

    states: Mapping[str, Floats]
    rounds: Ints
    graph: Graph
    cue: Floats
    target: Floats
    protocol: str
    constants: Mapping[str, Floats]
    layers: tuple[tuple[str, ...], ...]
    sends: tuple[str, ...]
    constraints: Ints
    messages: Ints
    last_round: Ints
    kind: str = "constraint"
    offset: Floats | None = None
    scale: Floats | None = None
    hardware: Mapping[str, Any] | None = None
    built_in: bool = True
    mixed_precision: bool = False
    edge_layers: tuple[tuple[str, ...], ...] = ((), ())
    edges: Ints | None = None
    parts: tuple[Trace, ...] = ()
    built: tuple[Graph, Graph] | None = None
    died: tuple[Ints, Ints] | None = None
    key: Any = None
    presented: Ints | None = None
    later: Mapping[str, Floats] = field(default_factory=dict)
    endings: tuple[Ending, ...] = ()
    mean: Floats | None = None
    earlier: tuple[Trace, ...] = ()
    earlier_places: Ints | None = None

    def __post_init__(self) -> None:
        for name in ("states", "constants", "later"):
            arrays = {key: frozen(np.asarray(value)) for key, value in getattr(self, name).items()}
            object.__setattr__(self, name, ReadOnly(arrays))
        for name in _ARRAYS:
            if isinstance(value := getattr(self, name), np.ndarray):
                object.__setattr__(self, name, frozen(value))
        if self.died:
            object.__setattr__(self, "died", tuple(map(frozen, self.died)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Trace, tuple(vars(self).values())  # a plain copy would be writable

    @staticmethod
    def stack(singles: Sequence[Trace]) -> Trace:
        """Internal: the batch of these traces of one cue each."""
        first, rounds = singles[0], max((t.rounds for t in singles), key=lambda r: (r[-1], len(r)))

        def states(name: str) -> Floats:
            return np.stack([t[name][t._rows_at(rounds)] for t in singles], axis=1)

        def joined(values: Any) -> Any:
            return np.stack([values(trace) for trace in singles])

        batch = replace(
            first,
            rounds=rounds,
            cue=joined(lambda t: t.cue),
            last_round=joined(lambda t: t.last_round),
            key=None if any(t.key is None for t in singles) else joined(lambda t: t.key),
            mean=None if any(t.mean is None for t in singles) else joined(lambda t: t.mean),
            endings=tuple(t.endings[0] for t in singles) if all(t.endings for t in singles) else (),
            earlier=(),
        )
        kinds = {(t.protocol, id(t.graph), t.mixed_precision, *t.constants) for t in singles}
        on_grid = all(np.array_equal(t.rounds[:-1], rounds[: len(t.rounds) - 1]) for t in singles)
        if len(kinds) == 1 and on_grid:
            return replace(
                batch,
                states={name: states(name) for name in first},
                target=joined(lambda t: t.target),
                constants={k: joined(lambda t, k=k: t.constants[k]) for k in first.constants},
            )
        units = joined(lambda t: t._units() / first._units())
        return replace(
            batch,
            protocol=", ".join(dict.fromkeys(t.protocol for t in singles)),
            states={"estimate": states("estimate") * units},
            layers=((), ("estimate",)),
            edge_layers=((), ()),
            edges=None,
            target=np.zeros((len(singles), 0)),
            constants={},
            constraints=first.constraints[:0],
            parts=tuple(singles),
        )

    def _rows_at(self, rounds: Ints) -> Ints:
        return np.searchsorted(self.rounds, rounds, "right") - 1

    def _units(self) -> Floats:
        return np.ones(len(self.messages)) if self.scale is None else self.scale[self.messages]

    def __getitem__(self, name: str) -> Floats:
        if name not in self.states:
            raise KeyError(f"a trace of {self.protocol} has {list(self.states)}, got {name!r}")
        return self.states[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.states)

    def keys(self) -> list[str]:
        """The names of the states."""
        return list(self.states)

    @property
    def is_batch(self) -> bool:
        """Whether the states have a cue axis."""
        return self.cue.ndim == 2

    @property
    def has_all_nodes(self) -> bool:
        """Whether every node was recorded."""
        return (len(self.constraints), len(self.messages)) == self.graph.shape

    def of_cue(self, index: int) -> Trace:
        """Pick one cue of a batch.

        Parameters
        ----------
        index : int
            Its place in the batch.

        Returns
        -------
        Trace
        """
        whole("index", index, 0, len(self.cue) - 1 if self.is_batch else 0)
        if not self.is_batch:
            return self
        places = () if self.earlier_places is None else self.earlier_places[:, index]
        stages = zip(self.earlier, places, strict=True)
        outcome: dict[str, Any] = {
            "endings": self.endings[index : index + 1],
            "earlier": tuple(stage.of_cue(place) for stage, place in stages if place >= 0),
            "earlier_places": None,
        }
        if self.parts:
            return replace(self.parts[index], **outcome)
        last = self.last_round[index]
        rows = int(np.searchsorted(self.rounds, last)) + 1
        return replace(
            self,
            states={name: values[:rows, index] for name, values in self.states.items()},
            rounds=np.minimum(self.rounds[:rows], last),
            cue=self.cue[index],
            target=self.target[index],
            constants={name: value[index] for name, value in self.constants.items()},
            last_round=last,
            key=None if self.key is None else self.key[index],
            later={name: values[:, index] for name, values in self.later.items()},
            mean=None if self.mean is None else self.mean[index],
            **outcome,
        )

    def cue_at(self, rows: Any = slice(None)) -> Floats:
        """Give the cue that the network was working on.

        Parameters
        ----------
        rows : int, slice or array
            Of this trace. By default, all.

        Returns
        -------
        array
            A cue for each of those rows.
        """
        if self.presented is None:
            return np.broadcast_to(self.cue, np.shape(self.rounds[rows]) + self.cue.shape)
        cues = np.concatenate([self.cue[None], self.later["cue"]])
        return np.asarray(cues[np.searchsorted(self.presented, self.rounds[rows])])

    def lost(self, round: int, side: int) -> Bools:
        """Tell which edges lost a message, in a trace of one cue.

        Parameters
        ----------
        round : int
            When it was sent.
        side : {0, 1}
            Who sent it: the constraint nodes, or the message nodes.

        Returns
        -------
        (edges,) array of bool
            In the order of the forward graph's `to_scipy().data`.
        """
        from .losses import lost_on

        graph = self.built[0] if self.built else self.graph
        if self.is_batch:
            raise InputError("lost needs the trace of one cue; pick it with trace.of_cue(i)")
        if self.key is None or not self.hardware:
            return np.zeros(graph.edge_count, bool)
        messages = graph.edges.messages()
        drop, side = self.hardware.get("drop", 0.0), whole("side", side, 0, 1)
        return lost_on(self.key, side, int(round), drop, messages, graph.edges.constraint)

    def recalled(self, rows: Any = slice(None)) -> Floats:
        """Give the message that the estimate stands for, in the units of the cue.

        Parameters
        ----------
        rows : int, slice or array
            Of this trace. By default, all.

        Returns
        -------
        array
            A message for each of those rows.
        """
        if len(self.messages) < self.graph.n:
            raise InputError("the message needs a trace of all message nodes; record them all")
        if self.parts:
            at = self.rounds[rows]
            return np.stack([part.recalled(part._rows_at(at)) for part in self.parts], axis=-2)
        source = Source(self.cue_at(rows), self.offset, self.scale, self.kind)
        return source.message(self.graph, self["estimate"][rows])

    def save(self, path: str | Path) -> None:
        """Write the trace to a file that `load` opens.

        Parameters
        ----------
        path : str or Path
            An .npz file.
        """
        graphs: dict[int, Graph] = {}
        header, arrays = self._pack_all(graphs)
        header["graphs"] = _nest("graphs", [graph.pack() for graph in graphs.values()], arrays)
        container.write(path, "trace", header, arrays)

    def _pack_all(self, graphs: dict[int, Graph]) -> tuple[dict[str, Any], dict[str, Any]]:
        """With the traces that it holds. They share `graphs`, so that each is saved once."""
        if self.parts:
            arrays: dict[str, Any] = {}
            header = {"parts": _nest("parts", [t._pack_all(graphs) for t in self.parts], arrays)}
        else:
            header, arrays = self._pack()
            graphs.setdefault(id(self.graph), self.graph)
            header |= {"graph": list(graphs).index(id(self.graph))}
        earlier = _nest("earlier", [stage._pack_all(graphs) for stage in self.earlier], arrays)
        if self.earlier_places is not None:
            arrays["earlier_places"] = self.earlier_places
        return header | {"endings": self.endings, "earlier": earlier}, arrays

    def _pack(self) -> tuple[dict[str, Any], dict[str, Any]]:
        arrays = {name: value for name in _ARRAYS if (value := getattr(self, name)) is not None}
        arrays |= {f"state.{name}": values for name, values in self.states.items()}
        arrays |= {f"constant.{name}": value for name, value in self.constants.items()}
        arrays |= {f"later.{name}": values for name, values in self.later.items()}
        arrays |= {f"died.{side}": rounds for side, rounds in enumerate(self.died or ())}
        for way, graph in enumerate(self.built or ()):
            arrays |= {f"built.{way}.{name}": part for name, part in graph.operator.pack().items()}
        names = *_JSON, "mixed_precision", "edge_layers"
        return {name: getattr(self, name) for name in names}, arrays

    @classmethod
    def unpack(cls, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Trace:
        """Internal: the trace in a saved file's header and arrays."""
        if "graphs" not in header:  # format 1
            return cls._unpack(header, arrays, Graph.unpack(header["graph"], arrays))
        graphs = [Graph.unpack(*packed) for packed in _nested("graphs", header, arrays)]
        return cls._unpack_all(header, arrays, graphs)

    @classmethod
    def _unpack_all(
        cls, header: Mapping[str, Any], arrays: Mapping[str, Any], graphs: list[Graph]
    ) -> Trace:
        parts, earlier = (
            tuple(cls._unpack_all(own, its, graphs) for own, its in _nested(group, header, arrays))
            for group in ("parts", "earlier")
        )
        trace = cls.stack(parts) if parts else cls._unpack(header, arrays, graphs[header["graph"]])
        endings = tuple(Ending(str(a), str(b), int(c)) for a, b, c in header.get("endings", ()))
        places = arrays.get("earlier_places")
        return replace(trace, endings=endings, earlier=earlier, earlier_places=places)

    @classmethod
    def _unpack(cls, header: Mapping[str, Any], arrays: Mapping[str, Any], graph: Graph) -> Trace:
        def group(prefix: str) -> dict[str, Any]:
            return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

        settings = {name: header[name] for name in _JSON}
        settings |= {"layers": tuple(map(tuple, header["layers"])), "sends": tuple(header["sends"])}
        if group("built."):
            operators = (unpack_operator(*graph.shape, group(f"built.{way}.")) for way in range(2))
            settings["built"] = tuple(map(Graph, operators))
        if group("died."):
            settings["died"] = arrays["died.0"], arrays["died.1"]
        trace = cls(
            later=group("later."),
            states=group("state."),
            constants=group("constant."),
            graph=graph,
            edge_layers=tuple(map(tuple, header.get("edge_layers", ((), ())))),
            mixed_precision=bool(header.get("mixed_precision")),
            **settings,
            **{name: arrays[name] for name in _ARRAYS if name in arrays},
        )
        trace._validate()
        return trace

    def _validate(self) -> None:
        m, n = self.graph.shape
        cues = self.cue.shape[:-1]
        shapes: list[Any] = [(self.cue, (*cues, m if self.kind == "dictionary" else n))]
        shapes += [(self.target, (*cues, m)), (self.last_round, cues)]
        shapes += [(value, (n,)) for value in (self.offset, self.scale) if value is not None]
        groups = list(zip(self.layers, (self.constraints, self.messages), (m, n), strict=True))
        if self.edges is not None:
            count = (self.built[0] if self.built else self.graph).edge_count
            groups.append((sum(self.edge_layers, ()), self.edges, count))
        shapes += [(rounds, (size,)) for rounds, size in zip(self.died or (), (m, n), strict=False)]
        if self.presented is not None:
            shapes += [(self.later["cue"], (len(self.presented), *self.cue.shape))]
        for names, nodes, count in groups:
            if nodes.dtype.kind != "i" or not np.all((nodes >= 0) & (nodes < count)):
                raise InputError("its node indices are out of range")
            shapes += [(self[name], (len(self.rounds), *cues, len(nodes))) for name in names]
        if any(np.shape(value) != shape for value, shape in shapes):
            raise InputError("the shapes of its arrays do not agree")
        if self.rounds.dtype.kind != "i" or self.rounds[0] or np.any(np.diff(self.rounds) <= 0):
            raise InputError("its rounds do not rise from 0")

    def summary(self) -> dict[str, str]:
        rows = {
            "protocol": self.protocol,
            "graph": repr(self.graph),
            "rounds": f"{self.rounds[-1]:,}, in {len(self.rounds):,} rows",
            "states": ", ".join(self.states),
        }
        if self.is_batch:
            rows["cues"] = f"{len(self.cue):,}"
        if self.hardware:
            rows["hardware"] = ", ".join(f"{k}={v}" for k, v in self.hardware.items())
        return rows


def _nest(group: str, packed: list[Any], arrays: dict[str, Any]) -> Any:
    """Adds the arrays of these (header, arrays) pairs under longer names. Returns the headers."""
    for index, (_, own) in enumerate(packed):
        arrays |= {f"{group}.{index}.{name}": values for name, values in own.items()}
    return [header for header, _ in packed]


def _nested(group: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> list[Any]:
    """The reverse of `_nest`."""
    packed: list[Any] = [(own, {}) for own in header.get(group, ())]
    for name in arrays:
        if name.startswith(f"{group}."):
            _, index, rest = name.split(".", 2)
            packed[int(index)][1][rest] = arrays[name]
    return packed


def scaled(messages: Floats, offset: Floats | None, scale: Floats | None) -> Floats:
    """Messages as the message nodes hold them."""
    centred = messages if offset is None else messages - offset
    return centred if scale is None else centred / scale


def corrected(cue: Floats, estimate: Floats, offset: Floats | None, scale: Floats | None) -> Floats:
    """The cue less the error that the message nodes found. A missing entry starts at the offset."""
    missing = np.isnan(cue)
    filled = (
        np.where(missing, 0.0 if offset is None else offset, cue)
        if np.count_nonzero(missing)
        else cue
    )
    return filled - (estimate if scale is None else estimate * scale)

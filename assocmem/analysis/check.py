"""Checks a trace, round by round and node by node, against the protocol's matrix form."""

from __future__ import annotations

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import number
from ..progress import progress_bar
from ..summary import Summarised
from ..trace import Trace
from .edge_form import EdgeAlgebra
from .matrix_form import FORMS, Form
from .replay import Replay

# Only steps on the way to BP's estimate, and not in every trace of format 2.
_SUMS = "total_pull", "total_firmness"
_FORMAT_1_NAMES = {"volume": "row_gain", "dozing": "skipping", "initial_dozing": "initial_skipping"}


@dataclass(frozen=True)
class Difference:
    """A recorded value that is not what the matrix form gives.

    Attributes
    ----------
    round, cue : int
        When, and for which cue of the batch.
    step : str
        The name of the state.
    node : int or None
        An edge for a state of the edges, and None for the pool.
    recorded, expected : float
        The two values.
    """

    round: int
    step: str
    node: int | None
    cue: int
    recorded: float
    expected: float

    def __str__(self) -> str:
        place = "the pool" if self.node is None else f"node {self.node}"
        return (
            f"round {self.round}, step {self.step!r}, {place} (cue {self.cue}): "
            f"recorded {self.recorded!r}, expected {self.expected!r}"
        )


@dataclass(frozen=True, repr=False)
class Check(Summarised):
    """What `check` found. It is true if the trace agrees with the matrix form.

    Attributes
    ----------
    ok : bool
        Whether every value is within the tolerance.
    max_deviation : float
        Each deviation is relative to the largest value that its state has taken so far.
    rounds : int
        How many were checked.
    first : Difference or None
        The earliest value that is not.
    """

    ok: bool
    max_deviation: float
    rounds: int
    first: Difference | None

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> dict[str, str]:
        rows = {
            "agrees": "yes" if self.ok else "NO",
            "rounds": f"{self.rounds:,}",
            "max deviation": f"{self.max_deviation:.1e}",
        }
        return rows | ({"first difference": str(self.first)} if self.first else {})


@progress_bar("checking")
def check(trace: Trace, tolerance: float | None = None) -> Check:
    """Compare every recorded value with the matrix form, and name the first that differs.

    A run on integer hardware is repeated in Python's integers, with its faults.

    Parameters
    ----------
    trace : Trace
        Of a built-in protocol, on ideal or on integer hardware.
    tolerance : float, optional
        By default 1e-10; 1e-4 for a run whose sums were in float32; and 0 for an integer run.

    Returns
    -------
    Check

    Examples
    --------
    >>> import assocmem as am
    >>> hardware = am.Hardware(integer=True)
    >>> run = am.simulate([[1, 2, 0], [0, 1, -1]], [0, 1, 0], rounds=20, hardware=hardware)
    >>> am.check(run.trace).max_deviation
    0.0
    """
    if not isinstance(trace, Trace):
        raise InputError(f"check needs a Trace, such as run.trace, got {type(trace).__name__}")
    if tolerance is not None:
        number("tolerance", tolerance)
    cues = range(len(trace.cue) if trace.is_batch else 1)
    comparisons = [_compared(trace.of_cue(cue), cue, tolerance) for cue in cues]
    differences = [each.first for each in comparisons if each.first]
    first = min(differences, key=lambda difference: difference.round, default=None)
    worst = max(each.worst for each in comparisons)
    return Check(first is None, worst, int(trace.rounds[-1]), first)


def _compared(trace: Trace, cue: int, tolerance: float | None) -> _Comparison:
    is_integer = bool(trace.hardware and trace.hardware.get("integer"))
    if (trace.hardware or trace.died) and not is_integer:
        raise InputError(
            "a run on faulty hardware has no matrix form, so it cannot be checked, unless that "
            "is Hardware(integer=True)"
        )
    form = FORMS.get(trace.protocol) if trace.built_in else None
    if form is None:
        raise InputError(f"{trace.protocol} has no matrix form, so its trace cannot be checked")
    if is_integer:
        form = form._replace(sensitive=False)
    if form.sensitive and not (trace.has_all_nodes and np.all(np.diff(trace.rounds) == 1)):
        raise InputError(
            f"{trace.protocol} magnifies rounding, so it is checked one step at a time; "
            "record all nodes with a stride of 1"
        )
    if not (len(trace.constraints) or len(trace.messages)):
        raise InputError("this trace recorded no node, so there is nothing to check")
    if tolerance is None:
        tolerance = 0 if is_integer else 1e-4 if trace.mixed_precision else 1e-10
    kind = _IntegerComparison if is_integer else _Comparison
    try:
        return kind(_with_present_names(trace), cue, form, tolerance)
    except InputError:
        raise
    except (AttributeError, KeyError, IndexError, ValueError) as error:
        raise InputError(f"this trace lacks part of a run of {trace.protocol}: {error}") from error


def _with_present_names(trace: Trace) -> Trace:
    def renamed(values: Any) -> dict[str, Any]:
        return {_FORMAT_1_NAMES.get(name, name): value for name, value in values.items()}

    return replace(
        trace,
        states=renamed(trace.states),
        constants={"since": np.zeros(())} | renamed(trace.constants),
    )


class _Matrix:
    """B for a matrix form. In a dictionary's graph, the rows of missing entries are zero."""

    edges: EdgeAlgebra

    def __init__(self, forward: Any, adjoint: Any, shape: tuple[int, int]) -> None:
        self._forward, self._adjoint, self.shape = forward, adjoint, shape

    @classmethod
    def of(cls, trace: Trace) -> _Matrix:
        B, heard = trace.graph.operator, trace.kind != "dictionary" or ~np.isnan(trace.cue)
        matrix = cls(lambda x: heard * B.forward(x), lambda z: B.adjoint(heard * z), B.shape)
        if trace.edges is not None:
            matrix.edges = EdgeAlgebra(B.to_scipy())
        return matrix

    def __matmul__(self, vector: Any) -> Any:
        return self._forward(vector[None])[0]

    @property
    def T(self) -> _Matrix:
        return _Matrix(self._adjoint, self._forward, self.shape[::-1])


class _States:
    """The states of a matrix form. Each assignment passes through `see`."""

    def __init__(self, values: dict[str, Any], see: Any) -> None:
        vars(self).update(values, see=see)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = vars(self)["see"](name, value)


class _Comparison:
    def __init__(self, trace: Trace, cue: int, form: Form, tolerance: float) -> None:
        self.trace, self.cue, self.tolerance, self.anchored = trace, cue, tolerance, form.sensitive
        self.first: Difference | None = None
        self.B, self.worst, self.round = _Matrix.of(trace), 0.0, 0
        self.row: int | None = 0
        self.peaks = {"onsager": 1.0, "turn": 1.0}  # shares, so judged against one
        if "spread" in trace.constants:  # BP's beliefs can be far below their own rounding
            spread = float(trace.constants["spread"])
            self.peaks |= {"variance": spread, "mean": spread**0.5, "estimate": spread**0.5}
        self.nodes = dict.fromkeys(trace.layers[0], trace.constraints)
        self.nodes |= dict.fromkeys(trace.layers[1], trace.messages)
        if trace.edges is not None:
            self.nodes |= dict.fromkeys(sum(trace.edge_layers, ()), trace.edges)
        with np.errstate(all="ignore"):
            self._check_target()
            self._run(form)

    def _check_target(self) -> None:
        trace, B = self.trace, self.B
        if trace.kind == "dictionary":
            expected = size = np.nan_to_num(trace.cue)
        else:
            held = trace.cue - (0 if trace.offset is None else trace.offset)
            held = np.nan_to_num(held / (1 if trace.scale is None else trace.scale))
            expected, size = B @ held, trace.graph.row_norms * np.linalg.norm(held)
        self.peaks["target"] = float(np.abs(size).max())
        # A refit may start at its optimum, where the gradient is nothing but the rounding of this.
        self.peaks["gradient"] = float(np.abs(B.T @ expected).max())
        self._compare("target", trace.target, expected, np.arange(len(expected)))

    def _run(self, form: Form) -> None:
        trace, (m, n) = self.trace, self.trace.graph.shape
        pooled = [name for name in trace.states if name not in self.nodes]
        start = {name: self._see(name, trace.constants[f"initial_{name}"]) for name in pooled}
        for names, size in zip(
            trace.layers + trace.edge_layers, (m, n, *[trace.graph.edge_count] * 2), strict=True
        ):
            start |= {name: self._see(name, np.zeros(size)) for name in names}
        states, constants = _States(start, self._see), SimpleNamespace(**trace.constants)
        rows = {int(t): row for row, t in enumerate(trace.rounds)}
        presented = () if trace.presented is None else trace.presented.tolist()
        later = {after + 1: index for index, after in enumerate(presented)}
        for t in range(1, int(trace.rounds[-1]) + 1):
            self.round, self.row = t, rows.get(t)
            if t in later:
                constants = self._present({k: v[later[t]] for k, v in trace.later.items()})
                if trace.kind == "dictionary":  # a node that is cut off starts afresh
                    heard = ~np.isnan(self.trace.cue)
                    vars(states).update({k: heard * vars(states)[k] for k in trace.layers[0]})
            form.round(self.B, self.trace.target, states, constants, t)

    def _present(self, values: dict[str, Any]) -> SimpleNamespace:
        """Go on with a new cue. Returns its constants."""
        self.trace = replace(self.trace, cue=values.pop("cue"), target=values.pop("target"))
        self.B = _Matrix.of(self.trace)
        self._check_target()
        return SimpleNamespace(**{k.removeprefix("constant."): v for k, v in values.items()})

    def _see(self, name: str, expected: Any) -> Any:
        self.peaks[name] = max(self.peaks.get(name, 0.0), float(np.abs(expected).max()))
        if self.row is None or (name in _SUMS and name not in self.trace.states):
            return expected
        recorded, nodes = self.trace.states[name][self.row], self.nodes.get(name)
        self._compare(name, recorded, expected if nodes is None else expected[nodes], nodes)
        return recorded if self.anchored else expected

    def _compare(self, name: str, recorded: Any, expected: Any, nodes: Any) -> None:
        gaps = np.atleast_1d(np.abs(recorded - expected))
        # A thresholded value carries the rounding of the potential that it was cut from.
        cut_from = self.peaks.get("potential", 0.0) if name in ("estimate", "lookahead") else 0.0
        scale = max(self.peaks[name], 0.0 if self.anchored else cut_from) or np.finfo(float).tiny
        deviation = float(np.nan_to_num(gaps.max(initial=0) / scale, nan=np.inf, posinf=np.inf))
        self.worst = max(self.worst, deviation)
        if deviation > self.tolerance and self.first is None:
            at = int(np.argmin(gaps / scale <= self.tolerance))
            values = (float(np.atleast_1d(value)[at]) for value in (recorded, expected))
            node = None if nodes is None else int(nodes[at])
            self.first = Difference(self.round, name, node, self.cue, *values)


class _IntegerComparison(_Comparison):
    def _check_target(self) -> None:
        """The replay gives r too."""

    def _run(self, form: Form) -> None:
        trace, rows = self.trace, {int(t): row for row, t in enumerate(self.trace.rounds)}
        targets = iter([trace.target, *trace.later.get("target", ())])
        for t, name, expected in Replay(trace):
            self.round, self.row = t, rows.get(t)
            if name == "target":
                self.peaks[name] = float(np.abs(expected).max())
                self._compare(name, next(targets), expected, np.arange(len(expected)))
            else:
                self._see(name, expected)

"""One point of a sweep: many trial recalls under the same settings."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .. import datasets
from ..errors import InputError
from ..hardware import Hardware
from ..inputs import Floats, number, one_of, require_room, rms, whole
from ..memory.constraints import Memory
from ..protocols.base import Protocol
from ..protocols.catalogue import protocol_named
from ..recall.result import Result
from ..threads import one_blas_thread

DEFAULTS: dict[str, Any] = {
    "n": 1000,
    "m": None,  # n / 2
    "model": "gaussian",
    "errors": "discrete",
    "protocol": "default",
    "trials": 50,
    "tolerance": 1e-3,
    "seed": 0,
}
RESULTS = (
    "failures",
    "failure_rate",
    "low",
    "high",
    "not_ok",
    "false_ok",
    "median_error",
    "mean_rounds",
)
_OPTIONAL = ("k", "missing", "burst", "degree", "weights", "rounds", "amplitude", "memory")
_FAULTS = tuple(field.name for field in dataclasses.fields(Hardware))
_OURS = {*DEFAULTS, *_OPTIONAL, *_FAULTS}


def protocol_constants(point: Mapping[str, Any]) -> dict[str, Any]:
    """Whatever setting is not the sweep's own belongs to the protocol."""
    return {name: value for name, value in point.items() if name not in _OURS and value is not None}


def protocol_at(point: Mapping[str, Any], source: bytes | None = None) -> Protocol | None:
    """None stands for default recall."""
    protocol, constants = point["protocol"], protocol_constants(point)
    if isinstance(protocol, Protocol):
        try:
            return dataclasses.replace(protocol, **constants) if constants else protocol  # type: ignore[type-var]
        except TypeError as error:
            raise InputError(f"{protocol.name} cannot take {constants}: {error}") from None
    if not isinstance(protocol, str):
        raise InputError(f"protocol must be a name or an instance such as IST(), got {protocol!r}")
    if protocol != "default":
        return protocol_named(protocol, constants, source)
    if constants:
        raise InputError(
            f"a sweep with the default protocol takes {', '.join(sorted(_OURS))}; "
            f"got {', '.join(constants)}"
        )
    return None


def with_protocol(point: Mapping[str, Any], protocol: Protocol | None) -> dict[str, Any]:
    """The point with a finished protocol in the place of its name and constants."""
    ours = {name: value for name, value in point.items() if name in _OURS}
    return ours | {"protocol": protocol or "default"}


def check_settings(point: Mapping[str, Any]) -> None:
    """The checks that need no graph. `rehearse` finds what else is impossible."""
    n = whole("n", point["n"], 2)
    whole("missing", point.get("missing", 0), 0, n - whole("k", point["k"], 0, n))
    whole("m", point["m"], 1, math.inf if point["model"] == "given" else n - 1)
    trials = whole("trials", point["trials"], 1)
    require_room(f"{trials:,} trials of {n:,} entries", 64 * trials * n, "lower trials or n")
    number("tolerance", point["tolerance"], positive=True)
    number("amplitude", point.get("amplitude", 1))
    whole("seed", point["seed"])
    if point.get("rounds") is not None:
        whole("rounds", point["rounds"], 1)
    if point.get("burst") not in (None, False, True):
        raise InputError(f"burst must be true or false, got {point['burst']!r}")
    if point["model"] != "sparse" and {"degree", "weights"} & set(point):
        raise InputError(f'degree and weights need model="sparse", got {point["model"]!r}')
    one_of("errors", point["errors"], datasets.ERRORS)
    _hardware(point)


def rehearse(points: Iterable[Mapping[str, Any]], memory: Memory | None) -> None:
    """Run one round of one cue for each graph, protocol and hardware, to meet any refusal now."""
    brief = {"k": 1, "missing": 0, "trials": 1, "rounds": 1, "tolerance": 1, "errors": "discrete"}
    kinds: dict[str, dict[str, Any]] = {}
    for point in points:
        trial = {**point, **brief}
        kinds.setdefault(repr(trial | {"seed": 0, "protocol": id(point["protocol"])}), trial)
    for trial in sorted(kinds.values(), key=lambda trial: trial["n"]):
        _recall(trial, memory)


def _hardware(point: Mapping[str, Any]) -> Hardware:
    return Hardware(**{name: point[name] for name in _FAULTS if name in point})


@functools.lru_cache(maxsize=4, typed=True)
def _memory(n: int, m: int, model: str, degree: int, weights: str, seed: int) -> Memory:
    if model == "sparse":
        return Memory(datasets.regular_graph(n, m, degree, weights, seed=[seed, 0]))
    return Memory(datasets.subspace(n, m, model, seed=[seed, 0]).graph)


def _recall(point: Mapping[str, Any], memory: Memory | None) -> tuple[Floats, Floats, Result]:
    """The stored messages, the cues, and what recall makes of them."""
    n, k, trials, seed = point["n"], point["k"], point["trials"], point["seed"]
    with one_blas_thread():
        graph = point.get("degree", 6), point.get("weights", "gaussian")
        memory = memory or _memory(n, point["m"], point["model"], *graph, seed)
        messages = datasets.graph_messages(memory.graph, trials, [seed, 1])
        messages = messages * point.get("amplitude", 1)
        burst = bool(point.get("burst"))
        wrong = datasets.errors(n, k, point["errors"], count=trials, burst=burst, seed=[seed, 2])
        cues = messages + wrong
        if missing := point.get("missing"):
            draws = np.random.default_rng([seed, 3]).random(cues.shape) + (wrong != 0)
            np.put_along_axis(cues, np.argsort(draws)[:, :missing], np.nan, axis=1)
        result = memory.recall(
            cues,
            protocol=protocol_at(point),
            rounds=point.get("rounds"),
            hardware=_hardware(point),
            seed=seed,
            threads=1,
        )
    return messages, cues, result


def run_point(point: Mapping[str, Any], memory: Memory | None) -> dict[str, float]:
    """Points with one seed share their graph, messages and errors, so their trials are paired.

    It uses one thread, so that the numbers are the same wherever it runs.
    """
    messages, cues, result = _recall(point, memory)
    damage = rms(np.nan_to_num(cues) - messages)
    missed = rms(result.message - messages) / np.where(damage > 0, damage, 1)
    failed = ~(missed <= point["tolerance"])
    # An answer that explains the cue with no more wrong entries than the truth is not false.
    denser = np.count_nonzero(np.nan_to_num(result.error), axis=1) > point["k"]
    values = (
        int(failed.sum()),
        float(failed.mean()),
        *wilson_interval(int(failed.sum()), len(cues)),
        int(np.sum(~result.ok)),
        int(np.sum(result.ok & failed & denser)),
        float(f"{np.median(missed):.3g}"),
        float(np.mean(result.rounds)),
    )
    return dict(zip(RESULTS, values, strict=True))


def wilson_interval(failures: int, trials: int) -> tuple[float, float]:
    """The 95% confidence interval of a rate."""
    z = 1.96
    centre = (failures + z * z / 2) / (trials + z * z)
    half = z * np.sqrt(failures * (trials - failures) / trials + z * z / 4) / (trials + z * z)
    return round(max(float(centre - half), 0.0), 4), round(min(float(centre + half), 1.0), 4)


def half_point(k: Floats, failure_rate: Floats) -> float:
    """Where a failure rate that rises with k passes one half, by the area above the curve."""
    order = np.argsort(k)
    return float(k[order[0]] + np.trapezoid(1 - failure_rate[order], k[order]))

"""One point of a sweep: many trial recalls under the same settings."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import datasets
from ..engine.native.threads import one_blas_thread
from ..errors import InputError
from ..hardware import Hardware
from ..inputs import Floats, number, one_of, rms, whole
from ..memory.constraints import Memory
from ..protocols.base import Protocol
from ..protocols.catalogue import protocol_named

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


def configure(point: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `recall` at this point. Whatever is not ours belongs to the protocol."""
    ours = {*DEFAULTS, *_OPTIONAL, *_FAULTS}
    constants = {
        name: value for name, value in point.items() if name not in ours and value is not None
    }
    protocol = point["protocol"]
    if protocol == "default":
        if constants:
            raise InputError(
                f"a sweep with the default protocol takes {', '.join(sorted(ours))}; "
                f"got {', '.join(constants)}"
            )
        protocol = None
    elif isinstance(protocol, str):
        protocol = protocol_named(protocol, constants)
    elif not isinstance(protocol, Protocol):
        raise InputError(f"protocol must be a name or an instance such as IST(), got {protocol!r}")
    elif constants:
        try:
            protocol = dataclasses.replace(protocol, **constants)  # type: ignore[type-var]
        except TypeError as error:
            raise InputError(f"{protocol.name} cannot take {constants}: {error}") from None
    n = whole("n", point["n"], 2)
    whole("missing", point.get("missing", 0), 0, n - whole("k", point["k"], 0, n))
    whole("m", point["m"], 1, n - (point["model"] != "given"))
    whole("trials", point["trials"], 1)
    number("tolerance", point["tolerance"], positive=True)
    number("amplitude", point.get("amplitude", 1))
    if point["model"] != "sparse" and {"degree", "weights"} & set(point):
        raise InputError(f'degree and weights need model="sparse", got {point["model"]!r}')
    one_of("errors", point["errors"], datasets.ERRORS)
    hardware = Hardware(**{name: point[name] for name in _FAULTS if name in point})
    seed = whole("seed", point["seed"])
    return {"protocol": protocol, "hardware": hardware, "rounds": point.get("rounds"), "seed": seed}


@functools.lru_cache(maxsize=4)
def _memory(n: int, m: int, model: str, degree: int, weights: str, seed: int) -> Memory:
    if model == "sparse":
        return Memory(datasets.regular_graph(n, m, degree, weights, seed=[seed, 0]))
    return Memory(datasets.subspace(n, m, model, seed=[seed, 0]).constraints)


def run_point(point: Mapping[str, Any], memory: Memory | None) -> dict[str, float]:
    """Points with one seed share their graph, messages and errors, so their trials are paired.

    It uses one thread, so that the numbers are the same wherever it runs.
    """
    n, k, trials, seed = point["n"], point["k"], point["trials"], point["seed"]
    with one_blas_thread():
        graph = point.get("degree", 6), point.get("weights", "gaussian")
        memory = memory or _memory(n, point["m"], point["model"], *graph, seed)
        messages = datasets.graph_messages(memory.graph, trials, [seed, 1]) * point.get(
            "amplitude", 1
        )
        burst = bool(point.get("burst"))
        wrong = datasets.errors(n, k, point["errors"], count=trials, burst=burst, seed=[seed, 2])
        cues = messages + wrong
        if missing := point.get("missing"):
            draws = np.random.default_rng([seed, 3]).random(cues.shape) + (wrong != 0)
            np.put_along_axis(cues, np.argsort(draws)[:, :missing], np.nan, axis=1)
        result = memory.recall(cues, threads=1, **configure(point))
    damage = rms(np.nan_to_num(cues) - messages)
    missed = rms(result.message - messages) / np.where(damage > 0, damage, 1)
    failed = ~(missed <= point["tolerance"])
    # An answer that explains the cue with no more wrong entries than the truth is not false.
    denser = np.count_nonzero(np.nan_to_num(result.error), axis=1) > k
    values = (
        int(failed.sum()),
        float(failed.mean()),
        *wilson_interval(int(failed.sum()), trials),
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

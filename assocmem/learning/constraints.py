"""Learning constraints from examples."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ..cues import names_of
from ..errors import InputError, NoStructureError
from ..graph import Graph
from ..inputs import Floats, one_of, real_array, require_room, whole
from ..memory.constraints import Memory
from .exact import fit_exact, fit_span
from .noisy import fit_noisy


def learn(
    examples: Any,
    rank: int | None = None,
    *,
    method: Literal["svd", "local"] = "svd",
    low_coherence: bool = False,
    labels: Any = None,
    seed: int = 0,
) -> Memory:
    """Learn a memory from examples, one a row.

    Examples that lie in a subspace, up to rounding, give its exact constraints. Otherwise the
    rank, unless given, and the scaling of the entries are chosen by trial recall of held-out
    examples. `method="local"` then finds the weights by a Hebbian rule, and `low_coherence`
    turns them into the basis of the paper's Algorithm 1. `labels` names the entries.
    """
    rows = real_array("examples", examples, dims=(2,))
    n = rows.shape[1]
    if n < 2:
        raise InputError(f"examples must be rows of 2 or more entries, got shape {rows.shape}")
    if rank is not None:
        whole("rank", rank, 1, n - 1)
    one_of("method", method, ("svd", "local"))
    rng = np.random.default_rng(whole("seed", seed))
    memory = _fit(_distinct(rows, rng), rank, rng)
    memory.remark = f"{memory.remark} {_cautions(memory, len(rows))}".strip()
    if method == "local":
        from .hebbian import learn_locally

        memory = learn_locally(memory, rows, rng)
    if low_coherence:
        from .coherence import low_coherence_basis

        memory = memory.with_weights(low_coherence_basis(memory.orthonormal().graph.matrix()))
    labels = names_of(examples) if labels is None else labels
    if labels is not None:
        memory.graph = Graph(memory.graph, message_labels=labels)
    return memory


def _cautions(memory: Memory, count: int) -> str:
    cautions = []
    if len(weak := memory.weak_entries):
        cautions.append(f"An error can go unseen at {len(weak)} of the entries; `info` lists them.")
    if memory.noise_share > 0.5:
        cautions.append(
            f"{memory.noise_share:.0%} of an example misses the subspace, so `ok` says little."
        )
    if memory.is_noisy and count < 5 * memory.rank + 25:
        cautions.append("The examples are few, so the rank and the noise are rough.")
    return " ".join(cautions)


def _distinct(rows: Floats, rng: np.random.Generator) -> Floats:
    """A repeated example would pass for evidence of structure, and leak into the held-out ones."""
    fingerprints = np.einsum("ij,j->i", rows, rng.standard_normal(rows.shape[1]))
    first = np.unique(fingerprints, return_index=True)[1]
    return rows if len(first) == len(rows) else rows[np.sort(first)]


def _fit(rows: Floats, rank: int | None, rng: np.random.Generator) -> Memory:
    count, n = rows.shape
    if rank is not None and rank > count:
        raise InputError(
            f"rank must be at most the number of distinct examples, {count}, got {rank}; "
            "lower it, or add examples"
        )
    if rank == count:
        return fit_span(rows, rng)
    exact = fit_exact(rows, rank, rng)
    # A stray exact constraint, such as a fixed sum, must not hide an approximate low rank.
    if exact and exact.graph.m >= max(2, n // 25):
        return exact
    require_room(f"a covariance of {n:,} entries", 48 * n * n, "check that examples are rows")
    if memory := fit_noisy(rows, rank, rng) or exact:
        return memory
    if count < n:
        return fit_span(rows, rng)
    raise NoStructureError(
        "these examples have no low-rank structure: at no rank could held-out examples be "
        "recalled. This memory does not suit them; give a rank to learn one all the same"
    )

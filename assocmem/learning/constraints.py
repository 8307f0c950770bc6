"""Learning constraints from examples."""

from __future__ import annotations

from functools import partial
from typing import Any, Literal

import numpy as np

from ..cues import labels_of, without_times
from ..errors import InputError, NoStructureError
from ..graph import Graph
from ..inputs import Bools, Floats, one_of, real_array, whole, without_infinity
from ..memory.constraints import Memory
from ..memory.soft import SoftMemory
from ..progress import progress_bar
from ..verdict.reasons import entries_in_words
from .exact import fit_exact, fit_span
from .noisy import NoisyFit
from .sparse.exact import SparseFit

# Fewer examples than this are stored as they are.
_ENOUGH = 10


@progress_bar("learning")
def learn(
    examples: Any,
    rank: int | None = None,
    *,
    fan_in: int | None = None,
    method: Literal["svd", "local"] = "svd",
    low_coherence: bool = False,
    labels: Any = None,
    seed: int = 0,
) -> Memory:
    """Learn a memory from examples.

    Examples that lie in a subspace, up to rounding, give its exact constraints. Others give soft
    constraints, which allow for their noise.

    Parameters
    ----------
    examples : (count, n) array or DataFrame
        One a row. Missing cells (NaN) and gross errors are set aside, in `memory.suspects`.
    rank : int, optional
        How many principal components to keep; the rest count as noise. By default it is found.
    fan_in : int, optional
        The most edges at a constraint node. Exact constraints are then found even from fewer
        examples than the rank, and `memory.remark` says if some may be missing.
    method : {"svd", "local"}
        "local" finds the weights by a Hebbian rule, and gives hard constraints.
    low_coherence : bool
        Give hard constraints whose columns overlap little, by the paper's Algorithm 1.
    labels : list, optional
        The names of the entries. By default, a DataFrame's columns.
    seed : int
        Fixes everything random.

    Returns
    -------
    Memory

    Examples
    --------
    >>> import assocmem as am
    >>> examples = am.datasets.subspace(n=60, m=40, seed=0).messages(100, seed=1)
    >>> am.learn(examples).graph
    Graph(60 message nodes, 40 constraint nodes, 2,400 edges)
    """
    examples, times = without_times(examples)
    if times and labels is not None and len(labels) == examples.shape[1] + len(times):
        labels = [label for place, label in enumerate(labels) if place not in times]
    rows = without_infinity(real_array("examples", examples, dims=(2,), missing=True))
    n = rows.shape[1]
    if n < 2:
        raise InputError(f"examples must be rows of 2 or more entries, got shape {rows.shape}")
    if rank is not None:
        whole("rank", rank, 1, n - 1)
    one_of("method", method, ("svd", "local"))
    if fan_in is not None:
        whole("fan_in", fan_in, 2)
        if rank is not None or low_coherence:
            raise InputError("rank and low_coherence give dense constraints; drop them, or fan_in")
    rng = np.random.default_rng(whole("seed", seed))
    labels = labels_of(examples) if labels is None else labels
    aside = np.isnan(rows)
    if len(empty := np.flatnonzero(aside.all(axis=0))):
        named = entries_in_words(empty, labels if labels is not None and len(labels) == n else None)
        raise InputError(f"examples must have a value in each column, got none at {named}; drop it")
    distinct = _distinct(rows, aside, rng)
    if fan_in is None:
        memory, noisy = _fit(rows, distinct, aside.any(), rank, rng)
    else:
        memory, noisy = _fit_sparse(rows, distinct, int(fan_in), method == "local", rng)
    memory.remark = f"{memory.remark} {_cautions(memory, noisy, len(rows))}".strip()
    if method == "local" and fan_in is None:
        from .hebbian import learn_locally

        memory = learn_locally(memory.orthonormal(), noisy.examples if noisy else rows, rng)
    if low_coherence:
        from .coherence import low_coherence_basis

        hard = memory.orthonormal()
        memory = hard.with_weights(low_coherence_basis(hard.graph.matrix()))
    if noisy:
        memory.suspects = np.argwhere(aside | noisy.suspects)
    if times:
        places = np.delete(np.arange(n + len(times)), list(times))
        memory.suspects[:, 1] = places[memory.suspects[:, 1]]
        memory.remark = f"{memory.remark} Columns of dates and times were set aside.".strip()
    if labels is not None:
        memory.graph = Graph(memory.graph, message_labels=labels)
    return memory


def _cautions(memory: Memory, noisy: NoisyFit | None, count: int) -> str:
    cautions = []
    if len(weak := memory.weak_entries):
        cautions.append(f"An error can go unseen at {len(weak)} of the entries; `info` lists them.")
    if memory.noise_share > 0.5:
        cautions.append(
            f"{memory.noise_share:.0%} of an example misses the subspace, so `ok` says little."
        )
    elif isinstance(memory, SoftMemory) and memory.foreign_passed > 0.2:
        cautions.append(
            f"The entries are loosely related: {memory.foreign_passed:.0%} of shuffled examples "
            "pass for messages, so `ok` says little about foreign cues."
        )
    if memory.is_noisy and count < 5 * memory.rank + 25:
        cautions.append("The examples are few, so the rank and the noise are rough.")
    if noisy and memory.is_noisy and noisy.is_a_series:
        cautions.append(
            "Successive examples are alike, as in a log. If later rows drift, recall will change "
            "more of them; watch `p_value`, and learn again from recent rows."
        )
    return " ".join(cautions)


def _distinct(rows: Floats, gaps: Bools, rng: np.random.Generator) -> Bools:
    """A repeated example would pass for evidence of structure, and leak into the held-out ones."""
    values = np.where(gaps, 0.0, rows) if gaps.any() else rows
    # Not the draws themselves: this seed may also have made a constraint, which would give all 0.
    fingerprints = np.einsum("ij,j->i", values, np.exp(rng.standard_normal(rows.shape[1])))
    distinct = np.zeros(len(rows), bool)
    distinct[np.unique(fingerprints, return_index=True)[1]] = True
    return distinct & ~gaps.all(axis=1)


def _fit(
    rows: Floats, distinct: Bools, has_gaps: Any, rank: int | None, rng: np.random.Generator
) -> tuple[Memory, NoisyFit | None]:
    """The memory, and the cleaning that went into it, if any did."""
    count, n = int(distinct.sum()), rows.shape[1]
    if rank is not None and rank > count - has_gaps:
        raise InputError(
            f"rank must be at most the number of distinct examples{', less one' * bool(has_gaps)}, "
            f"{count - has_gaps}, got {rank}; lower it, or add examples"
        )

    def whole_rows() -> Floats:
        return rows if count == len(rows) else rows[distinct]

    if rank == count:
        return fit_span(whole_rows(), rng), None
    exact = None if has_gaps else fit_exact(whole_rows(), rank, rng)
    hard, noisy = _hard_or_noisy(rows, distinct, exact, rank, rng)
    if hard:
        return hard, noisy
    if noisy and (rank or noisy.has_structure):
        return noisy.memory(rank, None, rng), noisy
    if exact:
        return exact, None
    if rank is not None:
        raise InputError(
            "a rank needs 3 or more distinct examples that vary in 2 or more entries; add examples"
        )
    if count < n and not has_gaps:
        return fit_span(whole_rows(), rng), None
    raise NoStructureError(
        "these examples have no low-rank structure: the entries of a held-out example do not "
        "predict each other. This memory does not suit them; give a rank to learn one all the same"
    )


def _fit_sparse(
    rows: Floats, distinct: Bools, fan_in: int, local: bool, rng: np.random.Generator
) -> tuple[Memory, NoisyFit | None]:
    """As `_fit`. If the SVD has too few examples, the search for exact constraints goes first."""
    gaps = np.isnan(rows).any(axis=1)
    complete = rows[distinct & ~gaps]
    exact = None if gaps.any() else fit_exact(complete, None, rng)
    search = partial(SparseFit.of, fan_in=fan_in, local=local, rng=rng)
    early = search(complete, None) if exact is None and len(complete) <= rows.shape[1] else None
    if early and early.covered >= 0.5 and not gaps.any():
        return early.memory(), None
    hard, noisy = _hard_or_noisy(rows, distinct, exact, None, rng)
    if not (hard or early or gaps.any()):
        exact = exact or fit_exact(complete, None, rng, on_few_entries=True)
        if exact and _is_all_the_structure(exact, complete, rng):
            hard, noisy = exact, None
    if hard and noisy:
        intact = noisy.examples[noisy.known.all(axis=1)]
        complete = intact if len(intact) > hard.rank + 2 else noisy.filled()
    if hard:
        return search(complete, hard).memory(), noisy
    # Stray exact constraints must not hide the structure of noisy data, nor the reverse.
    covered = early.covered if early else 0.0
    if noisy and noisy.has_structure and covered < min(noisy.predictability, 0.5):
        why = f"a search found {early.figures}" if early else "the examples are noisy"
        if local:
            raise InputError(f"with fan_in, the local rule learns exact constraints only; {why}")
        soft = noisy.memory(None, fan_in, rng)
        soft.remark = f"The constraints are soft, as {why}." if early else ""
        return soft, noisy
    memory = (early or search(complete, exact)).memory()
    memory.suspects = np.argwhere(np.isnan(rows))
    return memory, None


def _is_all_the_structure(exact: Memory, rows: Floats, rng: np.random.Generator) -> bool:
    """Whether the entries are unrelated, once one is left out for each constraint: its total."""
    from scipy.linalg import qr

    terms = exact.graph.matrix() * exact.scaled(rows).std(axis=0)
    free = np.sort(qr(terms, mode="r", pivoting=True)[1][len(terms) :])
    rest = NoisyFit.of(rows[:, free], np.full(len(rows), True), rng) if len(free) > 1 else None
    return not (rest and rest.has_structure)


def _hard_or_noisy(
    rows: Floats, distinct: Bools, exact: Memory | None, rank: int | None, rng: np.random.Generator
) -> tuple[Memory | None, NoisyFit | None]:
    """The SVD's constraints if the examples are exact, once cleaned. `exact` is before that."""
    n = rows.shape[1]
    if exact and _is_exact(exact):
        # A gross error in one example frees its entry from all constraints.
        if exact.graph.column_norms.min() > 1e-6:
            return exact, None
        noisy = NoisyFit.of(rows, distinct, rng)
        is_sparse = noisy and 0 < noisy.suspects.sum(axis=1).max() <= n / 4
        cleaned = _exact_after(noisy, rank, rng) if noisy and is_sparse else None
        return (cleaned, noisy) if cleaned and cleaned.graph.m >= exact.graph.m else (exact, None)
    is_a_handful = rank is None and distinct.sum() < min(_ENOUGH, n) and not np.isnan(rows).any()
    noisy = None if is_a_handful else NoisyFit.of(rows, distinct, rng)
    return (_exact_after(noisy, rank, rng) if noisy and not noisy.known.all() else None), noisy


def _is_exact(memory: Memory) -> bool:
    """A few stray constraints, such as fixed sums, must not hide the structure of noisy data."""
    m, n = memory.graph.shape
    if 4 * m >= n and m >= 2:
        return True
    assert memory.spectrum is not None
    variances = memory.spectrum[: n - m] ** 2
    variances = variances[variances > 1e-16 * variances[0]]
    is_flat = np.exp(np.log(variances).mean()) > 0.1 * variances.mean()
    return bool(is_flat and m >= max(4, n // 25))


def _exact_after(noisy: NoisyFit, rank: int | None, rng: np.random.Generator) -> Memory | None:
    """From the intact examples if they are enough, as their values have all the digits."""
    if not noisy.may_be_exact:
        return None
    intact = noisy.examples[noisy.known.all(axis=1)]
    for rows in (intact, noisy.filled()):
        if len(rows) > 2 and (memory := fit_exact(rows, rank, rng)) and _is_exact(memory):
            return memory
    return None

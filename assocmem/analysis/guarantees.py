"""How many errors a memory corrects, whatever an adversary does."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..graph.basis import basis_of
from ..inputs import Floats, frozen, number, real_array, whole
from ..learning.coherence import coherence
from ..memory.constraints import Memory
from ..memory.dictionary import DictionaryMemory
from ..progress import progress_bar
from ..summary import Summarised
from . import nullspace

_LARGEST = 4000
_BOUND = "the k = 1 form of Juditsky and Nemirovski's bound"
_COVERS = "basis pursuit, and so Bregman run to convergence; not VAMP, Gated, IST or FISTA"


@dataclass(frozen=True, eq=False, repr=False)
class Certificate(Summarised):
    """What `certify` proved about basis pursuit, in the memory's scaled entries and without noise.

    Attributes
    ----------
    lower : int
        Any error of this many entries is corrected.
    upper : int
        Some error of one entry more is not.
    witness : (n,) array or None
        That error: the smallest that a random search found. None if the only message is zero.
    exact : int or None
        The true limit, if it is known.
    coherence : float
        The largest cosine between two columns of B.
    by_coherence, by_linear_program : int
        What the coherence proves, and the k = 1 form of Juditsky and Nemirovski's bound.
    finished : bool
        Whether the linear programs ended in time. If not, more may be provable.
    gamma : (n,) array
        `gamma[k - 1]` bounds the share of a message's l1 norm that any k entries hold.
    gamma_is_exact : bool
        Whether those bounds are reached.
    certified : str
        The constraints that the figures are about: an orthonormal basis, which rounding can make
        differ from B.
    proven : tuple of str
        Those of "lower" and "upper" that hold for B as it was given.
    """

    lower: int
    upper: int
    witness: Floats | None
    exact: int | None
    coherence: float
    by_coherence: int
    by_linear_program: int
    finished: bool
    gamma: Floats
    gamma_is_exact: bool
    certified: str
    proven: tuple[str, ...]

    def alpha(self, k: int) -> float:
        """Bound the most l1 norm that a message has in k entries, relative to the rest.

        Parameters
        ----------
        k : int
            The number of entries.

        Returns
        -------
        float
            A bound on this null-space constant, exact if `gamma_is_exact`.
        """
        share = float(self.gamma[whole("k", k, 1, len(self.gamma)) - 1])
        return share / (1 - share) if share < 1 else np.inf

    def error_bound(self, error: Any) -> float:
        """Bound how far off basis pursuit is on an error that is only nearly sparse.

        Parameters
        ----------
        error : (n,) array
            The true error.

        Returns
        -------
        float
            The l1 norm of the miss, by the paper's Proposition 1 at the best k.
        """
        sizes = np.sort(np.abs(real_array("error", error, dims=(1,))))
        if len(sizes) != len(self.gamma):
            raise InputError(f"error must have {len(self.gamma)} entries, got {len(sizes)}")
        alphas = [0.0, *map(self.alpha, range(1, self.lower + 1))]
        return min(
            float(2 * (1 + alpha) / (1 - alpha) * sizes[: len(sizes) - k].sum())
            for k, alpha in enumerate(alphas)
        )

    def to_json(self) -> str:
        """All the fields, as JSON text."""
        return json.dumps(
            vars(self) | {"covers": _COVERS, "bound": _BOUND}, default=np.ndarray.tolist
        )

    def summary(self) -> dict[str, str]:
        cut_short = "" if self.finished else "; the time ran out, so more may be provable"
        lower, upper = (
            "proven" if bound in self.proven else "for the certified basis only"
            for bound in ("lower", "upper")
        )
        return {
            "certified": self.certified,
            "corrects any": f"{self.lower} errors ({lower})",
            "by coherence": f"{self.by_coherence} ({lower}; coherence {self.coherence:.3f})",
            "by linear programs": f"{self.by_linear_program} ({lower}; {_BOUND}{cut_short})",
            "exactly": "not known" if self.exact is None else f"{self.exact} ({upper})",
            "at most": f"{self.upper} ({upper}; by a witness, the smallest of those sampled)",
            "covers": _COVERS,
        }


def _scope(rows: int, kept: int, condition: float) -> tuple[str, tuple[str, ...]]:
    """What a basis of `kept` rows certifies, of a B with that many non-empty `rows`."""
    dropped = (
        f"a basis of {kept} constraints, without {rows - kept} of B's {rows} rows that depend on "
        "the others, exactly or nearly"
    )
    if (drift := condition * np.finfo(float).eps) > nullspace.MARGIN:
        basis = dropped if kept < rows else f"a basis of {kept} constraints"
        return f"{basis}; B is so ill-conditioned that rounding turns it by about {drift:.0e}", ()
    if kept < rows:  # further constraints leave fewer null vectors, so they cannot do harm
        return f"{dropped}; if only nearly, B may correct more", ("lower",)
    return f"all {rows} constraints, as given", ("lower", "upper")


def certify(
    memory: Any, seconds: float = 10.0, *, seed: int = 0, progress: bool = True
) -> Certificate:
    """Prove how many errors basis pursuit corrects, whatever their places and values.

    Parameters
    ----------
    memory : Memory, or anything that Graph takes
        Of up to 4,000 message nodes.
    seconds : float
        About how long to work; a step that has begun is finished. More time may prove more.
    seed : int
        Fixes the search for an error that is not corrected.
    progress : bool
        Whether to show a bar.

    Returns
    -------
    Certificate

    Examples
    --------
    >>> import numpy as np
    >>> import assocmem as am
    >>> am.certify(np.diff(np.eye(5), axis=0)).lower  # five equal entries outvote two errors
    2
    """
    started = time.monotonic()
    if isinstance(memory, DictionaryMemory):
        raise InputError("certify is for constraint memories; see the dictionary's condition()")
    memory = memory if isinstance(memory, Memory) else Memory(memory)
    number("seconds", seconds, positive=True)
    basis = None if memory.size > _LARGEST else basis_of(memory.graph)
    if basis is None or not basis.graph.is_orthonormal:
        raise InputError(f"certify takes up to {_LARGEST:,} message nodes, got {memory.graph}")
    B, Q = memory.graph.matrix(), basis.graph.matrix()
    m, n = Q.shape
    certified, proven = _scope(int(np.count_nonzero(memory.graph.row_norms)), m, basis.condition)
    if m == n:
        gamma = frozen(np.zeros(n))
        return Certificate(n, n, None, n, coherence(B), n, n, True, gamma, True, certified, proven)
    from_coherence = np.minimum(nullspace.by_coherence(B), nullspace.by_coherence(Q))
    from_programs, finished = np.ones(n), False
    seen, best = np.zeros(n), np.zeros(n)  # the most concentration seen; the best witness

    def see(vectors: Floats) -> None:
        nonlocal seen, best
        vectors = vectors[np.abs(vectors).max(axis=1) > 1e-6]
        shares = nullspace.concentration(np.vstack([best, vectors]))
        seen = np.maximum(seen, shares.max(axis=0))
        index = int(np.argmin(np.sum(shares <= 0.5 + nullspace.MARGIN, axis=1)))
        best = vectors[index - 1] if index else best

    with progress_bar("certifying", seconds, progress) as show:

        def within(share: float) -> bool:
            show(elapsed := time.monotonic() - started)
            return elapsed < share * seconds

        enumerated = False
        if nullspace.vertex_count(Q) < 1e5 * seconds:
            for vectors in nullspace.by_enumeration(Q):
                see(vectors)
                if not within(0.8):
                    break
            else:
                enumerated = True
        if not enumerated:
            for count, vectors in enumerate(nullspace.by_search(Q, np.random.default_rng(seed))):
                see(vectors)
                if count >= 20 + n or not within(0.4):
                    break
        # One linear program takes about this long, and cannot be interrupted.
        can_solve = 3e-8 * m * m * n < 0.2 * seconds
        for bound, finished in nullspace.by_linear_programs(Q, can_solve):  # noqa: B007
            from_programs = np.minimum(from_programs, bound)
            if not within(1):
                break
    gamma = seen if enumerated else np.minimum(from_coherence, from_programs)
    lower, error = nullspace.corrected(gamma), nullspace.witness(best)
    # A tie at one half also breaks the guarantee, though basis pursuit may pick the right side.
    tight = enumerated or lower == nullspace.corrected(seen)
    return Certificate(
        lower=lower,
        upper=int(np.count_nonzero(error)) - 1,
        witness=frozen(error),
        exact=lower if tight else None,
        coherence=coherence(B),
        by_coherence=nullspace.corrected(from_coherence),
        by_linear_program=nullspace.corrected(from_programs),
        finished=finished,
        gamma=frozen(gamma),
        gamma_is_exact=enumerated,
        certified=certified,
        proven=proven,
    )

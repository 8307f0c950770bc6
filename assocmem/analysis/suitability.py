"""Does my data suit this memory?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..datasets import errors
from ..engine.delivery.choice import delivery_for
from ..errors import NoStructureError
from ..inputs import Floats, Ints, rms
from ..learning.constraints import learn
from ..memory.constraints import Memory
from ..memory.soft import SoftMemory
from ..progress import progress_bar
from ..summary import Summarised


@dataclass(frozen=True, eq=False, repr=False)
class Info(Summarised):
    """What `info` found. `print` shows it in words.

    Attributes
    ----------
    suitable : bool
        Whether recall can correct errors in new messages of this kind.
    reason : str
        Why, or why not.
    memory : Memory or None
        The one that was judged. None if nothing could be learned.
    weak_entries : array of int, or None
        Those at which an error looks much like a valid message.
    corrects : int
        How many random errors were corrected in half of the trials.
    """

    suitable: bool
    reason: str
    memory: Memory | None = None
    weak_entries: Ints | None = None
    corrects: int = 0

    def summary(self) -> dict[str, str]:
        rows = {"suitable": f"{'yes' if self.suitable else 'NO'}: {self.reason}"}
        if self.memory is None or self.weak_entries is None:
            return rows
        memory, weak = self.memory, self.weak_entries
        rows |= {name: text for name, text in memory.summary().items() if name != "remark"}
        if memory.spectrum is not None:
            rows["spectrum"] = _spectrum_in_words(memory.spectrum, memory.rank)
        names = [str(memory.labels[j] if memory.labels else j) for j in weak[:8]]
        listed = f"{len(weak)} entries: {', '.join(names)}{', ...' if len(weak) > 8 else ''}"
        return rows | {
            "barely protected": listed if len(weak) else "no entry",
            "corrects": f"about {self.corrects:,} random errors of {memory.size:,} (by trial)",
        }


@progress_bar("trying the data")
def info(source: Any, rank: int | None = None, *, labels: Any = None) -> Info:
    """Judge whether data suits an associative memory, by learning it and trying recalls.

    Parameters
    ----------
    source : Memory, or (count, n) array or DataFrame
        A memory, or the examples to learn one from.
    rank, labels
        As in `learn`.

    Returns
    -------
    Info

    Examples
    --------
    >>> import assocmem as am
    >>> am.info(am.datasets.subspace(n=60, m=30, seed=0).messages(100, seed=1)).suitable
    True
    """
    try:
        memory = source if isinstance(source, Memory) else learn(source, rank, labels=labels)
    except NoStructureError as error:
        return Info(False, str(error))
    weak = memory.weak_entries
    if memory.rank == 0:
        hint = "; B has more rows than columns: transpose it?" * (memory.graph.m > memory.graph.n)
        return Info(
            False, f"the rank is 0, so the memory holds one message alone{hint}", memory, weak
        )
    if not memory.generalises:
        return Info(False, memory.remark, memory, weak, _capacity(memory))
    if memory.noise_share > 0.7:
        reason = (
            f"no low-rank structure: {memory.noise_share:.0%} of a new example misses the subspace"
        )
        return Info(False, reason, memory, weak)
    corrects = _capacity(memory)
    if corrects == 0:
        return Info(False, "the constraints are too few to correct one error", memory, weak)
    where = "near a subspace, so recall is approximate" if memory.is_noisy else "in a subspace"
    return Info(True, f"the messages lie {where}", memory, weak, corrects)


def _capacity(memory: Memory) -> int:
    """Bisect on the number of Gaussian errors, well above the noise, that recall removes."""
    n, rng = memory.size, np.random.default_rng(0)
    graph = memory.graph if isinstance(memory, SoftMemory) else memory.basis.graph
    work = delivery_for(graph).work(graph)
    trials = int(np.clip(2e7 // work, 1, 16))
    scale = 1.0 if memory.scale is None else memory.scale
    size: Any = 30 * memory.noise if memory.is_noisy else 1e9 * memory.noise or 1.0
    most = n - memory.rank
    if isinstance(memory, SoftMemory):
        spread = (memory.sample(30, rng) / scale).std(axis=0)
        size, most = np.maximum(30 / graph.column_norms, spread), n // 2

    def messages() -> Floats:
        if isinstance(memory, SoftMemory):
            return memory.sample(trials, rng)
        noise = memory.noise * rng.standard_normal((trials, n)) * memory.is_noisy
        return (0.0 if memory.offset is None else memory.offset) + scale * noise

    def corrects(k: int, rounds: int | None) -> bool:
        stored, wrong = messages(), size * errors(n, k, "gaussian", count=trials, seed=rng)
        result = memory.recall(stored + scale * wrong, rounds=rounds)
        missed = rms(result.error / scale - wrong) / rms(wrong)
        return bool(np.mean(result.ok & (missed < (0.25 if memory.is_noisy else 1e-3))) >= 0.5)

    # A failure is slow, so large memories get few rounds, unless that makes them look useless.
    for rounds in (max(600, int(1e10 / (work * trials))), None):
        low, high = 0, most + 1
        while high - low > max(1, low // 25):
            k = (low + high) // 2 if rounds else min((low + high) // 2, 2 * low + 1)
            low, high = (k, high) if corrects(k, rounds) else (low, k)
        if low:
            break
    return low


def _spectrum_in_words(spectrum: Floats, rank: int) -> str:
    shown = sorted(
        {i for i in (0, 1, rank // 2, rank - 1, rank, len(spectrum) - 1) if 0 <= i < len(spectrum)}
    )
    return "standard deviation of component " + ", ".join(
        f"{i + 1}: {spectrum[i]:.3g}" for i in shown
    )

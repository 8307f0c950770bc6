"""Whether a dictionary memory's answer can be trusted.

What it leaves of the cue must look like noise, it must fit too well for chance, and no code for
another message may explain the cue nearly as well.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ..inputs import Bools, Floats, Ints
from ..jit import entry
from . import rival_codes as search
from .codebook import Codebook
from .support_fit import empty_fit

# Twice the logarithm of how much likelier an answer must make the cue than any rival does.
DECISIVE = 14.0
# The chance that a test takes true Gaussian noise for something else.
_FALSE_ALARM = 1e-4
# As shares of a cue's rms. Learned atoms and float32 cues are exact to the first.
_LEAST_NOISE, _SAME_MESSAGE = 1e-7, 1e-5
# Without an alphabet, how many times the noise a filled entry may be off.
_FILL_TOLERANCE = 6.0
# With no `sparsity`, rivals have up to this many more atoms than the answer.
_SPARE_ATOMS = 3
# How many further atoms may try to explain a residual.
_FURTHER_ATOMS = 12
_CUES_A_CALL = 32  # compiled code is deaf to Ctrl-C


class DictionaryVerdict:
    """Judges answers to one batch of cues. `rows` has NaN where an entry is missing.

    Methods take the indices of some `cues`, and an answer to each as amplitudes.
    """

    def __init__(self, book: Codebook, rows: Floats, noise: float | None) -> None:
        self.book, self.noise = book, noise
        self.known: Bools = ~np.isnan(rows)
        self.rows: Floats = np.where(self.known, rows, 0.0)
        self.entries: Ints = self.known.sum(axis=1)
        self.energy: Floats = np.vecdot(self.rows, self.rows)
        self._rms = np.sqrt(self.energy / np.maximum(self.entries, 1))
        self.least_noise: Floats = _LEAST_NOISE * self._rms + 1e-150

    def residual(self, cues: Ints, amplitudes: Floats) -> Floats:
        return np.asarray((self.rows[cues] - amplitudes @ self.book.atoms) * self.known[cues])

    def noise_level(self, cues: Ints, left: Floats, count: Ints) -> Floats:
        """As given, or as the energy that is `left` by `count` atoms suggests."""
        free = np.maximum(self.entries[cues] - count, 1)
        level = np.sqrt(left / free) if self.noise is None else self.noise
        return np.asarray(np.maximum(level, self.least_noise[cues]))

    def reasons(self, cues: Ints, amplitudes: Floats) -> list[str]:
        """For each answer, why it is refused, or "" if it is accepted."""
        book, entries, count = self.book, self.entries[cues], np.count_nonzero(amplitudes, axis=1)
        residual = self.residual(cues, amplitudes)
        left, energy = np.vecdot(residual, residual), self.energy[cues]
        noise, reasons = self.noise_level(cues, left, count), [""] * len(cues)
        missed = np.sqrt(left / np.maximum(entries, 1))

        def refuse(failed: Bools, reason: Callable[[int], str]) -> None:
            for at in failed.nonzero()[0].tolist():
                reasons[at] = reasons[at] or reason(at)

        refuse(entries == 0, lambda _: "Every entry is missing; give some.")
        refuse(
            left > noise**2 * (entries + 5 * np.sqrt(2 * entries) + 10),
            lambda at: (
                f"The best code found misses the cue by {missed[at]:.3g} an entry, against a "
                f"noise of {noise[at]:.3g}; raise noise=, or leave it out to have it estimated."
            ),
        )
        most = np.minimum(book.sparsity or entries, entries // 2)
        refuse(
            count > most,
            lambda at: (
                f"The best code found has {_counted(count[at])}, and the sparsity and "
                f"{entries[at]} known entries allow {most[at]}; it needs more entries or a "
                "sparser message."
            ),
        )
        # Among so many codes, some fit a few entries by chance. And free amplitudes cannot tell
        # a cue of mere noise from a message of many small atoms.
        gain = (entries - count) * np.log(
            np.maximum(energy / (left + self.least_noise[cues] ** 2), 1)
        )
        by_chance = (gain < count * book.atom_cost + DECISIVE) & (count > 0)
        refuse(
            by_chance | ((book.values is None) & (left > energy / 2)),
            lambda at: (
                f"The best code found explains {1 - left[at] / energy[at]:.0%} of the cue's energy "
                f"with {_counted(count[at])} on {entries[at]} entries, too little to rule out "
                "chance; it needs less noise or more entries."
            ),
        )
        rest = np.flatnonzero([not reason for reason in reasons])
        if len(rest):
            found = self._search(cues[rest], amplitudes[rest], residual[rest], noise[rest])
            for at, reason in zip(rest, found, strict=True):
                reasons[at] = reason
        return reasons

    def _search(self, cues: Ints, amplitudes: Floats, residual: Floats, noise: Floats) -> list[str]:
        """The tests that look at other codes."""
        book, entries, count = self.book, self.entries[cues], np.count_nonzero(amplitudes, axis=1)
        left, atoms = np.vecdot(residual, residual), len(book.atoms)
        limit = np.minimum(book.sparsity or count + _SPARE_ATOMS, np.minimum(entries, atoms))
        # Some atom always fits the noise a little, so an atom beyond a rival's must earn its place.
        spared = np.maximum(count[:, None] - np.arange(limit.max() + 1), 0)
        margin = DECISIVE + book.atom_cost * spared
        allowance = margin * noise[:, None] ** 2
        if self.noise is None:  # each code gets the noise that suits it best
            free = (entries - count * (book.values is None))[:, None]
            floor = entries * self.least_noise[cues] ** 2
            allowance = np.maximum(left, floor)[:, None] * np.expm1(np.minimum(margin / free, 50))
        bars = left[:, None] + allowance
        same = _SAME_MESSAGE * self._rms[cues] + 1e-140
        close = np.maximum(_FILL_TOLERANCE * noise, same)
        # Rounding error is not white, and whatever explained it would give the same message.
        is_exact = np.abs(residual).max(axis=1) <= same
        sizes = list(zip(entries.tolist(), count.tolist(), strict=True))
        shares = np.array([_least_shares(*size, atoms) for size in sizes])
        # But further atoms that explain nearly all of it are faint atoms, and were lost.
        is_faint = np.abs(residual).max(axis=1) > 1e-12 * self._rms[cues]
        shares[is_exact] *= 1e-4 * is_faint[is_exact, None] * (np.arange(shares.shape[1]) > 0)
        correlation, energy = residual @ book.atoms.T, self.energy[cues]
        batch = search.Batch(
            amplitudes, residual, correlation, bars, limit, energy, same, close, shares
        )
        findings = self._examine(self.known[cues], batch)
        swings = noise * np.sqrt(DECISIVE * findings[:, search.FILL_VARIANCE])
        return [
            _not_noise(found, shares[at], sizes[at][1])
            or self._rivalled(found, left[at], is_exact[at], *sizes[at])
            or _unfilled(swings[at], close[at], int(found[search.FILL_ENTRY]))
            for at, found in enumerate(findings.tolist())
        ]

    def _examine(self, known: Bools, batch: search.Batch) -> Floats:
        """Cues with the same missing entries share a Gram matrix, which is then let go."""
        book, (atoms, n) = self.book, self.book.atoms.shape
        slots = int(batch.most_atoms.max()) + _FURTHER_ATOMS + 2
        work = search.Work(
            empty_fit(slots, atoms),
            empty_fit(slots, atoms),
            np.zeros(slots, np.int64),
            np.zeros(slots, np.int64),
            np.zeros((3, slots)),
            np.zeros((slots, slots)),
            np.zeros(n),
            np.zeros(atoms),
        )
        values = np.zeros(0) if book.values is None else book.values[book.values != 0]
        fixed = book.atoms, book.norms, book.reach, book.twin, values
        findings = np.zeros((len(known), search.FINDINGS))
        groups: dict[bytes, list[int]] = {}
        for at, pattern in enumerate(known):
            groups.setdefault(pattern.tobytes(), []).append(at)
        for group in groups.values():
            seen = known[group[0]]
            view = search.View(*fixed, seen, not seen.all(), *book.seen_through(seen))
            for first in range(0, len(group), _CUES_A_CALL):
                some = group[first : first + _CUES_A_CALL]
                found, part = findings[some], search.Batch._make(rows[some] for rows in batch)
                entry(search.examine_answers)(view, work, part, found)
                findings[some] = found
        return findings

    def _rivalled(
        self, found: list[float], left: float, is_exact: bool, entries: int, count: int
    ) -> str:
        atoms = int(found[search.RIVAL_ATOMS])
        if atoms == search.NOT_FOUND:
            return ""
        helps = ["less noise"] if self.noise or not is_exact else []
        helps += ["fewer missing entries"] * (entries < self.rows.shape[1])
        helps += ["a sparsity for the memory"] * (atoms > count and not self.book.sparsity)
        advice = "it needs " + ", or ".join([*helps, "atoms that are less alike"])
        if atoms == search.UNDECIDED:
            return (
                f"On {entries} known entries, too many codes come near the answer's "
                f"{_counted(count)} to rule them all out; {advice}."
            )
        return (
            f"Another code, of {_counted(atoms)} against the answer's {count}, fits about as well "
            f"(it misses the cue by {np.sqrt(found[search.RIVAL_ENERGY] / entries):.3g} an entry, "
            f"against {np.sqrt(left / entries):.3g}), and its message differs by up to "
            f"{found[search.RIVAL_DISTANCE]:.3g}; {advice}."
        )


def _not_noise(found: list[float], least_shares: Floats, count: int) -> str:
    further, left = int(found[search.FURTHER_ATOMS]), max(found[search.SHARE_LEFT], 0)
    if further == search.NOT_FOUND:
        return ""
    atoms = f"{further} more" if further else f"other sizes of these {count}"
    advice = (
        "it needs atoms that are less alike, or a message with fewer of them"
        if further
        else "check the alphabet and the cue's units"
    )
    return (
        f"What the answer's atoms leave is not noise, since {atoms} can explain {1 - left:.1%} of "
        f"it and noise would allow {1 - least_shares[further]:.1%}; {advice}."
    )


@functools.lru_cache(maxsize=4096)
def _least_shares(entries: int, count: int, atoms: int) -> Floats:
    """The least share of white noise that the answer's atoms leave, then any 1, 2, ... more.

    j fixed directions out of f leave a share that is Beta((f - j) / 2, j / 2), and the union
    bound covers the choice of atoms.
    """
    from scipy.special import betaincinv, comb

    free = entries - count
    further = np.arange(1, min(_FURTHER_ATOMS, free // 2, atoms - count) + 1)
    chance = _FALSE_ALARM / (comb(atoms - count, further) * (further + 1) * further)
    own = betaincinv(free / 2, count / 2, _FALSE_ALARM / 10) if count else 0.0
    shares = np.append(own, betaincinv((free - further) / 2, further / 2, chance))
    return np.pad(shares, (0, _FURTHER_ATOMS - len(further)))


def _unfilled(swing: float, close: float, entry: int) -> str:
    if swing <= close:
        return ""
    return (
        f"The known entries leave missing entry {entry} free to move by {swing:.3g}, and "
        f"{close:.3g} is allowed; it needs fewer missing entries, a sparsity or an alphabet."
    )


def _counted(atoms: int) -> str:
    return f"{atoms} atom{'s' * int(atoms != 1)}"

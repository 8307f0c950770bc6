"""The observer's search for another code that explains a cue about as well as the answer does.

A rival has the answer's atoms with other values, or lacks one of them, or has a further one.
So each atom in use is banned in turn, the further atoms that hide best are forced in, and each
time the cue is explained afresh by adding and swapping atoms. Least squares bounds what a set
of atoms can do from below; only a set that passes is tried with the alphabet's values.
"""

from __future__ import annotations

import math
from typing import NamedTuple, cast

import numpy as np

from ..inputs import Bools, Floats, Ints
from ..jit import subroutine
from .support_fit import DEPENDENT, Fit, add, copy_fit, drop, pin, price_moves, price_pairs

# The columns of a cue's findings.
FURTHER_ATOMS, SHARE_LEFT = 0, 1  # if so many more atoms leave too little of the residual
RIVAL_ATOMS, RIVAL_ENERGY, RIVAL_DISTANCE = 2, 3, 4
FILL_VARIANCE, FILL_ENTRY = 5, 6
_OPERATIONS, FINDINGS = 7, 8
# Values of FURTHER_ATOMS and RIVAL_ATOMS that are no counts.
NOT_FOUND, UNDECIDED = -1, -2

# No atom, or no slot. With a plain -1, numba would compile each callee a second time.
_NONE = cast(int, np.int64(-1))
_RIVAL_FOUND = -2
_STAND_INS = _FORCED_ATOMS = 6
# An atom hides behind others if they leave less than this share of its energy.
_HIDING = 0.5
# An answer is refused if trying its would-be rivals takes longer than this.
_MOST_OPERATIONS = 2e7
_GRAM_ROUNDING = 1e-11  # energies from the Gram matrix are good to this share of the cue's


class View(NamedTuple):
    """The codebook as cues with the same missing entries see it."""

    atoms: Floats  # (atoms, n)
    norms: Floats
    reach: Floats  # the most that each atom can add to an entry
    twin: Ints
    values: Floats  # the alphabet without zero; empty if there is none
    known: Bools  # (n,)
    has_gaps: bool
    gram: Floats
    partner: Ints  # each atom's nearest, twins aside
    nearest: Floats  # the cosine between the two
    coherence: float  # the largest of those


class Answer(NamedTuple):
    amplitudes: Floats  # (atoms,)
    residual: Floats  # (n,): zero where an entry is missing
    correlation: Floats  # (atoms,): with the residual
    bars: Floats  # a code of this many atoms is a rival below this energy; its length is the limit
    energy: float  # of the cue
    same: float  # messages that differ by no more in any entry are one
    close: float  # without an alphabet, how far a filled entry may be off
    findings: Floats


class Batch(NamedTuple):
    """As in `Answer`, with a row for each cue."""

    amplitudes: Floats
    residual: Floats
    correlation: Floats
    bars: Floats
    most_atoms: Ints  # in a rival
    energy: Floats
    same: Floats
    close: Floats
    least_shares: Floats  # of noise that a refit leaves, then 1, 2, ... more atoms; 0 for no test


class Work(NamedTuple):
    base: Fit  # on the answer's atoms
    fit: Fit
    trial: Ints  # (slots,): the atoms of a would-be rival
    choice: Ints  # (slots,): which value each has
    vectors: Floats  # (3, slots)
    factor: Floats  # (slots, slots)
    change: Floats  # (n,)
    rank: Floats  # (atoms,)


def examine_answers(view: View, work: Work, batch: Batch, findings: Floats) -> None:
    for cue in range(len(findings)):
        answer = Answer(
            batch.amplitudes[cue],
            batch.residual[cue],
            batch.correlation[cue],
            batch.bars[cue, : batch.most_atoms[cue] + 1],
            batch.energy[cue],
            batch.same[cue],
            batch.close[cue],
            findings[cue],
        )
        findings[cue, FURTHER_ATOMS] = findings[cue, RIVAL_ATOMS] = NOT_FOUND
        if not _fit_answer(view, answer, work.base):
            findings[cue, RIVAL_ATOMS] = UNDECIDED
        elif _leaves_noise(view, answer, work, batch.least_shares[cue]):
            if not len(view.values):
                _fill_variance(view, answer, work.base)
            _find_rival(view, answer, work)


@subroutine
def _fit_answer(view: View, answer: Answer, fit: Fit) -> bool:
    """It fits the residual and not the cue, which keeps a tiny energy exact."""
    fit.size[0], fit.energy[0] = 0, 0.0
    for value in answer.residual:
        fit.energy[0] += value * value
    for atom in range(len(view.atoms)):
        fit.outside[atom], fit.correlation[atom] = view.gram[atom, atom], answer.correlation[atom]
    for atom in range(len(view.atoms)):
        if answer.amplitudes[atom]:
            if fit.outside[atom] <= DEPENDENT:
                return False
            add(fit, view.gram, atom)
    for slot in range(fit.size[0]):
        fit.amplitudes[slot] += answer.amplitudes[fit.members[slot]]
    return True


@subroutine
def _leaves_noise(view: View, answer: Answer, work: Work, least_shares: Floats) -> bool:
    """Explain the residual greedily: by atoms, then by close pairs, which neither atom reveals."""
    fit, found, refitted, left = work.fit, answer.findings, work.base.energy[0], 0.0
    for value in answer.residual:
        left += value * value
    if least_shares[0] and refitted < least_shares[0] * left:
        found[FURTHER_ATOMS], found[SHARE_LEFT] = 0, refitted / left
        return False
    for stride in range(1, 3 if 1 - view.coherence**2 < _HIDING else 2):
        copy_fit(work.base, fit)
        for step in range(stride, len(least_shares), stride):
            if not least_shares[step]:
                break
            if stride == 1:
                price_moves(fit, _NONE)
            else:
                price_pairs(fit, view.gram, view.partner)
            first = _cheapest(fit.scratch)
            for atom in (first, view.partner[first] if stride == 2 else first):
                if fit.outside[atom] > DEPENDENT:
                    add(fit, view.gram, atom)
            if fit.energy[0] < least_shares[step] * refitted:
                found[FURTHER_ATOMS], found[SHARE_LEFT] = step, fit.energy[0] / refitted
                return False
    return True


@subroutine
def _fill_variance(view: View, answer: Answer, fit: Fit) -> None:
    """The largest variance of a filled entry over the noise's, with the worst further atom."""
    size, members = fit.size[0], fit.members
    for entry in range(len(view.known)):
        if view.known[entry]:
            continue
        variance = further = 0.0
        at_entry = view.atoms[:, entry]
        for i in range(size):
            for j in range(size):
                variance += at_entry[members[i]] * fit.inverse[i, j] * at_entry[members[j]]
        for atom in range(len(view.atoms) if size + 1 < len(answer.bars) else 0):
            unexplained = at_entry[atom]
            for slot in range(size):
                unexplained -= fit.regression[slot, atom] * at_entry[members[slot]]
            further = max(further, unexplained**2 / max(fit.outside[atom], 1e-15))
        if variance + further > answer.findings[FILL_VARIANCE]:
            answer.findings[FILL_VARIANCE], answer.findings[FILL_ENTRY] = variance + further, entry


@subroutine
def _find_rival(view: View, answer: Answer, work: Work) -> bool:
    base, fit, count = work.base, work.fit, work.base.size[0]
    discrete, has_room = len(view.values) > 0, count + 1 < len(answer.bars)
    copy_fit(base, fit)
    if discrete:
        if _try_atoms(view, answer, work, _NONE, _NONE, _NONE, 0.0):
            return True
        if has_room and _scan(view, answer, work, _NONE, _NONE, _NONE, 0.0) == _RIVAL_FOUND:
            return True
    for slot in range(count):
        if _replace(view, answer, work, slot):
            return True
    # Without an alphabet, a further atom that fits can alter only the missing entries.
    if not has_room or not (discrete or view.has_gaps):
        return False
    weakest = 2 * answer.close if count == 0 else np.inf
    for slot in range(count):
        weakest = min(weakest, abs(base.amplitudes[slot]))
    if discrete:
        weakest = np.inf
        for value in view.values:
            weakest = min(weakest, abs(value))
    for atom in range(len(view.atoms)):  # how well each hides behind those in use and one other
        shows = max(base.outside[atom], 0.0) * (1 - view.nearest[atom] ** 2)
        hides = shows < _HIDING and view.reach[atom] > answer.same and view.twin[atom] == atom
        size = view.norms[atom] if discrete else 1.0
        work.rank[atom] = size * size * shows if hides else np.inf
    for slot in range(count):
        work.rank[view.twin[base.members[slot]]] = np.inf
    for _ in range(_FORCED_ATOMS):
        atom = _cheapest(work.rank)
        if work.rank[atom] == np.inf:
            break
        work.rank[atom] = np.inf
        for sign in (-1.0, 1.0):
            amplitude = sign * weakest * (view.norms[atom] if discrete else 1.0)
            copy_fit(base, fit)
            pin(fit, view.gram, atom, amplitude)
            if _descend(view, answer, work, atom, atom, amplitude):
                return True
    return False


@subroutine
def _replace(view: View, answer: Answer, work: Work, slot: int) -> bool:
    """Ban one atom. Start without it, then from each of the atoms that best stand in for it."""
    base, fit, prices = work.base, work.fit, work.rank
    banned = view.twin[base.members[slot]]
    price_moves(base, slot)
    for atom in range(len(prices)):
        prices[atom] = np.inf if view.twin[atom] == banned else base.scratch[atom]
    without = base.energy[0] + base.amplitudes[slot] ** 2 / base.inverse[slot, slot]
    if _is_hopeless(view, answer, without, prices[_cheapest(prices)], base.size[0] - 1):
        return False
    for attempt in range(1 + _STAND_INS):
        copy_fit(base, fit)
        drop(fit, slot)
        if attempt:
            atom = _cheapest(prices)
            if prices[atom] > (base.energy[0] + without) / 2:
                break
            prices[atom] = np.inf
            if fit.outside[atom] > DEPENDENT:
                add(fit, view.gram, atom)
        if _descend(view, answer, work, banned, _NONE, 0.0):
            return True
    return False


@subroutine
def _is_hopeless(view: View, answer: Answer, energy: float, after_best: float, size: int) -> bool:
    """Whether the bar is out of reach even if every atom left to add gained as much as the best.

    Two atoms at a cosine c gain up to 1 / (1 - c) times as much together as apart, so where atoms
    are alike hardly anything is hopeless.
    """
    gap = energy - answer.bars[size] - _GRAM_ROUNDING * answer.energy
    atoms_left = len(answer.bars) - size  # one more than there is room for, to allow for a swap
    return bool(atoms_left * max(energy - after_best, 0.0) < gap * (1 - view.coherence - 1e-9))


@subroutine
def _descend(
    view: View, answer: Answer, work: Work, banned: int, forced: int, amplitude: float
) -> bool:
    """Swap atoms while that helps, add one, and so on. True if a rival turned up on the way."""
    fit, slack = work.fit, _GRAM_ROUNDING * (answer.energy + amplitude**2)
    for _ in range(4 * len(answer.bars)):
        size = fit.size[0] + (forced >= 0)
        fits = fit.energy[0] < answer.bars[size] + slack
        if fits and _try_atoms(view, answer, work, _NONE, _NONE, forced, amplitude):
            return True
        best, leaving, entering = fit.energy[0] * (1 - 1e-3) - slack, _NONE, _NONE
        if size + 1 < len(answer.bars):
            entering = _scan(view, answer, work, _NONE, banned, forced, amplitude)
            if entering == _RIVAL_FOUND:
                return True
            if entering < 0 or _is_hopeless(
                view, answer, fit.energy[0], fit.scratch[entering], size
            ):
                break
        for slot in range(fit.size[0]):
            atom = _scan(view, answer, work, slot, banned, forced, amplitude)
            if atom == _RIVAL_FOUND:
                return True
            if atom >= 0 and fit.scratch[atom] < best:
                best, leaving, entering = fit.scratch[atom], slot, atom
        if leaving >= 0:
            drop(fit, leaving)
        if entering < 0 or fit.outside[entering] <= DEPENDENT:
            break
        add(fit, view.gram, entering)
    return False


@subroutine
def _scan(
    view: View, answer: Answer, work: Work, slot: int, banned: int, forced: int, amplitude: float
) -> int:
    """The best atom to put in `slot`, or to add; or _RIVAL_FOUND, if one makes a rival."""
    fit = work.fit
    price_moves(fit, slot)
    size = fit.size[0] + (slot < 0) + (forced >= 0)
    bar = answer.bars[size] + _GRAM_ROUNDING * (answer.energy + amplitude**2)
    energies = fit.scratch
    pivot = 1 / fit.inverse[slot, slot] if slot >= 0 else 0.0
    row, leaving = fit.regression[max(slot, 0)], fit.amplitudes[max(slot, 0)]
    discrete = len(view.values) > 0
    matters = discrete or size <= work.base.size[0] or view.has_gaps
    best, least = _NONE, np.inf
    for atom in range(len(energies)):
        energy = energies[atom]
        if energy >= max(least, bar) or view.reach[atom] <= answer.same:
            continue
        allowed = view.twin[atom] != banned
        if allowed and energy < least:
            best, least = atom, energy
        if energy >= bar or not matters or atom == forced or not (allowed or discrete):
            continue
        if discrete:  # rounding the new atom alone costs this much
            free = max(fit.outside[atom] + row[atom] ** 2 * pivot, DEPENDENT)
            ideal = (fit.correlation[atom] + row[atom] * leaving * pivot) / free
            miss = np.inf
            for value in view.values:
                miss = min(miss, abs(value * view.norms[atom] - ideal))
            if free > DEPENDENT and energy + miss * miss * free >= bar:
                continue
        if _try_atoms(view, answer, work, slot, atom, forced, amplitude):
            return _RIVAL_FOUND
    return best


@subroutine
def _try_atoms(
    view: View, answer: Answer, work: Work, slot: int, atom: int, forced: int, amplitude: float
) -> bool:
    """Whether the fit's atoms, less `slot` and with `atom` and `forced`, can make a rival."""
    trial, size, discrete = work.trial, work.fit.size[0], len(view.values) > 0
    for kept in range(size):
        trial[kept] = work.fit.members[kept if kept != slot else size - 1]
    size -= slot >= 0
    trial[size] = atom
    size += atom >= 0
    trial[size] = forced
    size += forced >= 0
    if _out_of_time(answer, size * size * (size + 24) / 6):
        return True
    # With the Cholesky factor L of these atoms, the energy of x is `spent` + norm(L'x - q)^2.
    factor, q, x, spent = work.factor, work.vectors[0], work.vectors[1], work.vectors[2]
    spent[size] = answer.energy
    for i in range(size):
        q[i] = answer.correlation[trial[i]]
        for member in work.base.members[: work.base.size[0]]:
            q[i] += view.gram[trial[i], member] * answer.amplitudes[member]
        for j in range(i + 1):
            total = view.gram[trial[i], trial[j]]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            factor[i, j] = total / factor[j, j] if j < i else math.sqrt(max(total, 1e-14))
            q[i] = q[i] - factor[i, j] * q[j] if j < i else q[i] / factor[i, i]
        spent[size] -= q[i] * q[i]
    if not discrete:
        for i in range(size - 1, -1, -1):
            x[i] = amplitude if trial[i] == forced else _wanted(work, i, size) / factor[i, i]
        return _is_rival(view, answer, work, size)
    if size == 0:
        return _is_rival(view, answer, work, size)
    # Sphere decoding: choose values from the last atom back, while the energy stays in bounds.
    bar, i = answer.bars[size] + _GRAM_ROUNDING * answer.energy, size - 1
    work.choice[i] = -1
    while not _out_of_time(answer, 4.0 + size - i):
        work.choice[i] += 1
        if work.choice[i] == len(view.values):
            i += 1
            if i == size:
                return False
            continue
        x[i] = view.values[work.choice[i]] * view.norms[trial[i]]
        spent[i] = spent[i + 1] + (factor[i, i] * x[i] - _wanted(work, i, size)) ** 2
        spent[i] -= _GRAM_ROUNDING * x[i] ** 2
        if spent[i] < bar and i > 0:
            i -= 1
            work.choice[i] = -1
        elif spent[i] < bar and _is_rival(view, answer, work, size):
            return True
    return True


@subroutine
def _out_of_time(answer: Answer, operations: float) -> bool:
    answer.findings[_OPERATIONS] += operations
    if answer.findings[_OPERATIONS] > _MOST_OPERATIONS:
        answer.findings[RIVAL_ATOMS] = UNDECIDED
    return bool(answer.findings[RIVAL_ATOMS] == UNDECIDED)


@subroutine
def _wanted(work: Work, i: int, size: int) -> float:
    """Row i of q - L'x, over the atoms after i."""
    total = work.vectors[0, i]
    for later in range(i + 1, size):
        total -= work.factor[later, i] * work.vectors[1, later]
    return float(total)


@subroutine
def _is_rival(view: View, answer: Answer, work: Work, size: int) -> bool:
    """Judged on the entries themselves, since the Gram matrix is too coarse for clean cues."""
    change, count = work.change, work.base.size[0]
    change[:] = 0
    answer.findings[_OPERATIONS] += (size + count) * len(change) / 4
    rounding, joint = 0.0, count  # `joint` counts the atoms of both codes
    for index in range(size + count):
        atom = work.trial[index] if index < size else work.base.members[index - size]
        amplitude = work.vectors[1, index] if index < size else -answer.amplitudes[atom]
        rounding, joint = rounding + 1e-26 * amplitude**2, joint + (answer.amplitudes[atom] == 0)
        shape = view.atoms[atom]
        for entry in range(len(change)):
            change[entry] += amplitude * shape[entry]
    energy = moved = seen = hidden = 0.0
    for entry in range(len(change)):
        if view.known[entry]:
            energy += (answer.residual[entry] - change[entry]) ** 2
            moved, seen = moved + change[entry] ** 2, max(seen, abs(change[entry]))
        else:
            hidden = max(hidden, abs(change[entry]))
    if not energy < answer.bars[size] + rounding:
        return False
    if size > count and not len(view.values):
        # More free amplitudes always fit, but on the known entries they fit only noise. The
        # missing ones may move further, for as long as more of the same change stays unseen.
        if joint < len(answer.bars):
            margin = answer.bars[size] - work.base.energy[0] + rounding
            hidden *= math.sqrt(max(margin / (moved + rounding + 1e-300), 1))
        if not hidden > answer.close:
            return False
    elif max(seen, hidden) <= answer.same:
        return False
    answer.findings[RIVAL_ATOMS], answer.findings[RIVAL_ENERGY] = size, energy
    answer.findings[RIVAL_DISTANCE] = max(seen, hidden)
    return True


@subroutine
def _cheapest(prices: Floats) -> int:
    best, least = 0, np.inf
    for atom in range(len(prices)):
        if prices[atom] < least:
            best, least = atom, prices[atom]
    return best

"""Least squares on a set of atoms that changes one atom at a time, by the sweep operator.

Adding or dropping an atom takes (size of the set) x (all atoms) operations, and leaves what is
needed to price every further addition and swap.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..inputs import Floats, Ints
from ..jit import subroutine

# A unit atom with less squared norm than this outside the set counts as dependent on it.
DEPENDENT = 1e-10


class Fit(NamedTuple):
    """Arrays with a slot axis are in use up to `size[0]`."""

    size: Ints  # (1,)
    energy: Floats  # (1,): of the residual
    members: Ints  # (slots,)
    amplitudes: Floats  # (slots,)
    inverse: Floats  # (slots, slots): of the members' Gram matrix
    regression: Floats  # (slots, atoms): each atom's least-squares fit by the members
    outside: Floats  # (atoms,): the squared norm that this fit leaves of each atom
    correlation: Floats  # (atoms,): with the residual
    scratch: Floats  # (atoms,)


def empty_fit(slots: int, atoms: int) -> Fit:
    return Fit(
        np.zeros(1, np.int64),
        np.zeros(1),
        np.zeros(slots, np.int64),
        np.zeros(slots),
        np.zeros((slots, slots)),
        np.zeros((slots, atoms)),
        *np.zeros((3, atoms)),
    )


@subroutine
def copy_fit(source: Fit, fit: Fit) -> None:
    fit.size[0], fit.energy[0] = source.size[0], source.energy[0]
    for slot in range(fit.size[0]):
        fit.members[slot], fit.amplitudes[slot] = source.members[slot], source.amplitudes[slot]
        for other in range(fit.size[0]):
            fit.inverse[slot, other] = source.inverse[slot, other]
        _copy(source.regression[slot], fit.regression[slot])
    _copy(source.outside, fit.outside)
    _copy(source.correlation, fit.correlation)


@subroutine
def pin(fit: Fit, gram: Floats, atom: int, amplitude: float) -> None:
    """Take `amplitude` times `atom` out of the target. `scratch` gets its partial overlaps."""
    overlaps = fit.scratch
    _copy(gram[atom], overlaps)
    for slot in range(fit.size[0]):
        _add_multiple(overlaps, -gram[atom, fit.members[slot]], fit.regression[slot])
        fit.amplitudes[slot] -= amplitude * fit.regression[slot, atom]
    fit.energy[0] += amplitude * (amplitude * fit.outside[atom] - 2 * fit.correlation[atom])
    _add_multiple(fit.correlation, -amplitude, overlaps)


@subroutine
def add(fit: Fit, gram: Floats, atom: int) -> None:
    new, pivot = fit.size[0], 1 / fit.outside[atom]
    fit.members[new], fit.amplitudes[new] = atom, fit.correlation[atom] * pivot
    pin(fit, gram, atom, fit.amplitudes[new])
    row, overlaps, outside = fit.regression[new], fit.scratch, fit.outside
    for other in range(len(row)):
        row[other] = overlaps[other] * pivot
        outside[other] -= overlaps[other] * row[other]
    for slot in range(new):
        fit.inverse[slot, new] = fit.inverse[new, slot] = -fit.regression[slot, atom] * pivot
        for other in range(new):
            fit.inverse[slot, other] -= fit.inverse[slot, new] * fit.regression[other, atom]
    for slot in range(new):
        _add_multiple(fit.regression[slot], -fit.regression[slot, atom], row)
    fit.inverse[new, new], outside[atom], fit.size[0] = pivot, 0.0, new + 1


@subroutine
def drop(fit: Fit, slot: int) -> None:
    """The last member takes over the slot."""
    last, pivot = fit.size[0] - 1, 1 / fit.inverse[slot, slot]
    row, amplitude, outside = fit.regression[slot], fit.amplitudes[slot], fit.outside
    fit.energy[0] += amplitude * amplitude * pivot
    _add_multiple(fit.correlation, amplitude * pivot, row)
    for atom in range(len(row)):
        outside[atom] += row[atom] * row[atom] * pivot
    for kept in range(last + 1):
        if kept != slot:
            share = fit.inverse[kept, slot] * pivot
            fit.amplitudes[kept] -= share * amplitude
            _add_multiple(fit.regression[kept], -share, row)
            _add_multiple(fit.inverse[kept], -share, fit.inverse[slot])
    fit.members[slot], fit.amplitudes[slot] = fit.members[last], fit.amplitudes[last]
    _copy(fit.regression[last], row)
    _copy(fit.inverse[last], fit.inverse[slot])
    for kept in range(last):
        fit.inverse[kept, slot] = fit.inverse[kept, last]
    fit.size[0] = last


@subroutine
def price_moves(fit: Fit, slot: int) -> None:
    """Into `scratch`: the energy with each atom in the place of `slot`, or added if it is -1."""
    pivot = 1 / fit.inverse[slot, slot] if slot >= 0 else 0.0
    amplitude, row = fit.amplitudes[max(slot, 0)], fit.regression[max(slot, 0)]
    without = fit.energy[0] + amplitude * amplitude * pivot
    energies, correlation, outside = fit.scratch, fit.correlation, fit.outside
    for atom in range(len(row)):
        along = correlation[atom] + row[atom] * amplitude * pivot
        free = outside[atom] + row[atom] * row[atom] * pivot
        gain = along * along / max(free, DEPENDENT)
        energies[atom] = without - (gain if free > DEPENDENT else 0.0)
    for member in fit.members[: fit.size[0]]:
        energies[member] = np.inf


@subroutine
def price_pairs(fit: Fit, gram: Floats, partner: Ints) -> None:
    """Into `scratch`: the energy with each atom and its partner added."""
    for atom, other in enumerate(partner):
        overlap = gram[atom, other]
        for slot in range(fit.size[0]):
            overlap -= gram[fit.members[slot], atom] * fit.regression[slot, other]
        share = overlap / max(fit.outside[atom], DEPENDENT)
        along = fit.correlation[other] - share * fit.correlation[atom]
        free = fit.outside[other] - share * overlap
        fit.scratch[atom] = np.inf
        if min(free, fit.outside[atom]) > DEPENDENT:
            gain = fit.correlation[atom] ** 2 / fit.outside[atom] + along * along / free
            fit.scratch[atom] = fit.energy[0] - gain


@subroutine
def _copy(source: Floats, values: Floats) -> None:
    for index in range(len(values)):
        values[index] = source[index]


@subroutine
def _add_multiple(values: Floats, factor: float, other: Floats) -> None:
    for index in range(len(values)):
        values[index] += factor * other[index]

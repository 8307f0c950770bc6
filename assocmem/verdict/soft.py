"""The verdict under soft constraints, and each entry's uncertainty. It only observes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..graph.whitening import Whitening
from ..inputs import Bools, Floats, Ints
from .calibration import UNCHECKED, Entries, Levels
from .reasons import entries_in_words

# A rival counts unless it is at least this many times less likely.
_ODDS = 100.0
# Swapping a correction matters from this many thresholds in size: if it is larger than the
# uncertainty of the other replaced entries together, and if it is not.
_MATERIAL = 1.5, 4.0
# A cue's own noise level is drawn toward the examples' as if by this many entries.
_PRIOR_ENTRIES = 5
_MOST_CHANGED = 0.4
_POWER_STEPS = 12

_FINDINGS = np.dtype(
    [(name, np.int64) for name in ("known", "changed", "entry", "rival", "centre")]
    + [(name, float) for name in ("misfit", "of_changes", "left", "noise", "coupling", "margin")]
)


class Repair(NamedTuple):
    """Where the network ended. Each is (cues, n), in scaled entries."""

    values: Floats  # the cue; 0 where it has no value
    error: Floats
    inbox: Floats  # B'(r - B error)
    changed: Bools
    unknown: Bools  # missing or infinite


class Findings(NamedTuple):
    by_cue: NDArray[Any]
    added: Floats  # (cues, n): the variance that other replaced entries add to each one's own


@dataclass(frozen=True)
class SoftJudge:
    whitening: Whitening
    entries: Entries
    levels: Levels

    def examine(self, repair: Repair) -> Findings:
        values, error, inbox, changed, unknown = repair
        entries, replaced = self.entries, changed | unknown
        found, added = np.zeros(len(values), _FINDINGS), np.zeros(values.shape)
        found["known"] = np.sum(~unknown & ~entries.unchecked, axis=1)
        found["changed"], found["margin"] = changed.sum(axis=1), np.inf
        kept = found["known"] - found["changed"]
        energy = np.vecdot(values - error, inbox).clip(0) / self.levels.energy
        found["left"] = energy / kept.clip(1)
        found["noise"] = np.sqrt((energy + _PRIOR_ENTRIES) / (kept + _PRIOR_ENTRIES))
        # A changed entry counts against the cue, unless few examples have such a value there.
        scores = entries.scores(values - error, inbox, ~replaced) + changed * error * entries.norms
        counted = ~unknown & ~(changed & entries.is_rare(values))
        misfits = entries.misfits(scores, values, counted)
        found["of_changes"] = np.vecdot(misfits, changed)
        found["misfit"] = (
            misfits.sum(axis=1) - (1 - self.levels.change_weight) * found["of_changes"]
        )
        for cue in np.flatnonzero(replaced.any(axis=1)):
            nodes = np.flatnonzero(replaced[cue])
            variances, times = self.whitening.given_the_rest(nodes)
            added[cue, nodes] = (variances - entries.norms[nodes] ** -2).clip(0)
            if 0 < found["changed"][cue] < kept[cue]:
                corrections = _Corrections(nodes, changed[cue, nodes], np.sqrt(variances), times)
                corrections.find_coupling(found[cue])
                self._find_rival(corrections, error[cue], inbox[cue], found[cue])
        return Findings(found, added)

    def _find_rival(self, own: _Corrections, error: Floats, inbox: Floats, found: Any) -> None:
        """The best answer that keeps one changed entry as given, and changes another instead."""
        norms, nodes, noise = self.entries.norms, own.nodes, max(found["noise"], 1)
        scores, spread = error[nodes] / own.std, self.entries.spread[nodes]
        sizes = abs(error[nodes]) * norms[nodes] / (noise * self.entries.lone_threshold[nodes])
        others_doubt = np.sum((noise * own.std / spread) ** 2) - (noise * own.std / spread) ** 2
        dominates = (error[nodes] / spread) ** 2 > others_doubt
        large = own.changed & (sizes > np.where(dominates, *_MATERIAL))
        needless = np.flatnonzero(large & (scores**2 / (2 * noise**2) < np.log(_ODDS)))
        if len(needless) and found["changed"] > 1:  # another changed entry could take it all
            at = needless[sizes[needless].argmax()]
            is_at = np.arange(len(nodes)) == at
            partner = np.argmax(abs(own.times(1.0 * is_at)) / own.std * (own.changed & ~is_at))
            found["margin"] = scores[at] ** 2 / (2 * noise**2)
            found["entry"], found["rival"] = nodes[at], nodes[partner]
            return
        others = self.whitening.stand_ins(nodes, own.std[large] ** 2)
        others[nodes] = False
        if not (large.any() and others.any()):
            return
        rivals = np.flatnonzero(others)
        overlaps = self.whitening.overlaps(nodes, rivals)
        response = own.times(overlaps)
        unexplained = (norms[rivals] ** 2 - np.einsum("sl,sl->l", response, overlaps)).clip(1e-15)
        shared, lost = response[large] / own.std[large, None], scores[large]
        regained = (inbox[rivals] + shared * lost[:, None]) ** 2 / (unexplained + shared**2)
        best = regained.argmax(axis=1)
        margins = (lost**2 - regained[np.arange(len(best)), best]) / (2 * noise**2)
        worst = margins.argmin()
        found["margin"] = margins[worst]
        found["entry"], found["rival"] = nodes[large][worst], rivals[best[worst]]

    def std(self, findings: Findings, replaced: Bools) -> Floats:
        """An entry that was kept has its noise level, within which an error would go unseen."""
        entries, levels = self.entries, self.levels
        variances = levels.noise_factor * (entries.norms**-2 + levels.gap_factor * findings.added)
        std: Floats = np.sqrt(variances) * findings.by_cue["noise"][:, None]
        std[:, entries.unchecked] = replaced[:, entries.unchecked] / UNCHECKED
        return std

    def reasons(self, found: NDArray[Any], labels: Sequence[Any] | None) -> dict[int, str]:
        """For each cue that is not ok."""
        levels, reasons = self.levels, {}
        tests = (
            (found["known"] == 0, _EMPTY),
            (found["changed"] > _MOST_CHANGED * found["known"], _TOO_MANY),
            (~(found["misfit"] <= levels.most_misfit), _FOREIGN),
            (~(found["left"] <= levels.most_energy), _NOISY),
            (found["margin"] < np.log(_ODDS), _RIVAL),
            (found["coupling"] > levels.most_coupling, _COUPLED),
        )
        for failed, sentence in reversed(tests):
            for cue in np.flatnonzero(failed).tolist():
                figures = dict(zip(_FINDINGS.names or (), found[cue].item(), strict=True))
                for name in ("entry", "rival", "centre"):
                    figures[name] = entries_in_words([figures[name]], labels)
                odds = np.exp(np.clip(figures["margin"], -50, 50))
                reasons[cue] = sentence.format(**figures, **vars(levels), odds=odds, least=_ODDS)
        return reasons


class _Corrections(NamedTuple):
    """One cue's replaced entries, and their covariance given the others."""

    nodes: Ints
    changed: Bools  # as opposed to filled
    std: Floats
    times: Callable[[Floats], Floats]

    def find_coupling(self, found: Any) -> None:
        """The top eigenvalue of the changed entries' correlation: how many move as one."""
        if found["changed"] < 2:
            return
        weights = self.changed / self.std
        vector = self.changed * (1 + np.cos(np.arange(len(weights))) / 2)
        for _ in range(_POWER_STEPS):
            vector = weights * self.times(weights * vector / np.sqrt(vector @ vector))
        found["coupling"], found["centre"] = (
            np.sqrt(vector @ vector),
            self.nodes[abs(vector).argmax()],
        )


_EMPTY = "No entry that the constraints check is known, so the answer is the examples' mean."
_TOO_MANY = (
    "The answer changes {changed:,} of the {known:,} known entries, so too few are left to vouch "
    "for it; check that this is the right memory."
)
_FOREIGN = (
    "The cue is unlike the examples: with its {changed:,} changed entries counted, its misfit is "
    "{misfit:.2g}, where {most_misfit:.2g} is allowed; check that this is the right memory."
)
_NOISY = (
    "The entries that were kept miss the constraints with {left:.2g} times the usual energy, "
    "where {most_energy:.2g} is allowed; the cue is noisier than the examples, or errors remain."
)
_RIVAL = (
    "Changing {rival} in place of {entry} explains the cue about as well: the odds for this answer "
    "are {odds:.2g} to 1, where {least:.0f} are needed; a third entry that checks them would help."
)
_COUPLED = (
    "The changed entries around {centre} are close to a valid message, so the error may lie in "
    "their neighbours instead: their coupling is {coupling:.2g}, where {most_coupling:.2g} is "
    "allowed; marking a known burst as missing would help."
)

"""All that the pictures say in words, so that a page and a film say the same."""

from __future__ import annotations

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from .restoration import CORRECTED, WRONG, typical
from .stage import LAYERS
from .story import CURVE_LIMITS, Story

STEPS = (
    "constraint nodes take in what the message nodes sent",
    "message nodes take in what the constraint nodes sent",
    "message nodes set their estimates",
)
# An answer this near the stored message counts as that message.
_EXACT = 1e-6
_MOST_CUES = 50

_FAULTS = {
    "weight_bits": "{}-bit weights",
    "message_bits": "{}-bit messages",
    "state_bits": "{}-bit states",
    "full_scale": "saturation at {:g}",
    "node_noise": "noise of {:g} on what nodes send",
    "edge_noise": "noise of {:g} on each edge",
    "drop": "{percent} of messages lost",
    "lost": "a lost message counts as {}",
    "delay": "a {}-round delay",
    "update": "nodes act in {percent} of rounds",
    "asymmetry": "backward weights {percent} off",
    "mismatch": "weights {percent} off",
    "prune": "the weakest {percent} of edges pruned",
    "integer": "integer arithmetic",
}
_HEADLINES = {
    "recalled": "Recalled in {}.",
    "ambiguous": "Not recalled: the answer after {} cannot be trusted.",
    "out_of_rounds": "Out of rounds: it had not finished after {}.",
    "diverged": "Diverged: the values blew up, and the run ended after {}.",
    "settled": "Settled after {}: the residual had reached its floor.",
    "done": "Stopped after {}, as asked.",
    "": "The trace ends after {}.",
}


class Event(NamedTuple):
    round: int  # after which it came
    kind: str  # "stage", "new cue" or "lesion"
    text: str


class Ending(NamedTuple):
    tone: str  # "good", "bad" or "open"
    headline: str
    detail: str


def counted(count: Any, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def protocols(story: Story) -> str:
    names = [name for name, _ in groupby(stage.trace.protocol for stage in story.stages)]
    return ", then ".join(names) if len(names) < 4 else " and ".join(dict.fromkeys(names))


def title(story: Story) -> str:
    m, n = story.trace.graph.shape
    return f"{protocols(story)}: {counted(n, 'message node')}, {counted(m, 'constraint node')}"


def hardware(story: Story) -> str:
    trace = story.trace
    faults = [
        _FAULTS.get(name, f"{name} = {{}}").format(
            value, percent=percent(value) if isinstance(value, int | float) else ""
        )
        for name, value in (trace.hardware or {}).items()
        if name != "seed" and not name.startswith("dead")
    ]
    if trace.died is not None and any(counts := [int(sum(died == 0)) for died in trace.died]):
        faults.append(f"{_nodes(counts)} dead from the start")
    if story.lesions:
        faults.append(counted(len(story.lesions), "lesion"))
    return f"Hardware: {', '.join(faults)}" if faults else "Ideal hardware"


def _nodes(counts: Any) -> str:
    named = zip(counts, LAYERS, strict=True)
    return " and ".join(counted(count, f"{layer} node") for count, layer in named if count)


def events(story: Story) -> list[Event]:
    found = [
        Event(int(after), "stage", f"stage {index + 1}, {stage.trace.protocol}")
        for index, (after, stage) in enumerate(zip(story.first_rounds, story.stages, strict=True))
        if len(story.stages) > 1
    ]
    # A long stream's cues would cover the time line. Each round's caption still names its cue.
    for index, after in enumerate(
        story.presented[: None if len(story.presented) <= _MOST_CUES else 0]
    ):
        found.append(Event(int(after), "new cue", f"cue {index + 2} is presented"))
    found += [
        Event(after, "lesion", f"lesion of {_nodes(n)}") for after, n in story.lesions.items()
    ]
    return sorted(found, key=lambda event: event.round)


def moment(story: Story, row: int) -> str:
    """Where a row is on the time line."""
    text, stage = f"round {story.rounds[row]:,} of {story.rounds[-1]:,}", story.at(row)[0]
    if len(story.stages) > 1:
        text += f", stage {story.stage_of[row] + 1} of {len(story.stages)} ({stage.trace.protocol}"
        text += ", on whitened entries, so the recall waits)" if story.is_whitened(stage) else ")"
    if len(story.presented):
        text += f", cue {story.cue_of[row] + 1:,} of {len(story.presented) + 1:,}"
    is_mean = int(row) == story.last and story.trace.mean is not None
    return text + " (the recall is the mean of the last rounds)" * is_mean


def mark_names(story: Story) -> dict[str, str]:
    """For the legend."""
    each, names = story.restorations, {}
    if story.entry_side and not story.has_truth:
        names["corrected"] = "changed or filled in"
    elif any(entries.damaged.any() for entries in each):
        names["corrected"] = "corrected" if story.has_truth else "filled in"
    if story.has_truth:
        names["wrong"] = "wrong"
    if any(entries.missing.any() for entries in each):
        names["missing"] = "missing"
    return names


def entry_axis(story: Story) -> str:
    return "entry (each on its own scale)" if story.units else "entry"


def tally(story: Story, row: int, marks: Any) -> str:
    corrected, wrong = (np.count_nonzero(marks == mark) for mark in (CORRECTED, WRONG))
    done = f"{corrected:,} {'corrected' if story.has_truth else 'changed'}"
    if not story.entry_side:
        stage, own = story.at(row)
        done = f"{counted(np.count_nonzero(stage.trace['estimate'][own]), 'atom')} in use"
        done = "whitening" if story.is_whitened(stage) else done
    return f"{done}, {counted(wrong, 'entry', 'entries')} wrong" if story.has_truth else done


def ending(story: Story) -> Ending:
    status = "diverged" if story.diverged else story.ending.status if story.ending else ""
    headline = _HEADLINES[status].format(counted(int(story.rounds[-1]), "round"))
    reason = story.ending.reason if story.ending else ""
    sentences = [reason[:1].upper() + reason[1:].rstrip(".") + "."] if reason else []
    tone = {"recalled": "good", "settled": "open", "done": "open", "": "open"}.get(status, "bad")
    if status == "recalled":
        sentences.append("The answer passed the memory's tests.")
    is_whole = not np.isnan(story.stages[0].trace.cue).any()
    is_clean = story.is_clean and story.entry_side and is_whole
    if is_clean:
        sentences.append("The cue is clean: it met every constraint as it came.")
    if story.has_message and not (story.diverged and len(story.stages) == 1):
        sentences.append(_changes(story))
        if story.has_truth:
            text, is_exact, wrong = _comparison(story)
            sentences.append(text)
            if tone == "open":
                tone = "good" if is_exact else "bad" if wrong else "open"
            elif tone == "good" and wrong:
                tone = "open"
    if not is_clean and status != "recalled":
        sentences.append(_residual(story, is_going=status in ("done", "out_of_rounds", "")))
    is_short = story.curves.values["residual"][-1] > _EXACT and not story.diverged
    if story.trace.protocol == "IST" and tone != "good" and is_short and story.rounds[-1]:
        sentences.append("IST's penalty shrinks every estimate, so IST alone is never exact.")
    if story.ending and story.ending.later_stages:
        sentences.append(
            f"{counted(story.ending.later_stages, 'later stage')} found nothing better; "
            "to see one, animate it from result.stages."
        )
    return Ending(tone, headline, " ".join(filter(None, sentences)))


def _residual(story: Story, is_going: bool) -> str:
    curves = story.curves
    residual = curves.values["residual"][story.cue_of[curves.rows] == story.cue_of[-1]]
    last, earlier = residual[-1], residual[: -1 - len(residual) // 10].min(initial=1e30)
    size = percent(last) if 1e-5 <= last <= 1 else f"{last:.2g} times"
    size = dict(zip(CURVE_LIMITS, ("under ", "over "), strict=True)).get(last, "") + size
    reference = curves.reference.replace("the start", "its first size")
    falling = ", and is still falling" * bool(
        _EXACT < last < 0.95 * earlier and is_going and len(residual) > 1
    )
    return f"The residual ends at {size}{' of' * size.endswith('%')} {reference}{falling}."


def _changes(story: Story) -> str:
    entries, answer = story.restoration(story.last), story.recalled(story.last)
    if story.stages[0].learns:
        first, last = story.trace["weight"][[0, -1]]
        moved = float(np.linalg.norm(last - first) / (np.linalg.norm(first) or 1))
        return f"Plasticity moved the weights by {percent(moved)} of their size."
    if not story.entry_side:
        return f"The answer uses {counted(np.count_nonzero(story.trace['estimate'][-1]), 'atom')}."
    changed = np.count_nonzero(entries.changed(answer) & ~entries.missing)
    filled = np.count_nonzero(entries.missing)
    text = f"The network changed {counted(changed, 'entry', 'entries') if changed else 'no entry'}"
    largest = np.abs(answer - entries.cue)[~entries.missing].max(initial=0)
    if changed and largest < 1e-3 * typical(entries.cue):  # as on a cue that was only rounded
        text += f" by at most {largest:.1g}"
    return text + (f" and filled in {filled:,}." if filled else ".")


def _comparison(story: Story) -> tuple[str, bool, int]:
    """The answer beside the stored message: in words, whether it is exact, how many are wrong."""
    entries, answer = story.restoration(story.last), story.recalled(story.last)
    assert entries.truth is not None
    miss, size, before = (
        float(np.linalg.norm(values))
        for values in (answer - entries.truth, entries.truth, np.nan_to_num(entries.cue))
    )
    wrong = int(np.count_nonzero(entries.marks(answer) == WRONG))
    if not wrong and miss <= _EXACT * (size or before):
        return "The recall is the stored message.", True, 0
    share = miss / (size or before or 1)
    amount = percent(share) if 1e-6 <= share < 100 else f"{share:.1e}"
    text = f"The recall is {amount} off the stored message"
    if not size:
        text = f"The recall has {amount} of the cue's error left"
    return (
        text + (f", and wrong in {counted(wrong, 'entry', 'entries')}." if wrong else "."),
        False,
        wrong,
    )

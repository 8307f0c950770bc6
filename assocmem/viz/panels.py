"""The course of a run. `show` brings a panel to a moment and returns what moved."""

from __future__ import annotations

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from . import style, words
from .diagram import Moment
from .story import Story


def round_axis(ax: Axes, last: int, is_even: bool) -> None:
    """A long run in which most happens early gets a logarithmic axis."""
    if last > 500 and not is_even:
        ax.set_xscale("symlog", linthresh=1, linscale=0.7)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set_xlim(0, max(last, 1))


def mark_events(ax: Axes, story: Story) -> None:
    for kind, (colour, dashes) in style.EVENTS.items():
        if rounds := [e.round for e in words.events(story) if e.kind == kind and e.round]:
            label = "new stage" if kind == "stage" else kind
            across = ax.get_xaxis_transform()
            ax.vlines(rounds, 0, 1, colour, dashes, lw=1, transform=across, label=label)


class Curves:
    """The residual and the error, round by round."""

    def __init__(self, ax: Axes, story: Story) -> None:
        self.curves, self.rounds = story.curves, story.rounds[story.curves.rows]
        self.lines = {}
        for name, curve in self.curves.values.items():
            ax.plot(self.rounds, curve, color=style.FAINT, label="to come" * (name == "residual"))
            colour, dashes = (style.PURPLE, "--") if name == "residual" else (style.BLUE, "-")
            (self.lines[name],) = ax.plot([], [], dashes, c=colour, lw=2, marker="o", label=name)
        ax.set_yscale("log")
        low, high = ax.get_ylim()
        ax.set_ylim(min(low, 0.08), max(high, 1.3))
        mark_events(ax, story)
        round_axis(ax, int(self.rounds[-1]), story.is_even)
        style.tidy(ax, "round", f"relative to {self.curves.reference}")
        style.legend_above(ax, 3)

    def show(self, moment: Moment) -> list[Artist]:
        count = int(np.searchsorted(self.curves.rows, moment.row_of(3), side="right"))
        for name, line in self.lines.items():
            line.set_data(self.rounds[:count], self.curves.values[name][:count])
            line.set(markevery=[count - 1], clip_on=False)
        return [*reversed(self.lines.values())]  # the dashed one on top

"""The frames of a GIF or a video."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ..errors import InputError
from ..inputs import one_of
from . import style, words
from .diagram import Diagram, Moment, Potentials
from .message import Images, Signals
from .panels import Curves
from .raster import Raster
from .story import SMALL, Story

_FLIGHT = (0.25, 0.5, 0.75, 1.0)
_FRAMES_A_ROUND = 2 * len(_FLIGHT) + 2
# Inches: what one panel needs, and the height of a line of text.
_PANEL, _LINE = (5.4, 2.7), 0.2
# With more nodes, some node in every row of a raster has a large estimate, and it tells nothing.
_CROWDED = 5000
# These show one stage's graph, and are drawn anew when that changes.
_BY_STAGE = {"graph": Diagram, "potentials": Potentials}


def chosen_panels(story: Story, panels: Sequence[str] | str | None) -> list[str]:
    """A state's name stands for its raster."""
    spikes = story.stages[-1].spiking
    if panels is None:
        nodes = [*spikes, "estimate", "residual"][:2]
        if not spikes and len(story.trace.messages) > _CROWDED:
            nodes = ["residual"]
        if story.is_small:
            nodes = ["graph", [*spikes, "potentials"][0]]
        return [*["message"] * story.has_message, "curves", *nodes[: 1 if story.shape else 2]]
    names = [panels] if isinstance(panels, str) else list(dict.fromkeys(panels))
    states = [name for stage in story.stages for layer in stage.trace.layers for name in layer]
    if not names:
        raise InputError("panels must name at least one panel, got none")
    for name in names:
        one_of("a panel", name, dict.fromkeys(["message", "curves", *_BY_STAGE, *states]))
        if name in _BY_STAGE and not story.is_small:
            raise InputError(f"the {name} panel takes up to {SMALL} nodes a layer; leave it out")
        if name == "message" and not story.has_message:
            raise InputError("the message panel needs all message nodes; record them all")
    return names


class Film:
    """Only what moves is drawn again for each frame."""

    def __init__(
        self, story: Story, most_frames: int, size: tuple[int, int], panels: Any = None
    ) -> None:
        self.story, self.size, self.names = story, size, chosen_panels(story, panels)
        self.moments = _moments(story, most_frames, "graph" in self.names)
        self._stepped = {moment.row for moment in self.moments if moment.step < 3}
        width, height = size

        def dots_per_inch(layout: list[list[str]]) -> float:
            needed = len(layout[0]) * _PANEL[0] + 0.4, len(layout) * _PANEL[1] + 1.6
            return min(width / needed[0], height / needed[1])

        layouts = [_layout(story, self.names, count + 1) for count in range(len(self.names))]
        layout: Any = max(layouts, key=dots_per_inch)
        dpi = dots_per_inch(layout)
        # The canvas rounds its size down.
        inches = (width + 0.01) / dpi, (height + 0.01) / dpi
        figure = self.figure = Figure(inches, dpi=dpi, facecolor="white")
        self.canvas = cast(Any, FigureCanvasAgg(figure))
        figure.set_layout_engine("constrained", rect=self._write_texts(*inches), h_pad=0.06)
        self.axes: Any = figure.subplot_mosaic(layout)
        self.panels: dict[str, Any] = {name: self._panel(name, 0) for name in self.names}
        self._draw_background(self.moments[0])
        figure.set_layout_engine("none")

    def _write_texts(self, width: float, height: float) -> tuple[float, ...]:
        """Returns the part of the figure that they leave."""
        story, figure, ending = self.story, self.figure, words.ending(self.story)
        top = height - 0.06

        def write(text: str, at: float, size: float, **looks: Any) -> tuple[Any, float]:
            lines = textwrap.wrap(text, int((width - 0.2) * 118 / size))
            looks |= {"transform": figure.dpi_scale_trans, "va": "top", "parse_math": False}
            artist = figure.text(0.1, at, "\n".join(lines), size=size, **looks)
            return artist, _LINE * len(lines) * size / 11

        top -= write(words.title(story), top, 11, weight="bold")[1]
        top -= write(words.hardware(story), top, 9, color="#555555")[1]
        self.caption = write("", top, 10)[0]
        self._letters = int((width - 0.2) * 12.5)
        top -= _LINE * max(self._caption(moment).count("\n") + 1 for moment in self.moments)
        detail, bottom = write(ending.detail, 0, 9)
        detail.set_y(bottom + 0.04)
        headline, room = write(
            ending.headline, 0, 10, weight="bold", color=style.TONES[ending.tone]
        )
        headline.set_y(bottom := bottom + room + 0.06)
        self.ending = [headline, detail]
        return 0, bottom / height, 1, (top - bottom) / height

    def _panel(self, name: str, row: int) -> Any:
        ax, story = self.axes[name], self.story
        if name in _BY_STAGE:
            ax.clear()
            return _BY_STAGE[name](ax, story, row)
        if name == "message":
            return Images(ax, story) if story.shape else Signals(ax, story)
        return Curves(ax, story) if name == "curves" else Raster(ax, story, name)

    def _look(self, moment: Moment) -> Any:
        stage = self.story.at(moment.row)[0]
        return (stage.key, stage.trace.protocol) if _BY_STAGE.keys() & self.panels else None

    def _draw_background(self, moment: Moment) -> None:
        moving = [*self._moving(moment), *self.ending]
        for artist in moving:
            artist.set_visible(False)
        self.canvas.draw()
        self.background, self._drawn = (
            self.canvas.copy_from_bbox(self.figure.bbox),
            self._look(moment),
        )
        for artist in moving:
            artist.set_visible(True)

    def _caption(self, moment: Moment) -> str:
        story, row = self.story, moment.row
        text = words.moment(story, row)
        if row in self._stepped:
            text += f", step {moment.step}: {words.STEPS[moment.step - 1]}"
        elif story.has_message:
            marks = story.restoration(row).marks(story.recalled(row))
            text += f": {words.tally(story, row, marks)}"
        return textwrap.fill(text, self._letters)

    def _moving(self, moment: Moment) -> list[Any]:
        self.caption.set_text(self._caption(moment))
        return [self.caption, *(a for panel in self.panels.values() for a in panel.show(moment))]

    def frame(self, moment: Moment) -> Image.Image:
        if self._look(moment) != self._drawn:
            self.panels |= {
                name: self._panel(name, moment.row) for name in _BY_STAGE.keys() & self.panels
            }
            self._draw_background(moment)
        self.canvas.restore_region(self.background)
        for artist in self._moving(moment) + self.ending * (moment == self.moments[-1]):
            self.figure.draw_artist(artist)
        return Image.fromarray(np.asarray(self.canvas.buffer_rgba())).convert("RGB")


def _layout(story: Story, names: list[str], columns: int) -> list[list[str]]:
    """Images get a row of their own, and the last panel fills its row."""
    own_row = ["message"] if story.shape and "message" in names else []
    rest = [name for name in names if name not in own_row]
    cells = own_row * columns + rest + rest[-1:] * (-len(rest) % columns)
    return [cells[at : at + columns] for at in range(0, len(cells), columns)]


def _moments(story: Story, most: int, has_graph: bool) -> list[Moment]:
    """On a graph the first rounds go step by step, in up to half of the frames."""
    rounds, slow = story.stages[0].trace.rounds, 0
    if has_graph and len(rounds) > 1 and rounds[1] == 1:
        slow = min(len(rounds) - 1, most // 2 // _FRAMES_A_ROUND)
    moments = [Moment(0)]
    for row in range(1, slow + 1):
        moments += [Moment(row, step, travelled) for step in (1, 2) for travelled in _FLIGHT]
        moments += [Moment(row)] * (1 + (row < story.last))
    rest = story.spread(most - len(moments) + 1)
    return moments + [Moment(int(row)) for row in rest[rest > slow]]

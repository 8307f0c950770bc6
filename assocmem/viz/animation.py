"""Animating a trace: GIF, MP4, or an interactive page."""

from __future__ import annotations

import html
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import number, one_of, whole
from ..io.files import replacing, writable
from ..progress import progress_bar
from . import words
from .page import MOST_MEGABYTES, page
from .story import Story

# The last frame says how the run ended, which takes a while to read.
_HOLD_SECONDS = 4


@dataclass(frozen=True, repr=False)
class Animation:
    """What `animate` returns. In a notebook it plays inline, as the interactive page.

    Attributes
    ----------
    story
        The run, arranged for drawing.
    path : Path or None
        The file that was written.
    megabytes : float
        The size that the page aims to stay under.
    """

    story: Story
    path: Path | None
    megabytes: float

    def _repr_html_(self) -> str:
        source = html.escape(page(self.story, self.megabytes))
        looks = 'width="100%" height="900" style="border: 0"'
        return f'<iframe sandbox="allow-scripts" {looks} srcdoc="{source}"></iframe>'

    @property
    def ending(self) -> str:
        """How the run ended and why, in the words that the pictures use."""
        return " ".join(words.ending(self.story)[1:]).strip()

    def __repr__(self) -> str:
        return f"Animation({words.title(self.story)}{f', in {self.path}' if self.path else ''})"


@progress_bar("drawing")
def animate(
    trace: Any,
    path: str | Path | None = None,
    *,
    truth: Any = None,
    shape: tuple[int, int] | None = None,
    frames: int = 120,
    fps: float = 10,
    size: tuple[int, int] = (1120, 700),
    panels: Sequence[str] | None = None,
    megabytes: float = 10,
) -> Animation:
    """Show what happened to one cue, as a GIF, an MP4 or an interactive page.

    Parameters
    ----------
    trace : Trace, Run or Result
        Of one cue. A recall is shown with all its stages up to the answer.
    path : str or Path, optional
        A .gif, .mp4 or .html file to write. Leave it out in a notebook.
    truth : array_like, optional
        The stored message, or one for each cue that was presented. It adds the error, and marks
        the entries that are wrong. Named entries are matched by name.
    shape : (int, int), optional
        Rows and columns, to show messages as images.
    frames : int
        The most frames in a GIF or MP4. The last is the answer.
    fps : float
        Frames a second.
    size : (int, int)
        The width and height of a GIF or MP4 in pixels, up to 1920 x 1080.
    panels : list of str, optional
        What a GIF or MP4 shows: any of "message", "curves", "graph" and "potentials", or the name
        of a state for its raster.
    megabytes : float
        The size that a page aims to stay under. It says what it had to leave out.

    Returns
    -------
    Animation
        `ending` says how the run ended.

    Examples
    --------
    >>> import assocmem as am
    >>> graph = am.datasets.subspace(n=30, m=20, seed=0).graph
    >>> run = am.simulate(graph, am.datasets.errors(30, 2, seed=1), am.Bregman(), rounds=50)
    >>> am.animate(run)
    Animation(Bregman: 30 message nodes, 20 constraint nodes)
    """
    whole("frames", frames, 2, 2000)
    number("fps", fps, positive=True, high=50)
    number("megabytes", megabytes, positive=True, high=MOST_MEGABYTES)
    if path is None:
        return Animation(Story(trace, truth, shape), None, megabytes)
    path = writable(path)
    kind = path.suffix.lower()
    one_of("an animation's suffix", kind, (".gif", ".mp4", ".html"))
    size = _pixels(size, is_even=kind == ".mp4")
    encoder = _encoder() if kind == ".mp4" else ""
    story = Story(trace, truth, shape)
    with replacing(path) as partial:
        if kind == ".html":
            partial.write_text(page(story, megabytes), encoding="utf-8")
        else:
            from .film import Film

            film = Film(story, frames, size, panels)
            _write_mp4(film, partial, fps, encoder) if encoder else _write_gif(film, partial, fps)
    return Animation(story, path, megabytes)


def _pixels(size: Any, is_even: bool) -> tuple[int, int]:
    if np.shape(size) != (2,):
        raise InputError(
            f"size must be (width, height) in pixels, such as (1280, 720), got {size!r}"
        )
    width, height = whole("the width", size[0], 240, 1920), whole("the height", size[1], 180, 1080)
    if is_even and (width % 2 or height % 2):
        raise InputError(f"an MP4's width and height must be even, got {width} x {height}")
    return width, height


def _write_gif(film: Any, path: Path, fps: float) -> None:
    from PIL import Image

    from . import style

    # One palette for all frames keeps colours steady, so that `optimize` stores only changes.
    palette = Image.new("P", (1, 1))
    palette.putpalette(style.palette())
    first, *rest = (
        film.frame(m).quantize(palette=palette, dither=Image.Dither.NONE) for m in film.moments
    )
    durations = [1000 / fps] * len(rest) + [1000 * _HOLD_SECONDS]
    first.save(
        path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=True
    )


def _encoder() -> str:
    if found := shutil.which("ffmpeg"):
        return found
    try:
        import imageio_ffmpeg
    except ImportError:
        raise InputError(
            "an MP4 needs ffmpeg: install it or `pip install imageio-ffmpeg`, or write a .gif"
        ) from None
    return str(imageio_ffmpeg.get_ffmpeg_exe())


def _write_mp4(film: Any, path: Path, fps: float, encoder: str) -> None:
    width, height = film.frame(film.moments[0]).size
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -".split()
    # Browsers play H.264, which is not every ffmpeg's default.
    target = [
        *["-c:v", "h264", "-pix_fmt", "yuv420p", "-crf", "20", "-movflags", "+faststart"],
        str(path),
    ]
    command = [encoder, "-y", "-loglevel", "error", *source, *target]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdin
        with suppress(BrokenPipeError):  # its own message, below, says why it stopped
            for moment in film.moments:
                process.stdin.write(film.frame(moment).tobytes())
        complaint = process.communicate()[1].decode(errors="replace").strip()
    if process.returncode:
        raise OSError(f"ffmpeg could not write the MP4: {complaint}")

"""Animating a trace: GIF, MP4, or an interactive page."""

from __future__ import annotations

import html
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..inputs import number, one_of, whole
from ..io.files import replacing, writable
from ..progress import progress_bar
from .page import page
from .story import Story

_HOLD_SECONDS = 2


@dataclass(frozen=True, repr=False)
class Animation:
    """In a notebook it plays inline, as the interactive viewer."""

    story: Story
    path: Path | None

    def _repr_html_(self) -> str:
        source = html.escape(page(self.story))
        looks = 'width="100%" height="800" style="border: 0"'
        return f'<iframe sandbox="allow-scripts" {looks} srcdoc="{source}"></iframe>'

    def __repr__(self) -> str:
        return f"Animation({self.story.title}{f', in {self.path}' if self.path else ''})"


@progress_bar("drawing")
def animate(
    trace: Any,
    path: str | Path | None = None,
    *,
    truth: Any = None,
    shape: tuple[int, int] | None = None,
    frames: int = 120,
    fps: float = 10,
) -> Animation:
    """Write the trace of one cue to a .gif, .mp4 or .html file. With no path, for a notebook.

    `truth` is the stored message, and adds the error. `shape` shows messages as images. A GIF or
    MP4 has at most `frames` frames, of which the last is the final state.
    """
    whole("frames", frames, 2, 2000)
    number("fps", fps, positive=True, high=50)
    if path is None:
        return Animation(Story(trace, truth, shape), None)
    path = writable(path)
    kind = path.suffix.lower()
    one_of("an animation's suffix", kind, (".gif", ".mp4", ".html"))
    encoder = _encoder() if kind == ".mp4" else ""
    story = Story(trace, truth, shape)
    with replacing(path) as partial:
        if kind == ".html":
            partial.write_text(page(story), encoding="utf-8")
        else:
            from .film import Film

            film = Film(story, frames)
            _write_mp4(film, partial, fps, encoder) if encoder else _write_gif(film, partial, fps)
    return Animation(story, path)


def _write_gif(film: Any, path: Path, fps: float) -> None:
    from PIL import Image

    from . import style

    # One palette for all frames keeps colours from flickering, and lets only changes be stored.
    palette = Image.new("P", (1, 1))
    palette.putpalette(style.palette())
    first, *rest = (
        film.frame(m).quantize(palette=palette, dither=Image.Dither.NONE) for m in film.moments
    )
    durations = [1000 / fps] * len(rest) + [1000 * _HOLD_SECONDS]
    first.save(
        path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=False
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
    target = ["-pix_fmt", "yuv420p", "-crf", "20", "-movflags", "+faststart", str(path)]
    command = [encoder, "-y", "-loglevel", "error", *source, *target]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdin
        with suppress(BrokenPipeError):  # its own message, below, says why it stopped
            for moment in film.moments:
                process.stdin.write(film.frame(moment).tobytes())
        complaint = process.communicate()[1].decode(errors="replace").strip()
    if process.returncode:
        raise OSError(f"ffmpeg could not write the MP4: {complaint}")

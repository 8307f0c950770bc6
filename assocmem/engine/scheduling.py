"""How a batch's rounds are cut into calls of the compiled loop, and shared between threads."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs import Ints
from ..threads import in_parallel, stop_if_abandoned
from .native.team import CACHED_WORK
from .native.tiles import TILE_CUES
from .recorder import NO_TAPE, Recorder
from .rounds import run_rounds
from .state import Network
from .stopping import NEVER

# Compiled code is deaf to Ctrl-C, so it returns after about this many edge visits.
_CHUNK_WORK = 2e8
# Waking helpers costs more than they save in a call of fewer edge visits.
_LONE_WORK = 2e6


class Scheduler:
    """`work` is in edge visits a round, and `apart` says that cues gain nothing from company."""

    def __init__(self, work: int, threads: int, apart: bool) -> None:
        self.work, self.threads, self.apart = work, threads, apart

    def run(
        self,
        delivery: Any,
        net: Network,
        watch: NDArray[Any],
        recorder: Recorder | None,
        sums: dict[str, Any],
        show: Callable[[float], None] | None,
    ) -> None:
        """Until every cue has ended. `sums` has the tape's fields for a time average, if any."""

        def run(cues: Ints, span: int, last: int, team: int = 1) -> Ints:
            stop_if_abandoned()
            tape = recorder.tape if recorder else NO_TAPE
            tape = tape._replace(**sums) if sums else tape
            return run_rounds(delivery, net, tape, watch, cues, (span, last), team)

        live, last, work = np.arange(len(watch)), NEVER, self.work
        as_one = len(live) == 1 or net.parts > 1
        first = int(watch["rounds"][0]) if show else 0
        while len(live):
            if show:
                show(watch["rounds"][live[0]] - first)
            groups = [live] if as_one else self._groups(live)
            span = int(_CHUNK_WORK * min(len(live), 4) // (work * len(groups[0]))) + 1
            if recorder:
                last = _make_room(recorder, watch, live, span)
            threads = net.parts if as_one else self.threads
            if threads > 1:
                ahead = int((watch["limit"] - watch["rounds"]).max())
                threads = threads if len(live) * work * min(span, ahead) > _LONE_WORK else 1
            if as_one:
                live = run(live, span, last, threads)
            else:
                each = partial(run, span=span, last=last)
                live = np.concatenate(in_parallel(each, groups, threads))

    def _groups(self, live: Ints) -> list[Ints]:
        if self.apart:
            return list(live[:, None])
        # Cues that share a pass over the weights. If those are in cache, more only crowd it.
        largest = 24 if self.work < CACHED_WORK else 48 if self.work < 5e7 else 12
        count = -(-len(live) // (largest * self.threads)) * self.threads
        tile = TILE_CUES if len(live) > 2 * TILE_CUES * count else 1
        tiles = -(-len(live) // tile)
        cuts = sorted({tile * (tiles * group // count) for group in range(count + 1)})
        return [live[start:stop] for start, stop in pairwise(cuts)]


def _make_room(recorder: Recorder, watch: NDArray[Any], live: Ints, span: int) -> int:
    """The last round that fits on the tape."""
    now = int(watch["rounds"][live].min())
    last = min(now + span, int(watch["limit"].max()))
    if not recorder.has_room(last):
        last = min(last, max(2 * now, 32))
        recorder.reserve(last, may_thin=True)
    return last

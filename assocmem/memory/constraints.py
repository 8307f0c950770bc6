"""The constraint memory: messages satisfy B x = 0, and recall finds the sparse error."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.native.threads import in_parallel, thread_count
from ..engine.recorder import Record
from ..engine.stimulus import Stimulus
from ..errors import InputError
from ..graph import Graph
from ..graph.basis import Frame, frame_of
from ..hardware import Hardware
from ..inputs import Floats, Ints, frozen, number, real_array, rms
from ..io import container
from ..protocols.base import Protocol
from ..protocols.bregman import Bregman
from ..protocols.fista import FISTA
from ..protocols.mixture import nonzero_values
from ..recall import exact_plan as policy
from ..recall.loop import Answers, Attempts, Options
from ..recall.result import AMBIGUOUS, Result
from ..summary import Summarised
from ..trace import corrected
from ..verdict.exact import Case
from ..verdict.tolerance import SWAMPING, Limits, Noise
from .cues import as_cues, in_chunks

ONLY_THE_EXAMPLES = (
    "The examples show no low-rank structure, or are too few to show it. This memory recalls them "
    "and their combinations, and no other message of their kind."
)


class Memory(Summarised):
    """The messages x with `B ((x - offset) / scale) = 0`.

    `B` is anything that Graph takes. `noise` is the standard deviation, in each scaled entry, by
    which valid messages miss the constraints. `learn` works all of these out from examples.
    """

    def __init__(
        self,
        B: Any,
        *,
        offset: Any = None,
        scale: Any = None,
        noise: float | Noise = 0.0,
        spectrum: Any = None,
        remark: str = "",
    ) -> None:
        self.graph = Graph.of(B)
        if self.graph.edge_count == 0:
            raise InputError("B must have a non-zero weight, got all zeros")
        self.offset, self.scale = self._per_entry("offset", offset), self._per_entry("scale", scale)
        if self.scale is not None and self.scale.min() <= 0:
            raise InputError(f"scale must be positive, got {self.scale.min()}")
        if not isinstance(noise, Noise):
            noise = Noise(number("noise", noise), noise * (1 + 3 / np.sqrt(self.graph.m)))
        self._noise = noise
        self.spectrum = None if spectrum is None else frozen(np.array(spectrum, float))
        self.remark = remark

    def _per_entry(self, name: str, values: Any) -> Floats | None:
        if values is None:
            return None
        array = real_array(name, values, dims=(1,))
        if len(array) != self.graph.n:
            raise InputError(f"{name} must have {self.graph.n} entries, got {len(array)}")
        return frozen(array.copy())

    @property
    def frame(self) -> Frame:
        return self.graph.derived(frame_of)

    @property
    def rank(self) -> int:
        """The dimension of the messages. A large sparse B's rows are taken as independent."""
        return max(self.graph.n - self.frame.graph.m, 0)

    @property
    def noise(self) -> float:
        """The rms by which a typical valid message misses the constraints, in scaled entries."""
        return self._noise.typical

    @property
    def is_noisy(self) -> bool:
        """Whether that noise is more than rounding."""
        return not self._noise.is_rounding

    @property
    def noise_share(self) -> float:
        """That noise relative to a typical example, or 0 if no examples were seen."""
        return self.noise / self._noise.signal if self._noise.signal else 0.0

    @property
    def weak_entries(self) -> Ints:
        """Those whose column is so weak that an error there looks much like a valid message."""
        norms = self.frame.graph.column_norms
        return np.flatnonzero(norms < 0.25 * rms(norms))

    @property
    def generalises(self) -> bool:
        return ONLY_THE_EXAMPLES not in self.remark

    @property
    def labels(self) -> tuple[Any, ...] | None:
        """The names of a message's entries."""
        return self.graph.message_labels

    @property
    def size(self) -> int:
        """The number of entries in a message."""
        return self.graph.n

    def with_weights(self, B: Any, noise: Noise | None = None, remark: str = "") -> Memory:
        """The same messages under another basis of the constraints."""
        return Memory(
            Graph(B, message_labels=self.labels),
            offset=self.offset,
            scale=self.scale,
            noise=noise or self._noise,
            spectrum=self.spectrum,
            remark=f"{self.remark} {remark}".strip(),
        )

    def orthonormal(self) -> Memory:
        """The same messages under orthonormal constraints, which VAMP needs."""
        if not self.frame.graph.is_orthonormal:
            raise InputError(f"{self.graph} is too large for a dense basis; use Gated or Bregman")
        return self.with_weights(self.frame.graph)

    def recall(
        self,
        cues: Any,
        *,
        protocol: Protocol | None = None,
        alphabet: Sequence[float] | None = None,
        rounds: int | None = None,
        hardware: Hardware | None = None,
        seed: int = 0,
        record: bool | Record = False,
        threads: int | None = None,
    ) -> Result:
        """Recall one cue, (n,), or a batch, (cues, n). NaN marks a missing entry.

        With no `protocol`, fast ones go first and a convex one takes what they leave. `alphabet`
        lists the values that errors can take. `rounds` limits the rounds for each cue. With a
        protocol, hardware or a recording, the run is on this memory's own graph.
        """
        options = Options.checked(protocol, rounds, hardware, seed, record, threads)
        rows, given = as_cues(cues, self.size, self.labels)
        stages = self._stages(protocol, alphabet, options)
        workers = thread_count(threads)
        chunks = [] if options.as_one else in_chunks(len(rows), self.graph, workers)
        if len(chunks) > 1:
            answers = self._answer_in_chunks(rows, stages, options, chunks, workers)
        else:
            answers = self._answer(rows, stages, options)
        recorded = answers.engines[int(np.bincount(answers.stage).argmax())] if record else None
        return Result.of(
            given.single,
            answers.status,
            answers.counts,
            answers.note,
            recorded.trace(rows, self.offset, self.scale) if recorded else None,
            message=given.restored(answers.message),
            error=given.restored(answers.error),
            protocol=np.array([stage.protocol.name for stage in stages]).take(answers.stage),
        )

    def _answer_in_chunks(
        self,
        cues: Floats,
        stages: Sequence[policy.Stage],
        options: Options,
        chunks: list[slice],
        threads: int,
    ) -> Answers:
        message, error = np.empty(cues.shape), np.empty(cues.shape)

        def answer(chunk: slice) -> tuple[Any, ...]:
            part = self._answer(cues[chunk], stages, options)
            message[chunk], error[chunk] = part.message, part.error
            return part.status, part.stage, part.counts, part.note

        *by_cue, notes = zip(*in_parallel(answer, chunks, threads), strict=True)
        status, stage, counts = (np.concatenate(parts, axis=-1) for parts in by_cue)
        return Answers(message, error, status, stage, counts, max(notes), {})

    def _answer(self, cues: Floats, stages: Sequence[policy.Stage], options: Options) -> Answers:
        threads = thread_count(options.threads)
        case = Case.of(cues, self.scaled(cues), self.frame, self._limits, threads)
        tried = Attempts(case, options)
        tried.run(stages)
        message = self.message_of(cues, tried.error)
        swamping = tried.swamping(1e-7 if options.as_one else SWAMPING)
        if swamping and options.as_one:
            tried.status[swamping[0]] = AMBIGUOUS
        elif swamping:
            swamped, huge = swamping  # as missing entries, they do no harm
            again = self._answer(np.where(huge, np.nan, cues[swamped]), stages, options)
            message[swamped], tried.status[swamped] = again.message, again.status
            tried.stage[swamped] = again.stage
            tried.counts[:, swamped] += again.counts
        by_cue = tried.status, tried.stage, tried.counts
        return Answers(message, cues - message, *by_cue, tried.note, tried.engines)

    def _stages(
        self, protocol: Protocol | None, alphabet: Any, options: Options
    ) -> Sequence[policy.Stage]:
        if alphabet is not None:
            alphabet = nonzero_values(alphabet).tolist()
            if protocol or options.hardware or self.scale is not None:
                raise InputError(
                    "alphabet works with the default protocol, on ideal hardware and unscaled "
                    "entries; leave it out, or name MixtureVAMP(alphabet=...) as the protocol"
                )
        if protocol is None and options.hardware:
            protocol = FISTA() if self.is_noisy else Bregman()
        if protocol:
            return policy.named(protocol, self.graph, options.rounds)
        if options.record:
            return policy.on_own_graph(self.graph, self.is_noisy, alphabet, options.rounds)
        if alphabet is None:
            return self._usual_stages
        return policy.default(self.frame, self.is_noisy, alphabet)

    @cached_property
    def _usual_stages(self) -> Sequence[policy.Stage]:
        return policy.default(self.frame, self.is_noisy, None)

    def scaled(self, messages: Floats) -> Floats:
        """Messages as the message nodes hold them."""
        centred = messages if self.offset is None else messages - self.offset
        return centred if self.scale is None else centred / self.scale

    def _limits_with(self, leak: float) -> Limits:
        return Limits.of(self._noise, leak, float(rms(self.scaled(np.zeros(self.size)))))

    @cached_property
    def _limits(self) -> Limits:
        return self._limits_with(self.frame.leak)

    def stimulus(self, cues: Floats) -> Stimulus:
        """Checked (cues, n) rows, as the nodes of this memory's own graph get them."""
        frame, limits = Frame(self.graph, None, 0.0), self._limits_with(0.0)
        stimulus = Case.of(cues, self.scaled(cues), frame, limits, 1).stimulus
        return replace(stimulus, noise=stimulus.noise * self.graph.row_rms)

    def message_of(self, cues: Floats, estimate: Floats) -> Floats:
        return corrected(cues, estimate, self.offset, self.scale)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_usual_stages"}

    def save(self, path: str | Path) -> None:
        graph, arrays = self.graph.pack()
        optional = {"offset": self.offset, "scale": self.scale, "spectrum": self.spectrum}
        arrays |= {name: value for name, value in optional.items() if value is not None}
        header = {"graph": graph, "noise": asdict(self._noise), "remark": self.remark}
        container.write(path, "memory", header, arrays)

    @classmethod
    def unpack(cls, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Memory:
        return cls(
            Graph.unpack(header["graph"], arrays),
            noise=Noise(**{name: number(name, value) for name, value in header["noise"].items()}),
            remark=str(header["remark"]),
            **{name: arrays.get(name) for name in ("offset", "scale", "spectrum")},
        )

    def summary(self) -> dict[str, str]:
        shifted = "mean removed" if self.offset is not None else "mean kept"
        rows = {
            "graph": repr(self.graph),
            "rank": f"{self.rank:,}",
            "noise": f"{self.noise:.3g}"
            + (
                f", {self.noise_share:.1%} of a typical example"
                if self.is_noisy and self.noise_share
                else ""
            ),
            "entries": f"{shifted}, {'not ' if self.scale is None else ''}scaled",
        }
        return rows | ({"remark": self.remark} if self.remark else {})

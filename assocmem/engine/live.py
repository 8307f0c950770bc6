"""Changes between rounds: new cues, and lesions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..hardware import Nodes
from ..inputs import Floats, Ints
from ..jit import entry
from ..protocols.base import Problem, Setup
from ..trace import Source, Trace
from .assembly import LAYERS, fill, named_rows
from .delivery.base import prepare, scatter
from .delivery.implicit import Implicit
from .delivery.plastic import NO_SCHEDULE, Schedule
from .rounds import variant_of
from .simulator import Engine
from .state import SATURATED, SENT, STATE, Network
from .stimulus import Stimulus
from .stopping import Stopping
from .tracing import constants_of, trace_of


class LiveEngine(Engine):
    """An engine whose cues and nodes can change, and which keeps those changes for its trace."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._first = self.problem, self.setup
        self._presented: list[tuple[Ints, dict[str, Floats]]] = []
        self._died: tuple[Ints, ...] | None = None
        self._cue_round = 0  # it keys the noise that the present cue came with

    @property
    def now(self) -> int:
        return int(self.watch["rounds"].max())

    def present(self, stimulus: Stimulus, cues: Floats) -> None:
        """Give each run of the batch a new cue. `cues` has them as the user gave them."""
        self._catch_up()
        self._cue_round = self.now
        self._take(stimulus)
        values = self._values(cues, self.problem, self.setup)
        self._note(np.array([self.now]), {name: value[None] for name, value in values.items()})

    def stream(
        self,
        stimulus: Stimulus,
        cues: Floats,
        rounds: int,
        estimates: Floats,
        show: Callable[[float], None],
    ) -> None:
        """Show a plastic network that sends its own cue each of these, for that many rounds.

        `estimates` gets the estimate at the end of each one's turn.
        """
        (m, n), count, after = self.graph.shape, len(cues), self.now
        problem, _ = self.deliver(stimulus, after)
        setup = self._set_up(problem)
        own = np.empty((count, len(setup.constraint), m)), np.empty((count, len(setup.message), n))
        shared = np.empty((count, len(setup.shared)))
        fill(shared.T, setup.shared, self.protocol)
        for rows, layer in zip(own, LAYERS, strict=True):
            fill(rows.swapaxes(0, 1), getattr(setup, layer), self.protocol)
        self._allow(problem)
        row = named_rows(self.protocol, 1)["estimate"]
        schedule = Schedule(after, rounds, shared, own, row, estimates)
        self.delivery = self.delivery._replace(schedule=schedule)
        try:
            self.step(count * rounds, show)
        finally:
            self.delivery = self.delivery._replace(schedule=NO_SCHEDULE)
            shown = max(-(-(self.now - after) // rounds), 1)
            self.stimulus, estimates[shown - 1 :] = stimulus[shown - 1 : shown], self.row(1, row)
            if self.recorder:
                values = self._values(cues, problem, setup).items()
                self._note(
                    after + rounds * np.arange(shown), {k: v[:shown, None] for k, v in values}
                )

    def kill(self, nodes: tuple[Nodes, Nodes]) -> None:
        """Silence these (constraint, message) nodes, and take their part out of the cue."""
        chip = self.chip or self.new_chip()
        doomed = [chip.chosen(f"{LAYERS[side]}s", side, nodes[side]) for side in range(2)]
        self._catch_up()
        if self.chip is None:
            self.chip, self.delivery = chip, chip.wire(self.net, ends=self.ends)
        died = self._died or chip.dead_from_start()
        self._died = tuple(rounds.copy() for rounds in died)
        for side, dying in enumerate(doomed):
            self._died[side][dying[chip.alive[side][dying] > 0]] = self.now
            chip.kill(side, dying)
            self._silence(side, self.units.places(dying, self.graph.shape[side]))
        if not self.ends:
            self._resend()
        self.watch_for(Stopping())
        if len(doomed[1]):
            spent, saturated = self.cue_costs.copy(), self.net.tally[..., SATURATED].copy()
            self._take(self.stimulus)
            # The cue is still there, and is not sent again.
            self.net.tally[..., SATURATED] = saturated
            self.cue_costs = spent if self.now else self.cue_costs - spent
        if self.now == 0 and not self._presented:
            self._first = self.problem, self.setup

    def trace(self, source: Source) -> Trace | None:
        """`source` has the first cues."""
        problem, setup = self._first
        events: dict[str, Any] = {"died": self._died} if self._died else {}
        events["target"] = problem.target
        events["constants"] = constants_of(setup, self.graph.shape, len(self.watch))
        if self._presented:
            rounds, values = zip(*self._presented, strict=True)
            events["presented"] = np.concatenate(rounds)
            events["later"] = {
                name: np.concatenate([v[name] for v in values]) for name in values[0]
            }
        return trace_of(self, source, **events)

    def _catch_up(self) -> None:
        """Cues that settled early run on, so that a change comes to all in the same round."""
        if (behind := self.now - self.watch["rounds"]).any():
            self.step(behind)

    def _take(self, stimulus: Stimulus) -> None:
        if (stimulus.heard is not None) and not len(self.net.heard):
            raise InputError(
                "a dictionary's later cues can have missing entries only if its first cue has one"
            )
        problem, saturated = self.deliver(stimulus, self._cue_round)
        estimate = np.nan_to_num(self.state("estimate"), posinf=0, neginf=0)
        problem = replace(
            problem, round=self.now, explained=problem.graph.operator.forward(estimate)
        )
        self.setup, self.problem, self.stimulus = self._set_up(problem), problem, stimulus
        net = self.net
        net.tally[:, 0, SATURATED] += saturated
        net.heard[:] = 1 if stimulus.heard is None else self.units.spread(stimulus.heard)
        if len(net.heard):  # a node that is cut off must not go on sending what it had
            own = slice(SENT, STATE + net.constraints.states), slice(net.constraints.size)
            net.constraints.rows[:, *own] *= net.heard[:, None]
        fill(net.shared.T, self.setup.shared, self.protocol)
        if self.now == 0:  # later, the broadcast is the pool's state, and carries on
            fill(net.shared.T[len(self.setup.shared) :], self.setup.broadcast, self.protocol)
        by_unit = self.units.setup(self.setup)
        for layer, name in zip(net[:2], LAYERS, strict=True):
            rows = layer.rows[:, STATE + layer.states :, : layer.size].swapaxes(0, 1)
            fill(rows, getattr(by_unit, name), self.protocol)
        self._allow(problem)

    def _set_up(self, problem: Problem) -> Setup:
        setup = self.fitted(self.protocol.setup(problem))
        before, after = ([list(group) for group in vars(s).values()] for s in (self.setup, setup))
        if after != before:
            raise InputError(
                f"{self.protocol.name}.setup must name the same constants for every cue, "
                f"got {before} and then {after}"
            )
        return setup

    def _allow(self, problem: Problem) -> None:
        """A residual as large as any cue has caused is no sign of a blow-up."""
        sizes = self.first_residual(problem).reshape(len(self.watch), -1).max(axis=1)
        self.watch["start"] = np.maximum(self.watch["start"], sizes)
        self.watch_for(Stopping())

    def _values(self, cues: Floats, problem: Problem, setup: Setup) -> dict[str, Floats]:
        constants = constants_of(setup, self.graph.shape, len(cues)) if self.recorder else {}
        named = {f"constant.{name}": value for name, value in constants.items()}
        return {"cue": cues, "target": problem.target} | named

    def _note(self, rounds: Ints, values: dict[str, Floats]) -> None:
        if self.recorder:
            self._presented.append((rounds, values))

    def _silence(self, side: int, nodes: Ints) -> None:
        """Clear their states, and all that they have under way."""
        layer = self.net.messages if side else self.net.constraints
        layer.rows[:, SENT : STATE + layer.states, nodes] = 0
        if self.ends:
            end = self.ends[side]
            edges = np.repeat(np.isin(np.arange(layer.size), nodes), np.diff(end.first))
            end.table[:, :, edges] = self.delivery.history[side][..., edges] = 0
            return
        faulty = faulty_part(self.delivery)
        faulty.ports[side].rows[:, SENT, nodes] = faulty.history[side][..., nodes] = 0
        faulty.acts[side][:, nodes] = 0

    def _resend(self) -> None:
        """What message nodes sent last has been summed already, so sum it again."""
        net, cues, tally = self.net, np.arange(len(self.watch)), self.net.tally.copy()
        if isinstance(self.delivery, Implicit):
            self.delivery.deliver(net, cues, 1)
        else:
            entry(_resend, variant_of(self.delivery))(self.delivery, net, cues, self.now)
        net.tally[:] = tally


def faulty_part(delivery: Any) -> Any:
    """The Faulty inside a delivery on a chip."""
    return getattr(delivery, "faulty", getattr(delivery, "layers", delivery))


def _resend(delivery: Any, net: Network, cues: Ints, t: int) -> None:
    block, size = delivery.blocks[1][0], net.messages.size
    for cue in range(len(cues)):
        for part in range(net.parts):
            prepare(delivery, 1, cue, part, t)
        for start in range(0, size, block):
            scatter(delivery, net, cues[cue : cue + 1], 0, start, min(start + block, size), t)

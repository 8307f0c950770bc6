import numpy as np
import pytest

import assocmem as am

EDITABLE = """
import assocmem as am

class Constant(am.Protocol):
    @staticmethod
    def constraint(state, inbox, own, shared, t):
        return (0.0,), 0.0, ()

    @staticmethod
    def message(state, inbox, own, shared, t):
        return (VALUE,), 0.0, ()
"""


def test_an_edited_protocol_never_runs_stale_code():
    for value in (1.0, 2.0):
        names = {"VALUE": value, "__name__": "notebook"}
        exec(EDITABLE, names)
        assert am.simulate([[1.0]], [1.0], names["Constant"](), 1).estimate == value


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("(VALUE,)", "(1.0, 2.0)", "must be a tuple of 1 numbers"),
        ("(VALUE,)", "(own.nothing,)", "Unknown attribute 'nothing'"),
        ("return (VALUE,), 0.0, ()", "return 1.0", r"Constant.message must return three things"),
        ("(VALUE,), 0.0", "(1.0,), (0.0, 1.0)", "what it sends, which must be one number"),
        ("(VALUE,), 0.0, ()", "(1.0,), 0.0, 2.0", "what goes to the pool"),
        ("def message", "def other", "must define a `message` kernel"),
    ],
)
def test_a_broken_kernel_is_explained(old, new, complaint):
    names = {"__name__": "notebook"}
    exec(EDITABLE.replace(old, new), names)
    with pytest.raises(am.InputError, match=complaint):
        am.simulate([[1.0]], [1.0], names["Constant"](), 1)


class Raises(am.IST):
    @staticmethod
    def message(state, inbox, own, shared, t):
        if t == 3 and own.weight == 0:
            raise ValueError("no value here")
        return (0.0, 1.0 * t), 1.0, ()


class PoolRaises(am.IST):
    @staticmethod
    def pool_constraints(shared, total, t):
        if t == 5:
            raise ValueError("too late")
        return ()


@pytest.mark.parametrize("options", [{}, {"threads": 3}, {"hardware": am.Hardware(drop=0.1)}])
def test_an_exception_in_a_kernel_stops_the_run(paper, options):
    cue = np.where(np.arange(1000) == 777, np.nan, paper.cue)
    simulator = am.Simulator(paper.memory, cue, Raises(), **options).run(2)
    for _ in range(2):
        with pytest.raises(am.InputError, match=r"Raises .* round 3, at message node 777: Value"):
            simulator.run(50)
    with pytest.raises(am.InputError, match=r"round 5, at the pool of the constraint .* too late"):
        paper.memory.recall(paper.cues, protocol=PoolRaises(), **options)


@pytest.mark.parametrize(
    ("returned", "complaint"),
    [
        ({"target": 1}, r"must return a Setup\(...\), got dict"),
        (am.Setup(shared=[1]), "`shared` must map names to values"),
        (am.Setup(message={"a": np.ones(7)}), r"'a' must .* \(cues, nodes\) = \(1, 2\), got shape"),
        (am.Setup(shared={"a": None}), "'a' must be real numbers"),
    ],
)
def test_a_broken_set_up_is_explained(returned, complaint):
    class Broken(am.IST):
        def setup(self, problem):
            return returned

    with pytest.raises(am.InputError, match=complaint):
        am.simulate([[1.0, 2.0]], [1.0, 0.0], Broken(), 1)

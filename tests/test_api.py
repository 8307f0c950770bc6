import numpy as np
import pytest

import assocmem as am


def test_one_round_solved_by_hand():
    run = am.simulate([[1, 2, 0], [0, 1, -1]], [0, 1, 0], am.IST(step=0.1, penalty=1.5), rounds=1)
    assert run.trace["residual"].tolist() == [[0, 0], [-2, -1]]
    assert np.allclose(run.trace["potential"][1], [0.2, 0.5, -0.1])
    assert np.allclose(run.estimate, [0.05, 0.35, 0])
    assert (run.rounds, run.status, run.protocol) == (1, "done", "IST")


def test_stepping_equals_running_and_nodes_can_be_inspected(sparse):
    simulator = am.Simulator(sparse.memory, sparse.cue).run(4).step()
    whole = am.simulate(sparse.memory, sparse.cue, rounds=5)
    assert simulator.round == 5
    assert np.array_equal(simulator.trace["estimate"], whole.trace["estimate"])
    wrong = np.flatnonzero(sparse.error)[0]
    node = simulator.message_node(wrong)
    assert node.neighbours.tolist() == np.flatnonzero(sparse.B[:, wrong]).tolist()
    assert node.inbox == pytest.approx(node.incoming.sum()) != 0
    assert node.state["estimate"] == node.sent == whole.estimate[wrong]
    assert simulator.constraint_node(3).state == {"residual": whole.trace["residual"][5, 3]}


def test_without_a_number_of_rounds_it_runs_until_settled(dense):
    run = am.simulate(dense.memory, dense.cue)
    assert run.status == "settled"
    assert np.abs(np.diff(run.trace["estimate"][-2:], axis=0)).max() < 1e-6


def test_divergence_is_named_with_the_stable_bound(dense):
    with pytest.warns(am.DivergenceWarning, match="below 2/L = 2"):
        run = am.simulate(dense.memory, dense.cue, am.IST(step=3), rounds=5000)
    assert run.status == "diverged" and np.isfinite(run.estimate).all()
    result = dense.memory.recall(dense.cue, protocol=am.FISTA(step=1.9))
    assert result.status == "diverged" and "1/L = 1" in result.note
    assert np.linalg.norm(result.error - dense.error) <= 1.5 * np.linalg.norm(dense.error)


def test_summaries_escape_and_results_are_read_only(dense):
    run, result = am.simulate(dense.memory, dense.cue, rounds=3), dense.memory.recall(dense.cue)
    assert "4 rows" in run.trace._repr_html_() and "recalled" in repr(result)
    assert "&lt;b&gt;" in am.Memory(dense.B, remark="<b>")._repr_html_()
    for array in (run.estimate, run.trace["estimate"], result.message):
        assert not array.flags.writeable


def test_cues_that_stand_at_different_rounds_all_go_on(dense):
    simulator = am.Simulator(dense.memory, dense.cues, am.Bregman()).run()
    before = simulator.result().rounds
    run = simulator.run(10).result()
    assert len(set(before)) > 1 and np.array_equal(run.rounds, before + 10)
    assert am.check(run.trace).ok


@pytest.mark.parametrize("protocol", [am.IST(), am.VAMP(), am.Gated()])
def test_an_inspected_inbox_is_the_sum_on_the_edges(dense, sparse, protocol):
    case = sparse if protocol.name == "Gated" else dense
    simulator = am.Simulator(case.memory, case.cue, protocol, record=False).run(15)
    sent = [simulator.constraint_node(i).sent for i in range(len(case.B))]
    inboxes = [simulator.message_node(j).inbox for j in range(case.B.shape[1])]
    assert np.allclose(inboxes, sent @ case.B, rtol=1e-9, atol=1e-20) and np.any(inboxes)
    assert simulator.constraint_node(2).inbox == pytest.approx(case.B[2] @ simulator.estimate)

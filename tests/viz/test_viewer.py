import re
from itertools import combinations

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter

import assocmem as am

HOSTILE = "</script><img src=x onerror=alert(1)>$data"
# Notes the box of each text that is drawn on a canvas, since that canvas was last cleared.
NOTE_TEXTS = """
const { fillText, scale } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.scale = function (...all) {
  this.canvas.boxes = [];
  scale.apply(this, all);
};
CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
  const box = this.measureText(text);
  this.canvas.boxes.push([x - box.actualBoundingBoxLeft, y - box.actualBoundingBoxAscent,
    x + box.actualBoundingBoxRight, y + box.actualBoundingBoxDescent, text]);
  fillText.call(this, text, x, y);
};
"""


class Viewer:
    def __init__(self, page, path):
        self.page, self.path, self.text = page, path, page.inner_text

    def open(self, source, at=None, **options):
        am.animate(source, self.path, **options)
        self.page.goto(self.path.as_uri())
        assert self.page.locator("#state tr").count()  # it is drawn by the time that it has loaded
        if at is not None:
            self.page.locator("#slider").fill(str(at))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def find(self, side, node):
        self.page.select_option("#layer", str(side))
        self.page.fill("#node", str(node))
        self.press("Enter")

    def table(self, name):
        read = "rows => rows.slice(1).map(row => [...row.cells].map(cell => cell.textContent))"
        return {first: rest for first, *rest in self.page.locator(f"#{name} tr").evaluate_all(read)}

    def value(self, name):
        return float(self.table("state")[name][0])


@pytest.fixture
def viewer(browser, tmp_path):
    page, complaints = browser.new_page(), []
    page.add_init_script(NOTE_TEXTS)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda r: r.url.endswith("viewer.html") or complaints.append(r.url))
    yield Viewer(page, tmp_path / "viewer.html")
    page.close()
    assert complaints == []


@pytest.mark.parametrize("n", [12, 200])
def test_the_viewer_shows_the_values_of_the_trace(viewer, n):
    B = am.datasets.regular_graph(n, 2 * n // 3, 3, seed=1).matrix()
    graph = am.Graph(B, message_labels=[HOSTILE, *range(1, n)])
    trace = am.simulate(graph, am.datasets.errors(n, n // 2, seed=0), rounds=12).trace
    viewer.open(trace, at=7)
    viewer.find(1, HOSTILE)
    assert viewer.text("#chosen") == f"Message node {HOSTILE}"

    network = viewer.page.locator("#network")
    network.click(position={"x": 100, "y": network.bounding_box()["height"] - 36})
    node = int(viewer.text("#chosen").removeprefix("Message node "))
    for name in ("potential", "estimate"):
        assert viewer.value(name) == pytest.approx(trace[name][7, node], rel=1e-5)
    edges = viewer.table("edges")
    assert sorted(map(int, edges)) == np.flatnonzero(B[:, node]).tolist()
    for label, (weight, incoming, _) in edges.items():
        assert float(weight) == pytest.approx(B[int(label), node], rel=1e-3)
        expected = B[int(label), node] * trace["residual"][7, int(label)]
        assert float(incoming) == pytest.approx(expected, rel=1e-3)

    viewer.press("ArrowRight", "ArrowDown", "ArrowDown")
    assert viewer.text("#moment").startswith("round 9 of 12, step 2")
    assert viewer.value("potential") == pytest.approx(trace["potential"][9, node], rel=1e-5)
    assert viewer.value("estimate") == pytest.approx(trace["estimate"][8, node], rel=1e-5)
    viewer.find(0, 5)
    assert viewer.value("target") == pytest.approx(trace.target[5], rel=1e-5)
    viewer.page.click("#play")
    viewer.page.get_by_text("round 12 of 12").wait_for()


def test_the_keys_work_after_each_control(viewer, small):
    viewer.open(am.simulate(small.memory, small.cue, rounds=99), truth=small.message)
    page = viewer.page
    for control in ("#slider", "#layer", "#node", "#end", "#back", "#notable button"):
        page.locator(control).first.focus()
        viewer.press("End", "ArrowLeft", "ArrowLeft")
        assert viewer.text("#moment").startswith("round 97 of 99"), control
        viewer.press("Home", " ")
        assert viewer.text("#play") == "Pause" and "99 of" not in viewer.text("#moment"), control
        viewer.press(" ")
    viewer.find(1, 24)
    assert "from 0 to 23" in viewer.text("#not-found")
    viewer.press("End", "n", "n")
    assert viewer.text("#chosen") == f"Message node {np.flatnonzero(small.error)[1]}"


def test_the_papers_size_keeps_every_round_and_edge(viewer, paper):
    trace = am.simulate(paper.memory, paper.cue, am.Bregman(), 200).trace
    viewer.open(trace, truth=paper.message)
    assert viewer.path.stat().st_size < 5e6 and viewer.text("#left-out") == ""
    assert viewer.text("#tally") == "0 corrected, 150 entries wrong"
    viewer.page.locator("#slider").fill("171")
    viewer.find(0, 499)
    largest = np.argsort(-np.abs(paper.B[499] * trace["estimate"][171]))[:5]
    assert list(viewer.table("edges"))[:5] == list(map(str, largest))
    assert viewer.text("#moment") == "round 171 of 200"
    assert viewer.text("#tally") == "150 corrected, 0 entries wrong"


def test_any_node_of_a_huge_graph_is_there_and_a_wrong_one_is_a_click_away(viewer):
    graph = am.datasets.regular_graph(10**5, 5 * 10**4, seed=0)
    error = am.datasets.errors(10**5, 30, seed=0)
    trace = am.simulate(graph, error, am.Bregman(), 40).trace
    viewer.open(trace, at=40, truth=np.zeros(10**5), megabytes=9)
    assert viewer.path.stat().st_size < 9e6
    chip = viewer.page.locator("#notable button").last
    node = int(chip.inner_text().split()[-1])
    chip.click()
    assert (viewer.value("cue"), viewer.value("stored")) == (error[node], 0) and error[node]
    assert viewer.value("estimate") == pytest.approx(trace["estimate"][40, node], rel=6e-3)
    viewer.find(1, "99,999")
    assert sorted(map(int, viewer.table("edges"))) == sorted(graph.edges.constraint[-6:])


@pytest.mark.parametrize(
    ("megabytes", "lacks"), [(0.15, "of the 401 recorded"), (0.08, "7,200 edges")]
)
def test_a_page_says_what_it_left_out_and_its_advice_works(viewer, dense, megabytes, lacks):
    run = am.simulate(dense.memory, dense.cue, am.Spiking(), 400)
    viewer.open(run, at=400, megabytes=megabytes)
    note = viewer.text("#left-out")
    assert lacks in note and viewer.path.stat().st_size <= 1e6 * megabytes
    assert f"{np.sum(run.trace['spike'] > 0):,} spikes of +1" in viewer.text("#spikes")
    viewer.open(run, megabytes=int(re.search(r"megabytes=(\d+)", note)[1]))
    assert viewer.text("#left-out") == ""


def test_the_viewer_shows_each_edges_own_messages(viewer, small):
    simulator = am.Simulator(small.memory, small.cue, am.BP()).run(3)
    viewer.open(simulator, at=3)
    viewer.find(1, 0)
    node, shown = simulator.message_node(0), viewer.table("edges")
    for k, neighbour in enumerate(node.neighbours):
        for cell, messages in zip(
            shown[str(neighbour)][1:], (node.incoming, node.sent), strict=True
        ):
            numbers = dict(line.split() for line in cell.splitlines())
            for name, values in messages.items():
                assert float(numbers[name]) == pytest.approx(values[k], rel=1e-3)


@pytest.mark.parametrize("delay", [0, 2])
def test_what_is_listed_as_coming_in_is_what_the_node_received(viewer, dense, delay):
    faults = am.Hardware(drop=0.3, lost="zero", delay=delay, asymmetry=0.2, dead_constraints=[7])
    simulator = am.Simulator(dense.memory, dense.cue, hardware=faults).run(4)
    simulator.kill(constraints=[9]).run(2).present(dense.cues[1]).run(3)
    viewer.open(simulator, at=9)
    assert "30% of messages lost" in viewer.text("#hardware")
    viewer.find(1, 100)
    viewer.page.click("#more-edges")
    incoming = {int(node): cells[2] for node, cells in viewer.table("edges").items()}
    assert incoming.pop(7) == incoming.pop(9) == "dead"
    lost = simulator.trace.lost(9, 0).reshape(120, 60)[100]
    assert {node for node in incoming if incoming[node] == "lost"} == set(np.flatnonzero(lost)) - {
        7,
        9,
    }
    arrived = sum(float(cell) for cell in incoming.values() if cell != "lost")
    assert arrived == pytest.approx(simulator.message_node(100).inbox, abs=3e-4)
    viewer.find(0, 9)
    assert viewer.text("#chosen") == "Constraint node 9, dead since round 5"
    viewer.page.get_by_text("round 5: lesion of 1 constraint node").click()
    assert viewer.text("#moment") == "round 5 of 9, cue 1 of 2"


def test_a_recall_goes_through_its_stages_to_the_answer(viewer, dense):
    message = dense.B[:, 3] - dense.B[:, 50]
    cue = np.random.default_rng(0).normal(message, 0.02)
    result = am.DictionaryMemory(dense.B, [-1, 1]).recall(cue, record=True)
    viewer.open(result, truth=message, shape=(6, 10))
    assert viewer.text("#headline") == f"Recalled in {result.rounds} rounds."
    for chip, stage in zip(viewer.page.locator("#events button").all(), result.stages, strict=True):
        chip.click()
        assert stage.protocol in viewer.text("#moment")
        assert set(viewer.table("state")) == set(stage.trace.layers[1])
    viewer.press("End")
    viewer.page.click("#message", position={"x": 2, "y": 20})
    shown = [viewer.value(name) for name in ("cue", "recall", "stored")]
    assert shown == pytest.approx([cue[0], message[0], message[0]], rel=1e-5)


def test_at_phone_width_no_label_overlaps_and_no_number_is_clipped(viewer, small):
    graph = am.Graph(small.B, message_labels=[f"wavelength {j}" for j in range(24)])
    with pytest.warns(am.DivergenceWarning):
        run = am.simulate(graph, 1e5 * small.cue, am.IST(step=9), 99)
    viewer.page.set_viewport_size({"width": 320, "height": 700})
    viewer.open(run, at=run.rounds, truth=1e5 * small.message)
    assert viewer.page.get_attribute("#ending", "class") == "bad"
    viewer.find(1, "Wavelength 14")
    assert viewer.value("estimate") == pytest.approx(run.estimate[14], rel=1e-5)
    assert abs(run.estimate[14]) > 1e10
    overflows = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).length"
    assert viewer.page.locator("html, .scrolls, td").evaluate_all(overflows) == 0
    read = "all => all.map(canvas => [canvas.clientWidth, canvas.clientHeight, canvas.boxes])"
    for width, height, boxes in viewer.page.locator("canvas:visible").evaluate_all(read):
        assert boxes and all(min(b[:2]) >= 0 and b[2] <= width and b[3] <= height for b in boxes)
        for a, b in combinations(boxes, 2):
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1], (a, b)


def test_an_animation_plays_in_a_notebook_that_jupyter_ran(viewer, dense, tmp_path):
    am.simulate(dense.memory, dense.cue, rounds=5).trace.save(tmp_path / "trace.npz")
    code = f"import assocmem as am\nam.animate(am.load({str(tmp_path / 'trace.npz')!r}))"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    NotebookClient(notebook, timeout=120).execute()
    body = HTMLExporter(template_name="basic").from_notebook_node(notebook)[0]
    viewer.path.write_text(body, encoding="utf-8")
    viewer.page.goto(viewer.path.as_uri())
    frame = viewer.page.frame_locator("iframe")
    frame.get_by_text("round 0 of 5").wait_for()
    frame.locator("#play").click()
    frame.get_by_text("round 5 of 5").wait_for()

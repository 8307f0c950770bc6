import shutil

import pytest
from playwright.sync_api import sync_playwright

import assocmem as am

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH to drive the viewer in")
HOSTILE = "</script><img src=x onerror=alert(1)>$data"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        complaints = []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda r: r.url.endswith("viewer.html") or complaints.append(r.url))
        yield page
        assert complaints == []


def table(page, name):
    rows = page.locator(f"#{name} tr").all_inner_texts()[1:]
    return {
        cells[0]: [float(cell) for cell in cells[1:]] for cells in (row.split("\t") for row in rows)
    }


@pytest.mark.parametrize("n", [12, 200])
def test_the_viewer_shows_the_values_of_the_trace(page, tmp_path, n):
    B = am.datasets.regular_graph(n, 2 * n // 3, 3, seed=1).matrix()
    graph = am.Graph(B, message_labels=[HOSTILE, *range(1, n)])
    trace = am.simulate(graph, am.datasets.errors(n, n // 2, seed=0), rounds=30).trace
    am.animate(trace, tmp_path / "viewer.html")
    page.goto((tmp_path / "viewer.html").as_uri())
    assert page.locator("#node option").first.inner_text() == HOSTILE

    page.locator("#slider").fill("7")
    page.click("#network", position={"x": 250, "y": 330 if n == 12 else 250})
    node = int(page.input_value("#node"))
    assert node > 0 and page.input_value("#layer") == "1"
    for name in ("potential", "estimate"):
        assert table(page, "state")[name] == pytest.approx([trace[name][7, node]], rel=1e-5)
    for label, (weight, incoming, _) in table(page, "edges").items():
        assert weight == pytest.approx(B[int(label), node], rel=1e-3)
        assert incoming == pytest.approx(weight * trace["residual"][7, int(label)], rel=2e-3)

    for key in ("ArrowRight", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert page.inner_text("#moment").startswith("round 9 of 30, step 2")
    assert table(page, "state")["potential"] == pytest.approx(
        [trace["potential"][9, node]], rel=1e-5
    )
    assert table(page, "state")["estimate"] == pytest.approx([trace["estimate"][8, node]], rel=1e-5)
    page.click("#play")
    page.get_by_text("round 30 of 30").wait_for()


def test_an_animation_plays_inside_a_notebook(page, dense):
    animation = am.animate(am.simulate(dense.memory, dense.cue, rounds=5), shape=(10, 12))
    page.set_content(animation._repr_html_())
    assert page.frame_locator("iframe").locator("#moment").inner_text() == "round 0 of 5"


def test_the_viewer_shows_each_edges_own_messages(page, tmp_path):
    graph = am.datasets.regular_graph(16, 10, 3, seed=1)
    simulator = am.Simulator(graph, am.datasets.errors(16, 4, seed=0), am.BP()).run(3)
    am.animate(simulator.trace, tmp_path / "viewer.html")
    page.goto((tmp_path / "viewer.html").as_uri())
    page.locator("#slider").fill("3")
    node, shown = simulator.message_node(0), table(page, "edges")
    for k, neighbour in enumerate(node.neighbours):
        expected = node.weights[k], node.incoming["value"][k], node.sent["mean"][k]
        assert shown[str(neighbour)] == pytest.approx(expected, rel=1e-3, abs=1e-5)

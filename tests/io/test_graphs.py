import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import assocmem as am

B = np.array([[1.0, 1, 0, 1], [0, 1, 1, 0]])
PADDED = "4 2\n2 3\n1 2 1 1\n3 2\n1 0\n1 2\n2 0\n1 0\n1 2 4\n2 3 0\n"
LISTED = "%%MatrixMarket matrix coordinate real general\n"
OCTAVE = "# Created by Octave 9\n# name: B\n# type: sparse matrix\n# nnz: 2\n1 1 5\n2 3 7\n"


def graphml(weight="weight", default="", scope="edge", way="undirected", more=""):
    return f"""<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
    <key id="b" for="node" attr.name="Bipartite" attr.type="int"><default>0</default></key>
    <key id="w" for="{scope}" attr.name="{weight}" attr.type="double">{default}</key>
    <graph edgedefault="{way}"><node id="a"/><node id="b"/>
    <node id="c"><data key="b">1</data></node>
    <edge source="a" target="c"><data key="w">2.5</data></edge><edge source="c" target="b"/>{more}
    </graph></graphml>"""


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("b.alist", lambda path: path.write_text(PADDED)),
        ("b.alist", lambda path: path.write_text(PADDED.replace(" 0", "").replace("\n", "\r\n"))),
        ("b.mtx", lambda path: scipy.io.mmwrite(path, sp.coo_array(B))),
        ("b.graphml", lambda path: nx.write_graphml(am.Graph(B).to_networkx(), path)),
        ("b.npz", lambda path: sp.save_npz(path, sp.csr_array(B))),
        ("b.mat", lambda path: scipy.io.savemat(path, {"H": sp.csc_array(B)})),
        ("b.npy", lambda path: np.save(path, B)),
        ("b.csv", lambda path: np.savetxt(path, B, delimiter=",")),
    ],
)
def test_every_format_gives_the_same_graph(tmp_path, name, write):
    write(tmp_path / name)
    assert am.Graph.read(tmp_path / name) == am.Graph(B)


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("b.alist", PADDED[:-7], "cut short"),
        ("b.alist", PADDED.replace("1 2 4", "1 2 9"), "out of range"),
        ("b.alist", PADDED.replace("1 2 4", "1 2 3"), "different graphs"),
        ("b.alist", "9999999999 9999999999\n1 1\n", "declares 9,999,999,999"),
        ("b.mtx", "%%MatrixMarket matrix array real general\n900000 900000\n1\n", "TB"),
        (
            "b.mtx",
            "%%MatrixMarket matrix coordinate real general\n2 2 1\n5 1 1\n",
            "cannot be read",
        ),
        ("b.graphml", "<graphml", "cannot be read"),
        ("b.mtx", f"{LISTED}2 2 1\n1 1 1.5E-", "cannot be read"),
        ("b.mtx", f"{LISTED}2 2 2\n1 1 1.5\n", "must have 2 lines"),
        ("b.mtx", f"{LISTED}2 2 1\n1.5 1 1\n", "whole indices"),
        ("b.mtx", LISTED.replace("real", "complex") + "1 1 1\n1 1 1 2\n", "got 'complex'"),
        ("b.alist", "2 1 4\n1 2\n1 1\n2\n1 3\n1 2\n1 3 2 2\n", r"non-binary alist, over GF\(4\)"),
        ("b.mat", OCTAVE, "Octave's text format"),
        ("b.txt", OCTAVE, "Octave's text format"),
        ("b.graphml", graphml(weight="value"), "'value' but no weight"),
        ("b.graphml", graphml(way="directed", more='<edge source="c" target="a"/>'), "each way"),
    ],
)
def test_a_damaged_graph_is_refused(tmp_path, name, text, complaint):
    (tmp_path / name).write_text(text)
    with pytest.raises(am.InputError, match=complaint):
        am.Graph.read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text", "weights"),
    [
        ("b.graphml", graphml(weight="Weight"), [[2.5, 1]]),
        ("b.graphml", graphml(default="<default>-1</default>"), [[2.5, -1]]),
        ("b.graphml", graphml(default="<default>-1</default>", scope="all"), [[2.5, -1]]),
        ("b.graphml", graphml(way="directed"), [[2.5, 1]]),
        ("b.graphml", graphml(way="directed", more='<edge source="b" target="c"/>'), [[2.5, 1]]),
        ("b.mtx", f"{LISTED}1 2 2\n1 1 1.5D-03\n1 2 2.0d+02 ", [[0.0015, 200]]),
        (
            "b.mtx",
            LISTED.replace("real", "integer") + "1 2 2\r\n1 1 1.5\r\n1 2 2e2\r",
            [[1.5, 200]],
        ),
    ],
)
def test_weights_as_other_programs_write_them(tmp_path, name, text, weights):
    (tmp_path / name).write_bytes(text.encode())
    assert am.Graph.read(tmp_path / name).matrix().tolist() == weights


@pytest.mark.parametrize("form", [np.array, sp.coo_array])
@pytest.mark.parametrize(
    ("symmetry", "sign"), [("general", 0), ("symmetric", 1), ("skew-symmetric", -1)]
)
def test_matrix_market_in_every_form(tmp_path, form, symmetry, sign):
    matrix = np.random.default_rng(0).integers(-9, 9, (4, 4 if sign else 6)) / 4
    matrix = matrix + sign * matrix.T if sign else matrix
    scipy.io.mmwrite(tmp_path / "b.mtx", form(matrix), comment="made", symmetry=symmetry)
    assert np.array_equal(am.Graph.read(tmp_path / "b.mtx").matrix(), matrix)


def test_igraph_marks_the_columns_of_a_matrix_as_true(tmp_path):
    graph = am.Graph(B).to_networkx()
    for data in graph.nodes.values():
        data["type"] = data.pop("bipartite") == 0
    nx.write_graphml(graph, tmp_path / "b.graphml")
    assert am.Graph.read(tmp_path / "b.graphml") == am.Graph(B)


def test_a_large_sparse_logical_matrix_from_matlab(tmp_path):
    scipy.io.savemat(tmp_path / "b.mat", {"H": sp.eye_array(200_000, 400_000, dtype=bool)})
    assert am.Graph.read(tmp_path / "b.mat").edge_count == 200_000

"""To and from networkx, and GraphML through it."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import scipy.sparse

from ..errors import InputError
from ..inputs import real_array

Labels = tuple[Any, ...] | None
_MESSAGE, _CONSTRAINT = 0, 1
_SIDES = {"0": _MESSAGE, "false": _MESSAGE, "1": _CONSTRAINT, "true": _CONSTRAINT}


def _usual_names(m: int, n: int) -> tuple[list[str], list[str]]:
    return [f"x{j}" for j in range(n)], [f"c{i}" for i in range(m)]


def to_networkx(weights: Any, message_labels: Labels, constraint_labels: Labels) -> Any:
    usual = _usual_names(*weights.shape)
    labels = [list(message_labels or usual[0]), list(constraint_labels or usual[1])]
    # Labels that repeat cannot name nodes, so they go into an attribute.
    unique = len({*labels[0], *labels[1]}) == sum(weights.shape)
    messages, constraints = labels if unique else usual
    graph = nx.Graph()
    for side, names in enumerate((messages, constraints)):
        graph.add_nodes_from(names, bipartite=side)
        if not unique:
            nx.set_node_attributes(graph, dict(zip(names, labels[side], strict=True)), "label")
    edges = weights.tocoo()
    ends = (
        map(messages.__getitem__, edges.col.tolist()),
        map(constraints.__getitem__, edges.row.tolist()),
    )
    graph.add_weighted_edges_from(zip(*ends, edges.data.tolist(), strict=True))
    return graph


def read_graphml(path: Path) -> tuple[Any, Labels, Labels]:
    """networkx reads the file, but leaves defaults unapplied, and names as the file spells them."""
    graph = nx.read_graphml(path)
    shared = _defaults_for_all(path)
    for kind, items in (("node", graph.nodes.values()), ("edge", graph.edges.values())):
        for data in items:
            given = shared | graph.graph[f"{kind}_default"] | data
            data.update({name.strip().lower(): v for name, v in given.items() if v != ""})
    for data in graph.nodes.values():
        if "bipartite" in data:
            data["bipartite"] = _SIDES.get(str(data["bipartite"]).lower(), data["bipartite"])
        elif isinstance(data.get("type"), bool):  # igraph makes a matrix's columns the true ones
            data["bipartite"] = _MESSAGE if data["type"] else _CONSTRAINT
            if "name" in data:
                data.setdefault("label", data["name"])
    edges = list(graph.edges.values())
    others = {name for data in edges for name, value in data.items() if isinstance(value, float)}
    if others and not any("weight" in data for data in edges):
        raise InputError(f"its edges have {min(others)!r} but no weight; name that key `weight`")
    for data in edges:
        data["weight"] = float(data.get("weight", 1))
    return from_networkx(graph)


@nx.utils.open_file(0, "rb")  # type: ignore[untyped-decorator]
def _defaults_for_all(file: Any) -> dict[str, Any]:
    """Those of keys that are for nodes and edges alike, which networkx drops."""
    keys = (
        key for key in ElementTree.parse(file).findall("{*}key") if key.get("for", "all") == "all"
    )
    return {key.get("attr.name", ""): key.findtext("{*}default", "") for key in keys}


def from_networkx(graph: Any) -> tuple[Any, Labels, Labels]:
    if graph.is_directed():
        for a, b, weight in graph.edges(data="weight", default=1.0):
            if graph.has_edge(b, a) and (
                graph.is_multigraph() or graph[b][a].get("weight", 1) != weight
            ):
                raise InputError(
                    f"an edge has one weight for both ways, got others each way between {a!r} "
                    f"and {b!r}; keep one of them"
                )
        graph = graph.to_undirected()
    layers: tuple[list[Any], list[Any]] = [], []
    for node, side in graph.nodes(data="bipartite"):
        if side not in (_MESSAGE, _CONSTRAINT):
            raise InputError(
                f"every node must have the attribute bipartite=0 (message node) or bipartite=1 "
                f"(constraint node), got {side!r} on node {node!r}"
            )
        layers[int(side)].append(node)
    messages, constraints = layers
    if not messages or not constraints:
        raise InputError("the graph must have nodes with bipartite=0 and nodes with bipartite=1")
    n = len(messages)
    place = {node: index for index, node in enumerate(messages + constraints)}
    edges = [(place[a], place[b], w) for a, b, w in graph.edges(data="weight", default=1.0)]
    table = real_array("edge weights", edges, dims=(2,)) if edges else np.zeros((0, 3))
    column, row = np.sort(table[:, :2].astype(int), axis=1).T
    if len(inside := np.flatnonzero((column >= n) | (row < n))):
        a, b = (list(place)[end[inside[0]]] for end in (column, row))
        raise InputError(f"edges must join the two layers, got one between {a!r} and {b!r}")
    weights = scipy.sparse.coo_array((table[:, 2], (row - n, column)), (len(constraints), n))

    def labels(nodes: list[Any], usual: list[str]) -> Labels:
        found = [graph.nodes[node].get("label", node) for node in nodes]
        return None if found == usual else tuple(found)

    usual = _usual_names(*weights.shape)
    return weights, labels(messages, usual[0]), labels(constraints, usual[1])

"""The processor time and the size of pages and films, for 200 rounds of Bregman."""

import os
import tempfile
from pathlib import Path

import assocmem as am

GRAPHS = {
    "n = 1000, dense": lambda: (am.datasets.subspace(1000, 500, seed=0).constraints, 150),
    "n = 100,000, sparse": lambda: (am.datasets.regular_graph(10**5, 5 * 10**4, seed=0), 2000),
}
FILES = {
    "Page": ("a.html", {}),
    "GIF": ("a.gif", {}),
    "MP4": ("a.mp4", {}),
    "MP4, 1080p": ("a.mp4", {"size": (1920, 1080)}),
}


def processor_time():
    """Of this process, and of ffmpeg."""
    return sum(os.times()[:4])


def run():
    print("\n| Graph |", " | ".join(FILES), "|\n|---" + "|---" * len(FILES) + "|")
    for name, make in GRAPHS.items():
        weights, wrong = make()
        graph, cells = am.Graph(weights), []
        message = am.datasets.graph_messages(graph, 1, seed=1)[0]
        cue = message + am.datasets.errors(graph.n, wrong, seed=2)
        trace = am.simulate(graph, cue, am.Bregman(), 200).trace
        with tempfile.TemporaryDirectory() as folder:
            for file, options in FILES.values():
                start = processor_time()
                path = am.animate(trace, Path(folder) / file, truth=message, **options).path
                cells.append(
                    f"{processor_time() - start:.1f} s, {path.stat().st_size / 1e6:.1f} MB"
                )
        print(f"| {name} |", " | ".join(cells), "|")

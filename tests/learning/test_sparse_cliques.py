import numpy as np
import pytest

import assocmem as am
from assocmem.learning.sparse.cliques import Cliques
from assocmem.learning.sparse.known import Known


@pytest.mark.parametrize(("degree", "count"), [(3, 100), (6, 250)])
def test_cliques_are_whole_constraints_that_are_not_known(degree, count):
    """With degree 3 they must end early, as a constraint has only 6 edges."""
    B = am.datasets.regular_graph(1000, 500, degree, "signs", seed=0).weights.tocsr()
    gram = np.corrcoef(am.datasets.graph_messages(B, count, seed=1).T).astype(np.float32)
    cliques = Cliques(gram, 20, np.random.default_rng(0))
    rows, sizes = cliques.promising(np.arange(20_000) % 1000, Known.of(B[:250]), np.ones(1000))
    found = {frozenset(row[:size]) for row, size in zip(rows, sizes, strict=True)}
    hits = np.array([frozenset(row) in found for row in B.indices.reshape(500, -1)])
    assert not hits[:250].any() and hits[250:].sum() > 100

"""What Algorithm 1 buys and costs, and how near the local learning rule comes."""

import time

import numpy as np

import assocmem as am
from assocmem.learning.coherence import coherence

from ._figures import measured


def measure_bases():
    for n, m in ((128, 64), (256, 192)):
        examples = am.datasets.subspace(n, m, seed=0).messages(2 * n, seed=1)
        cues = examples[:100] + am.datasets.errors(n, n // 12, count=100, seed=2)
        for low in (False, True):
            start = time.perf_counter()
            memory = am.learn(examples, low_coherence=low)
            seconds, B = time.perf_counter() - start, memory.graph.matrix()
            yield {
                "n": n,
                "m": m,
                "low_coherence": low,
                "seconds": seconds,
                "coherence": coherence(B),
                "proven_by_coherence": int(np.ceil((1 + 1 / coherence(B)) / 2)) - 1,
                "condition": np.linalg.cond(B),
                "bregman_rounds": np.median(memory.recall(cues, protocol=am.Bregman()).rounds),
            }


def measure_local_rule():
    for n, spread, noise in ((64, 1, 0), (200, 1, 0), (64, 100, 0), (64, 1, 0.05)):
        rng, B = np.random.default_rng(0), am.datasets.subspace(n, n // 2, seed=0).constraints
        span = np.linalg.svd(B)[2][n // 2 :] * np.geomspace(1, 1 / spread, n // 2)[:, None]
        examples = rng.normal(rng.standard_normal((10 * n, n // 2)) @ span, noise)
        remark = am.learn(examples, n // 2, method="local").remark
        yield {"n": n, "condition": spread, "noise": noise, "outcome": remark}


if __name__ == "__main__":
    print(measured("algorithm1", measure_bases).to_string())
    print(measured("local_rule", measure_local_rule).to_string())

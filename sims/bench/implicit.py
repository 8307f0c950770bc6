"""Long messages: learning and recall at low rank, and recall on a fast transform."""

import warnings

import numpy as np
import scipy.fft
import scipy.sparse.linalg

import assocmem as am

from .timing import medians, report

SIZES = ((2000, 20), (2000, 100), (6000, 20), (20_000, 100), (100_000, 20), (100_000, 100))


def reweighted(axes, cue):
    """Least squares with weights 1 / (residual^2 + scale^2), which converges quadratically."""
    residual, size = cue - axes @ (cue @ axes), np.abs(cue[:99]).mean()
    for _ in range(50):
        scale = np.median(np.abs(residual[:999]))
        if scale < 1e-9 * size:
            break
        weighted = axes / (residual**2 + scale**2)[:, None]
        residual = cue - axes @ np.linalg.solve(weighted.T @ axes, cue @ weighted)
    return cue - residual


def trimmed(axes, cue):
    """The same with weights of 0 and 1, so that a step needs only the rows that it leaves out."""
    scores, size = cue @ axes, np.abs(cue[:99]).mean()
    message = axes @ scores
    for _ in range(50):
        gaps = np.abs(cue - message)
        scale = np.partition(gaps[:999], 499)[499]
        if scale < 1e-9 * size:
            break
        out = np.flatnonzero(gaps > 4 * scale)
        rows = axes[out]
        gram = np.eye(len(scores)) - rows.T @ rows
        message = axes @ np.linalg.solve(gram, scores - cue[out] @ rows)
    return message


def verified(messages):
    def verify(name, recalled):
        error = np.linalg.norm(recalled - messages, axis=-1) / np.linalg.norm(messages, axis=-1)
        assert error.max() < 1e-8, (name, error.max())

    return verify


def low_rank(n, rank, batch=True):
    rng = np.random.default_rng(0)
    span = rng.standard_normal((rank, n)) / np.sqrt(rank)
    examples, title = rng.standard_normal((300, rank)) @ span, f"n={n:,}, rank {rank}"
    learners = {
        "assocmem": lambda: am.learn(examples).rank,
        "thin SVD": lambda: np.sum(np.linalg.svd(examples, full_matrices=False)[1] > 1e-6),
    }

    def verify(name, found):
        assert found == rank, name

    report(f"Learning, {title}", medians(learners, verify, 3), 0.5)
    memory, axes = am.learn(examples), np.ascontiguousarray(np.linalg.qr(span.T)[0])
    for count in (8, 200) if batch else (8,):
        messages = rng.standard_normal((count, rank)) @ span
        cues = messages + am.datasets.errors(n, n // 10, count=count, seed=rng)

        def each(recall, cues=cues):
            return lambda: np.array([recall(cue) for cue in cues])

        contestants = {
            "assocmem": each(lambda cue: memory.recall(cue).message),
            "trimmed": each(lambda cue: trimmed(axes, cue)),
        }
        if count == 200:
            contestants["assocmem"] = lambda cues=cues: memory.recall(cues).message
        if count * n * rank < 1e9:
            contestants["reweighted"] = each(lambda cue: reweighted(axes, cue))
        work = "Each of 200 cues" if count == 200 else "One cue"
        report(f"{work}, {title}", medians(contestants, verified(messages), 3), 2, per=count)


def on_scipys(n, rows):
    """The rows of `scipy.fft.dct`, as a user would give them to a solver."""

    def adjoint(values):
        spectrum = np.zeros(n)
        spectrum[rows] = values
        return scipy.fft.idct(spectrum, norm="ortho", overwrite_x=True)

    def forward(values):
        return scipy.fft.dct(values, norm="ortho").take(rows)

    return scipy.sparse.linalg.LinearOperator((len(rows), n), forward, adjoint, dtype=float)


def solvers(B, cue):
    import pylops
    import spgl1

    def finished(target, rough):
        """Least squares on the support."""
        support = np.abs(rough) > 0.05
        normal = scipy.sparse.linalg.LinearOperator(
            (len(cue),) * 2, lambda x: support * B.rmatvec(B @ x), dtype=float
        )
        right = support * B.rmatvec(target)
        return cue - scipy.sparse.linalg.cg(normal, right, rough * support, rtol=3e-9)[0]

    def by_spgl1():
        target = B @ cue
        return finished(
            target, spgl1.spg_bpdn(B, target, 0.02 * np.linalg.norm(target), opt_tol=0.01)[0]
        )

    def by_pylops():
        target, operator = B @ cue, pylops.aslinearoperator(B)
        fista = pylops.optimization.sparsity.fista
        return finished(target, fista(operator, target, niter=40, eps=0.2, alpha=1.0)[0])

    return {"spgl1": by_spgl1, "PyLops": by_pylops}


def transform(n=2**20):
    subspace = am.datasets.subspace(n, n // 2, "dct", seed=0)
    message = subspace.messages(1, seed=1)[0]
    cue = message + am.datasets.errors(n, n // 10, seed=2)
    memory, ours = am.Memory(subspace.graph), subspace.graph.operator
    operators = {"scipy's": on_scipys(n, ours.pack()["dct"]), "our": ours.to_linear_operator()}
    for whose, B in operators.items():
        contestants = {"assocmem": lambda: memory.recall(cue).message} | solvers(B, cue)
        report(
            f"One cue, DCT rows, n=2^{n.bit_length() - 1}, peers on {whose} transform",
            medians(contestants, verified(message), 2),
            4,
        )


def run() -> None:
    warnings.simplefilter("ignore")
    for n, rank in SIZES:
        low_rank(n, rank)
    transform()

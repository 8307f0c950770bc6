"""Recalling a cue to 1e-8, against sparse solvers. Their Gram matrices are ready beforehand."""

import warnings

import numpy as np
import scipy.sparse.linalg

import assocmem as am

from .timing import medians, report


def refit(B, target, rough):
    """Least squares on the support that a Lasso found."""
    support = np.flatnonzero(np.abs(rough) > 1e-3 * np.abs(rough).max())
    columns, error = B[:, support], np.zeros(len(rough))
    if isinstance(B, np.ndarray):
        error[support] = np.linalg.solve(columns.T @ columns, target @ columns)
    else:
        gram = (columns.T @ columns).tocsr()
        jacobi = scipy.sparse.diags_array(1 / gram.diagonal())
        error[support] = scipy.sparse.linalg.cg(gram, columns.T @ target, rtol=1e-10, M=jacobi)[0]
    return error


def lasso_solvers(B, penalty):
    import celer
    import skglm
    import spgl1

    options = {"alpha": penalty / B.shape[0], "fit_intercept": False}
    solvers = {
        "celer": lambda r: celer.Lasso(**options, tol=1e-4).fit(B, r).coef_,
        "skglm": lambda r: skglm.Lasso(**options, tol=0.1 * options["alpha"]).fit(B, r).coef_,
        "spgl1": lambda r: spgl1.spg_bpdn(B, r, 1e-3 * np.linalg.norm(r), opt_tol=1e-3)[0],
    }
    return {name: lambda r, solve=solve: refit(B, r, solve(r)) for name, solve in solvers.items()}


def greedy_solvers(B):
    import spams
    from sklearn.linear_model import lasso_path, orthogonal_mp_gram

    norms = np.linalg.norm(B, axis=0)
    unit = np.asfortranarray(B / norms)
    gram, plain_gram = unit.T @ unit, np.ascontiguousarray(B.T @ B)

    def sklearn_omp(r):
        found = orthogonal_mp_gram(
            gram, r @ unit, tol=1e-9, norms_squared=np.array([r @ r]), copy_Xy=False
        )
        return found / norms

    def sklearn_lasso(r):
        path = {
            "alphas": np.array([0.5, 0.15, 0.05]) / len(B),
            "precompute": plain_gram,
            "Xy": r @ B,
        }
        return refit(B, r, lasso_path(B, r, tol=1e-3, check_input=False, **path)[1][:, -1])

    def spams_omp(r):
        found = spams.omp(np.asfortranarray(np.atleast_2d(r).T), unit, L=300, eps=1e-9)
        return found.toarray().T.squeeze() / norms

    return {
        "scikit-learn OMP": sklearn_omp,
        "scikit-learn Lasso": sklearn_lasso,
        "SPAMS": spams_omp,
    }


def race(title, B, messages, k, solvers, target, one_by_one=True):
    memory = am.Memory(B)
    cues = messages + am.datasets.errors(B.shape[1], k, count=len(messages), seed=2)
    recallers = {"assocmem": lambda y: memory.recall(y).message}
    recallers |= {name: lambda y, f=f: y - f((B @ y.T).T) for name, f in solvers.items()}
    contestants = {
        name: (lambda f=f: np.array([f(cue) for cue in cues]))
        if one_by_one
        else lambda f=f: f(cues)
        for name, f in recallers.items()
    }
    missed = {}

    def verify(name, recalled):
        error = np.linalg.norm(recalled - messages, axis=1) / np.linalg.norm(messages, axis=1)
        if wrong := int(np.sum(error > 1e-8)):
            assert name != "assocmem"
            missed[name] = f"; {name} missed 1e-8 on {wrong} of {len(error)}"

    times = medians(contestants, verify, 3)
    report(title, times, target, per=len(cues), note="".join(missed.values()))


def run() -> None:
    warnings.simplefilter("ignore")
    subspace = am.datasets.subspace(1000, 500, seed=0)
    B = np.asfortranarray(subspace.constraints)
    greedy = greedy_solvers(B)
    for k in (100, 150):
        messages = subspace.messages(128, seed=1)
        race(f"One cue, k={k}", B, messages, k, greedy | lasso_solvers(B, 0.03), 2.5)
    for k in (100, 150):
        messages = subspace.messages(1024, seed=1)
        race(f"Each of 1,024 cues, k={k}", B, messages, k, {"SPAMS": greedy["SPAMS"]}, 2.5, False)
    graph = am.datasets.regular_graph(10**5, 5 * 10**4, 6, seed=0)
    B = scipy.sparse.csc_matrix(graph.to_scipy())
    messages = am.datasets.graph_messages(graph, 1, seed=1)
    race("One cue, sparse, n=10^5", B, messages, 5000, lasso_solvers(B, 0.03), 2.5)

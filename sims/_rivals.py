"""Other ways to repair a table. Each takes standardised examples and returns its repair."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.linear_model import HuberRegressor


def shrunk_covariance(examples):
    """A ridge chosen on a fifth of the rows, deviating cells dropped one by one, conditional means.

    It is a simple relative of cellHandler (Raymaekers and Rousseeuw 2021).
    """
    held_out, rest = np.split(examples, [len(examples) // 5])
    held_out = held_out - rest.mean(axis=0)
    values, axes = np.linalg.eigh(np.cov(rest.T))
    variances = values.clip(0) + 10 ** np.arange(-10, 0.1, 0.25)[:, None]
    power = np.mean((held_out @ axes) ** 2, axis=0)
    best = variances[np.argmin(np.sum(power / variances + np.log(variances), axis=1))]
    trial = axes / best @ axes.T
    limit = 4 * max(1, np.sqrt(np.mean((held_out @ trial) ** 2 / trial.diagonal())))
    ridge = best[0] - max(values[0], 0)
    precision = np.linalg.inv(np.cov(examples.T) + ridge * np.eye(len(best)))

    def filled(cue, out):
        message = np.where(out, 0, cue)
        message[out] = np.linalg.solve(precision[out][:, out], -precision[out] @ message)
        return message

    def deviating(cue):
        out, marginal = np.zeros(len(cue), bool), precision.copy()
        for _ in range(len(cue) // 2):
            scores = abs(marginal @ (cue * ~out)) * ~out / marginal.diagonal().clip(1e-12) ** 0.5
            if scores[worst := scores.argmax()] < limit:
                break
            out[worst] = True
            marginal -= np.outer(marginal[worst], marginal[worst] / marginal[worst, worst])
        while len(cells := np.flatnonzero(out)):
            std = np.linalg.inv(precision[out][:, out]).diagonal() ** 0.5
            scores = abs(cue - filled(cue, out))[out] / std
            if scores.min() > limit:
                break
            out[cells[scores.argmin()]] = False
        return out

    def repair(cue):
        return filled(cue, np.isnan(cue) if np.isnan(cue).any() else deviating(cue))

    return lambda cues: np.array([repair(cue) for cue in cues])


def huber(examples):
    """Regression on the leading components. It replaces gaps, and cells four scales off."""
    pca = PCA().fit(examples)
    rank = min(np.sum(pca.explained_variance_ratio_.cumsum() < 0.99) + 1, examples.shape[1] // 3)
    axes = pca.components_[: min(rank, 150)].T

    def repair(cue):
        known = ~np.isnan(cue)
        model = HuberRegressor(fit_intercept=False).fit(axes[known], cue[known])
        fitted = axes @ model.coef_
        noise = 1.48 * np.nanmedian(abs(cue - fitted))
        return np.where(known & ((abs(cue - fitted) < 4 * noise) | ~known.all()), cue, fitted)

    return lambda cues: np.array([repair(cue) for cue in cues])


def iterative_imputer(examples):
    return IterativeImputer(random_state=0).fit(examples).transform


def knn_imputer(examples):
    return KNNImputer().fit(examples).transform


def _on_continuous_columns(examples, repair):
    """robpy refuses the others, which are left as they are or filled with their mean."""
    low, high = np.quantile(examples, [0.4, 0.6], axis=0)
    usable = (high > low) & (pd.DataFrame(examples).nunique().to_numpy() > 3)
    inner = repair(examples[:, usable])

    def repair_all(cues):
        messages = np.nan_to_num(cues)
        messages[:, usable] = inner(cues[:, usable])
        return messages

    return repair_all


def ddc(examples):
    from robpy.outliers import DDC

    def fitted(rows):
        model = DDC().fit(pd.DataFrame(rows))
        return lambda cues: model.impute(pd.DataFrame(cues), not np.isnan(cues).any()).to_numpy()

    return _on_continuous_columns(examples, fitted)


def cell_mcd(examples):
    """It cleans only the table that it is fitted to, so the cues are added to the examples."""
    from robpy.covariance import CellMCD

    def fitted(rows):
        def repair(cues):
            messages = CellMCD().fit(np.vstack([rows, cues])).X_imputed[len(rows) :]
            return np.where(np.isnan(cues), messages, cues) if np.isnan(cues).any() else messages

        return repair

    return _on_continuous_columns(examples, fitted)


# Each with the longest messages that it is given, and whether it finds errors or only fills gaps.
RIVALS = {
    "shrunk covariance": (shrunk_covariance, np.inf, True),
    "Huber": (huber, np.inf, True),
    "DDC": (ddc, 64, True),
    "CellMCD": (cell_mcd, 15, True),
    "IterativeImputer": (iterative_imputer, 150, False),
    "KNNImputer": (knn_imputer, np.inf, False),
}

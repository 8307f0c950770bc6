"""Real cues, against Huber regression on the principal components and a shrunk covariance."""

import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.decomposition import PCA
from sklearn.linear_model import HuberRegressor

import assocmem as am

from .._real_data import RANKS, load, split
from .._rivals import shrunk_covariance
from .._tables import Task
from .timing import medians, report


def huber(components, centred):
    warnings.simplefilter("ignore")
    model = HuberRegressor(fit_intercept=False)
    return [model.fit(components, cue).coef_ @ components.T for cue in centred]


def race(name: str) -> None:
    data = split(load(name), seed=0)
    memory, pca = am.learn(data.examples, RANKS[name]), PCA(RANKS[name]).fit(data.examples)
    errors = {}
    with Parallel(n_jobs=-1) as parallel:

        def on_all_cores():
            pieces = np.array_split(data.cues - pca.mean_, 8)
            return pca.mean_ + np.vstack(
                parallel(delayed(huber)(pca.components_.T, p) for p in pieces)
            )

        contestants = {"assocmem": lambda: memory.recall(data.cues).message, "Huber": on_all_cores}
        times = medians(contestants, lambda who, found: errors.update({who: data.error(found)}), 3)
    assert errors["assocmem"] <= errors["Huber"]
    note = f"; median error {errors['Huber']:.3f} against our {errors['assocmem']:.3f}"
    report(f"200 real cues, {name}", times, 5, note=note)


def race_the_covariance(name: str, kind: str, target: float) -> None:
    rng = np.random.default_rng(0)
    task = Task.of(name, rng).repeated(200)
    cues, mean, errors = task.cues(kind, rng), task.examples.mean(axis=0), {}
    memory, repair = am.learn(task.examples), shrunk_covariance((task.examples - mean) / task.unit)
    contestants = {
        "assocmem": lambda: memory.recall(cues).message,
        "shrunk covariance": lambda: mean + task.unit * repair((cues - mean) / task.unit),
    }
    times = medians(contestants, lambda who, found: errors.update({who: task.error(found)}), 1)
    note = f"; median error {errors['shrunk covariance']:.3f} against our {errors['assocmem']:.3f}"
    report(f"200 cues, {name}, n = {len(mean)}, {kind}", times, target, note=note)


def run() -> None:
    for name in RANKS:
        race(name)
    for name, target in {"breast cancer": 0, "faces": 5, "MNIST": 5, "fermentation": 5}.items():
        for kind in ("spikes", "moderate", "gap"):
            race_the_covariance(name, kind, target * (kind != "gap"))

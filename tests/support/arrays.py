"""Small cohorts as arrays, so that a plain script can work on just what eegframe gets."""

from typing import NamedTuple

import numpy as np

import eegframe

CHANNELS = ["F3", "F4", "C3", "Cz", "C4", "Pz"]
UNFILTERED = {"preprocess": {"band": None}}


class Arrays(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    who: np.ndarray
    channels: list[str]

    def dataset(self, **keys):
        labels = {"labels": {"kind": "regression"}} if self.y.dtype.kind == "f" else {}
        return eegframe.from_arrays(*self[:3], ch_names=self.channels, sfreq=100, **labels | keys)

    def referenced(self, channels=None):
        """The signal of some channels, less their average."""
        picked = self.x[:, [self.channels.index(name) for name in channels or self.channels]].astype(float)
        return picked - picked.mean(1, keepdims=True)

    def tested(self, results, where):
        """One cell's predictions, in the order of the rows of `x`."""
        return results.sql(
            f"""
            SELECT p.* FROM (FROM predictions WHERE {where}) AS p
            JOIN segments AS s ON s.dataset = p.test_dataset AND s.segment_id = p.segment_id
            ORDER BY s.participant, s.onset
            """
        )


def cohort(classes=2, n_people=10, n_trials=12, seed=0, effect=0.25, channels=CHANNELS, per_person=False):
    """Noise whose amplitude at C3 follows the label. With `classes=None` the label is a number like an age."""
    rng, n = np.random.default_rng(seed), n_people * n_trials
    drive = rng.normal(size=n) if classes is None else np.arange(n) % classes
    drive = np.repeat(drive[:n_people], n_trials) if per_person else drive
    x = 10 * rng.normal(size=(n, len(channels), 150)) * np.exp(0.15 * rng.normal(size=(n, len(channels), 1)))
    x[:, channels.index("C3")] *= np.exp(effect * drive)[:, None]
    y = (50 + 10 * drive).round(2) if classes is None else np.array(list("abcd"))[drive]
    who = np.repeat([f"s{seed}p{number:02d}" for number in range(n_people)], n_trials)
    return Arrays(x.astype(np.float32), y, who, list(channels))


def by_folds(estimator, x, y, folds, method="predict_proba"):
    """What a plain script predicts for each row, from the other folds."""
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    return cross_val_predict(estimator, x, y, cv=PredefinedSplit(folds), method=method)


OWN_PIPELINES = """
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC


class LogVariance(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        self.floor_ = x.var() / 1000
        return self

    def transform(self, x):
        return np.log(x.var(-1) + self.floor_)


def logistic(scaled=False):
    return make_pipeline(LogVariance(), StandardScaler(with_std=scaled), LogisticRegression())


def margins(sfreq, ch_names):
    assert sfreq == 100 and "C3" in ch_names
    return make_pipeline(FunctionTransformer(lambda x: np.log(x.var(-1))), SVC())


def forest():
    return make_pipeline(LogVariance(), RandomForestClassifier(5))


def ridge():
    return make_pipeline(LogVariance(), Ridge())
"""


def own(folder, name, **keys):
    """A model's section for one of `OWN_PIPELINES`."""
    (code := folder / "pipelines.py").write_text(OWN_PIPELINES)
    return {"architecture": f"sklearn:{name}", "code": str(code)} | UNFILTERED | keys


def script(name, **arguments):
    exec(OWN_PIPELINES, defined := {})
    return defined[name](**arguments)

"""The built-in pipelines: features of each segment's covariance matrix, and a linear model on those."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pyriemann.geometry.mean import mean_riemann
from pyriemann.geometry.tangentspace import tangent_space
from pyriemann.spatialfilters import CSP, BilinearFilter, SPoC
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from eegframe.numerics.blocks import Blocks
from eegframe.numerics.probe.components import ProbeJob
from eegframe.numerics.probe.probes import Probe, apply_probes, fit_probes

N_FILTERS = 6
MEAN_TOLERANCE = 1e-3  # it halves the steps of pyRiemann's 1e-8, and moves the features by about 2e-5
FLOOR = 1e-10  # µV², so that a flat segment has a logarithm


def shrunk_covariances(microvolts: np.ndarray) -> np.ndarray:
    """Turn (n, C, T) into (n, C, C). Shrinkage gives them full rank, which an average reference takes away.

    This is scikit-learn's `oas` (Chen et al. 2010), which takes one segment at a time and is many times slower.
    """
    _, n_channels, n_times = microvolts.shape
    centred = microvolts - microvolts.mean(-1, keepdims=True, dtype=np.float64)
    plain, identity = centred @ centred.mT / n_times, np.eye(n_channels)
    variance = (plain * identity).sum((1, 2), keepdims=True) / n_channels
    squares = np.square(plain).mean((1, 2), keepdims=True)
    above, below = squares + variance**2, (n_times + 1) * (squares - variance**2 / n_channels)
    shrinkage = np.divide(above, below, out=np.ones_like(above), where=below > above)
    return (1 - shrinkage) * plain + (shrinkage * variance + FLOOR) * identity


@dataclass(frozen=True, eq=False)
class CovarianceModel:
    """A fitted `tangent_space` or `csp`. Its `basis` is the training segments' mean covariance, or the filters."""

    architecture: str
    basis: np.ndarray
    linear: Probe

    @classmethod
    def fit(cls, architecture: str, matrices: np.ndarray, job: ProbeJob, n_outputs: int) -> CovarianceModel:
        """Fit to the covariances (n, C, C) of the job's training rows, which count from 0."""
        if architecture == "tangent_space":
            basis = mean_riemann(matrices, tol=MEAN_TOLERANCE)
        else:
            basis = (CSP if n_outputs > 1 else SPoC)(N_FILTERS).fit(matrices, job.train_labels).filters_
        features = _features(architecture, basis, matrices)
        if architecture == "csp" and n_outputs > 1:
            return cls(architecture, basis, _discriminant(features, job, n_outputs))
        [linear] = fit_probes(Blocks.of(features), [job], n_outputs)
        if isinstance(linear, Exception):
            raise linear
        return cls(architecture, basis, linear)

    def outputs(self, matrices: np.ndarray) -> np.ndarray:
        features = Blocks.of(_features(self.architecture, self.basis, matrices))
        return apply_probes(features, [self.linear], [np.arange(len(matrices))])[0]

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, basis=self.basis, **vars(self.linear))

    @classmethod
    def load(cls, architecture: str, path: Path) -> CovarianceModel:
        with np.load(path) as file:
            arrays = dict(file)
        basis = arrays.pop("basis")
        return cls(architecture, basis, replace(Probe(**arrays), n_classes=int(arrays["n_classes"])))


def _features(architecture: str, basis: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    if architecture == "tangent_space":
        return tangent_space(matrices, basis).astype(np.float32)
    return BilinearFilter(basis, log=True).transform(matrices).astype(np.float32)


def _discriminant(features: np.ndarray, job: ProbeJob, n_classes: int) -> Probe:
    fitted = LinearDiscriminantAnalysis().fit(features.astype(np.float64), job.train_labels)
    # Balanced classes have equal priors, which only moves the intercept.
    shift = np.log(fitted.priors_) * job.balanced
    intercept = fitted.intercept_ - (np.diff(shift) if len(shift) == 2 else shift)
    return Probe(fitted.coef_, intercept, fitted.classes_, n_classes, math.nan, math.nan)

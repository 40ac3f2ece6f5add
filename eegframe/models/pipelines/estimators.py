"""A user's own scikit-learn estimator, `sklearn:NAME`. A fitted one is saved with skops, which unpickles nothing."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
import skops.io
from sklearn.base import is_classifier, is_regressor

from eegframe.errors import InputError, listing
from eegframe.models.constructing import call_with_facts, from_code, user_code
from eegframe.models.external.user_code import ENTRY
from eegframe.models.model import Model
from eegframe.montages.cap import Cap
from eegframe.numerics.metrics import softmax

# A saved estimator may name the classes and functions of these packages, and of those that its own code uses.
_TRUSTED = {"sklearn", "pyriemann", "mne", "numpy", "scipy", "collections"}


class OwnEstimator:
    """Fits and applies the estimator that a user's code makes for one cap, rate and target."""

    def __init__(self, model: Model, cap: Cap, n_times: int, sfreq: float, n_outputs: int) -> None:
        self.model, self.n_outputs = model, n_outputs
        self.facts = {"n_channels": len(cap), "ch_names": list(cap.names), "n_times": n_times, "sfreq": sfreq}

    def fit(self, microvolts: np.ndarray, labels: np.ndarray, seed: int, path: Path) -> None:
        """Fit to (n, C, T) with class indices or numbers, and write the result to `path`."""
        with self._made() as estimator:
            parameters = estimator.get_params()
            unseeded = [key for key in parameters if key.endswith("random_state") and parameters[key] is None]
            estimator.set_params(**dict.fromkeys(unseeded, seed)).fit(microvolts.astype(np.float64), labels)
            try:
                skops.io.dump(estimator, path)
            except Exception as error:  # skops raises whatever it meets in an attribute
                raise InputError(
                    f"{self.model.architecture} cannot be saved without a pickle: {error}. Keep only arrays, numbers, "
                    "text and other estimators as its attributes."
                ) from error

    def outputs(self, path: Path, microvolts: Iterator[np.ndarray]) -> np.ndarray:
        """Return the probabilities or numbers (n, n_outputs) that the estimator in `path` gives blocks of segments."""
        with self._made() as unfitted:
            estimator = skops.io.load(path, self._trusted(path, unfitted))
            return np.concatenate([self._outputs(estimator, block.astype(np.float64)) for block in microvolts])

    def _outputs(self, estimator: Any, microvolts: np.ndarray) -> np.ndarray:
        if self.n_outputs == 1:
            return np.asarray(estimator.predict(microvolts), np.float64).reshape(len(microvolts), 1)
        outputs = np.zeros((len(microvolts), self.n_outputs))
        seen = getattr(estimator, "classes_", slice(None))
        if hasattr(estimator, "predict_proba"):
            outputs[:, seen] = estimator.predict_proba(microvolts)
        elif hasattr(estimator, "decision_function"):
            decisions = estimator.decision_function(microvolts)
            outputs[:, seen] = softmax(np.c_[np.zeros(len(decisions)), decisions] if decisions.ndim == 1 else decisions)
        else:
            outputs[np.arange(len(outputs)), estimator.predict(microvolts)] = 1
        return outputs

    @contextmanager
    def _made(self) -> Iterator[Any]:
        """Give a new estimator, while the user's modules can be imported."""
        estimator, name = call_with_facts(from_code(self.model), self.model, self.facts), self.model.architecture
        if not all(hasattr(estimator, method) for method in ("fit", "predict", "get_params")):
            raise InputError(
                f"{name} returned a {type(estimator).__name__}, but must return a scikit-learn estimator, with `fit`, "
                "`predict` and `get_params`."
            )
        is_wrong = is_classifier if self.n_outputs == 1 else is_regressor
        if hasattr(estimator, "__sklearn_tags__") and is_wrong(estimator):
            found, wanted = ("classifier", "numbers") if self.n_outputs == 1 else ("regressor", "classes")
            raise InputError(f"{name} returned a {found}, but the labels are {wanted}. Change its last step.")
        with user_code(self.model).importable():
            _name_local_parts(estimator)
            yield estimator

    def _trusted(self, path: Path, unfitted: Any) -> list[str]:
        code, named = user_code(self.model), skops.io.get_untrusted_types(file=path)
        parts = {
            f"{type(part).__module__}.{type(part).__name__}" for part in (unfitted, *unfitted.get_params().values())
        }
        packages = {ENTRY, *_TRUSTED, *code.local, *(code.imported - sys.stdlib_module_names)}
        if foreign := [name for name in named if name not in parts and name.partition(".")[0] not in packages]:
            raise InputError(
                f"{path} holds {listing(foreign)}, which {code.path.name} does not import, so it is not loaded. If "
                "that belongs to your estimator, import its package there."
            )
        return named


def _name_local_parts(estimator: Any) -> None:
    """Give lambdas, and functions and classes that are defined inside another, a name in their module.

    skops saves code by its name. The name comes from the part's place in the estimator, so it is the same each time.
    """
    for key, value in {"": estimator, **estimator.get_params()}.items():
        part = value if isinstance(value, FunctionType) else type(value)
        if "<" in part.__qualname__:
            part.__name__ = part.__qualname__ = f"_part_{key}"
            setattr(sys.modules[part.__module__], part.__name__, part)

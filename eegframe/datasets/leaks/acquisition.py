"""Find labels that follow how or where a file was recorded: its sampling rate, or a field such as `site`."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from eegframe.datasets.intake.cohort import Cohort
from eegframe.datasets.leaks.doubt import Doubt
from eegframe.errors import counted
from eegframe.spec.datasets import Dataset

_PLACES = "site|centre|center|hospital|clinic|institution|lab|laboratory|country"
_EQUIPMENT = "device|amplifier|headset|machine|manufacturer|system|operator|technician"
_SITE_FIELD = re.compile(rf"(^|_)({_PLACES}|{_EQUIPMENT})(id|name)?(_|$)")
_LEVEL = 0.01
_N_SHUFFLES = 1999
_MIN_LEAD = 0.2  # of the way from a shuffled order's balanced accuracy to 1


def rate_confound(cohort: Cohort) -> Doubt | None:
    """Doubt labels that follow the files' own sampling rates."""
    rates = {name: str(round(scan.sfreq)) for name, scan in cohort.scans.items()}
    if not (seen := _association(cohort, rates, "sampling rate", _LEVEL)):
        return None
    target, remedy = ("target", "Predict the target") if cohort.is_regression else ("label", "Compare the labels")
    return Doubt(
        "rate_confound",
        f"{seen} Files of different rates often come from different amplifiers or filters, whose traces survive "
        f"resampling and can pass for the {target}. {remedy} among files of one rate.",
    )


def site_confound(cohort: Cohort, dataset: Dataset) -> Doubt | None:
    """Doubt labels that follow a field which names a place or equipment, or the field of `split.folds`."""
    names = {name for recording in cohort.recordings for name in recording.fields}
    names = {name for name in names if _SITE_FIELD.search(_words(name)) or name == dataset.split.fold_field}
    names -= {dataset.labels.field} if dataset.labels else set()
    target, remedy = "label", "compare the labels within one of its values, or recruit each label evenly over them"
    if cohort.is_regression:
        target, remedy = (
            "target",
            "predict the target within one of its values, or recruit the same range of targets in each",
        )
    for name in sorted(names):
        values = {recording.name: value for recording in cohort.recordings if (value := recording.fields.get(name))}
        if seen := _association(cohort, values, f"`{name}` field", _LEVEL / len(names)):
            return Doubt(
                "site_confound",
                f"{seen} Equipment and surroundings leave traces in the EEG that can pass for the {target}. "
                f"Use `select` to {remedy}.",
            )
    return None


def _words(name: str) -> str:
    """Turn `RecordingSite` or `recording site` into `recording_site`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d]+", "_", name).lower()


def _association(cohort: Cohort, values: Mapping[str, str], what: str, level: float) -> str | None:
    """Say how well the recordings' `values` predict the label, if they do so clearly better than shuffled ones.

    A participant counts once for each value and label that they have, however many recordings and segments.
    """
    if len(set(values.values())) < 2:
        return None
    value = pl.col("recording").replace_strict(values, default=None, return_dtype=pl.String)
    cases = cohort.segments.select("participant", "label", value=value).drop_nulls().unique(maintain_order=True)
    kinds, labels = (cases[column].rank("dense").cast(int).to_numpy() - 1 for column in ("value", "label"))
    sizes, n_values = np.bincount(labels), cases["value"].n_unique()

    def balanced_accuracy(labels: np.ndarray) -> float:
        counts = np.bincount(kinds * len(sizes) + labels, minlength=n_values * len(sizes)).reshape(n_values, -1)
        return float((counts / sizes).max(axis=1).sum() / len(sizes))

    chance = 1 / len(sizes)
    if len(sizes) < 2 or (found := balanced_accuracy(labels)) < chance + _MIN_LEAD * (1 - chance):
        return None
    rng = np.random.default_rng(0)
    shuffled = np.array([balanced_accuracy(rng.permutation(labels)) for _ in range(_N_SHUFFLES)])
    p_value = (1 + np.sum(shuffled >= found - 1e-9)) / (1 + _N_SHUFFLES)
    if p_value > level or found < shuffled.mean() + _MIN_LEAD * (1 - shuffled.mean()):
        return None
    label = "a high or low target in" if cohort.is_regression else "the label of"
    return (
        f"The {what} alone, with its {n_values:,} values, predicts {label} "
        f"{counted(cases['participant'].n_unique(), 'participant')} with a balanced accuracy of {found:.2f}, where "
        f"shuffled labels give {shuffled.mean():.2f}."
    )

"""Axes, numbers, conditions and their caveats in plain words, and the SQL that finds a row again."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from eegframe.models.external.kinds import may_lack_weights
from eegframe.spec.axes import AXES, CONDITION_AXES, MONTAGES
from eegframe.spec.targets import METRICS
from eegframe.statistics.conditions import Condition
from eegframe.statistics.rows import Row


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == round(value) else f"{value:.3g}"


def percent(chance: float) -> str:
    """Return a chance, rounded down, and never as a certainty."""
    return f"{min(math.floor(100 * chance + 1e-9), 99)}%"


def ranged(value: float, low: float, high: float, signed: bool = False) -> str:
    """Return a score or a difference with its interval."""
    form = "+z.3f" if signed else "z.3f"
    interval = "no interval: too few test participants" if math.isnan(low) else f"{low:{form}} to {high:{form}}"
    return f"{value:{form}} ({interval})"


def change(loss: float, low: float, high: float) -> str:
    return f"loses {ranged(loss, low, high)}" if loss >= 0 else f"gains {ranged(-loss, -high, -low)}"


def score_name(condition: Condition) -> str:
    name, level = condition.scale.in_sentences or condition.scale.title.lower(), condition.level
    return name + ("" if level == "segment" else f" per {level}")


def worsens(condition: Condition) -> str:
    return f"{score_name(condition)} {'falls' if condition.scale.direction > 0 else 'rises'}"


def model_name(condition: Condition) -> str:
    """Return the model's name, with a note if its weights are not the published ones."""
    frozen = " without a checkpoint" if may_lack_weights(condition.architecture) else " with random weights"
    random = " trained from scratch" if condition.trains else frozen
    return condition.cell.model + {"random": random, "file": " (local weights)"}.get(condition.weights, "")


def caveats(condition: Condition) -> list[str]:
    """Return the warnings about a condition's data and weights."""
    architecture, weights, seen = condition.architecture, condition.weights, condition.seen_in_pretraining
    is_untrained, is_own = weights == "random" and not condition.trains, may_lack_weights(architecture)
    tested = condition.cell.test_dataset
    applies = {
        "The data is simulated, so this says nothing about real EEG.": condition.simulated,
        f"The weights are random, so this says nothing about the pretrained {architecture}.": (
            is_untrained and not is_own
        ),
        f"No checkpoint was loaded, so any weights that {architecture} has are untrained.": is_untrained and is_own,
        "Sensitivity trades against specificity, so neither has a fixed chance level; prefer balanced accuracy.": (
            condition.metric in ("sensitivity", "specificity")
        ),
        f"The weights are a local file, which need not be the published {architecture}.": weights == "file",
        f"The published {architecture} saw {tested} in pre-training, which can raise its score.": seen,
    }
    return [sentence for sentence, true in applies.items() if true]


def select(table: str, columns: str, row: Row, spanned: Iterable[str] = (), also: Iterable[str] = ()) -> str:
    """Return the query for the rows of `table` that equal `row` in `also` and in every axis but the `spanned`."""
    names = [name for name in ("study", "grid", *CONDITION_AXES, *also) if name not in spanned]
    where = "\n  AND ".join(f"{name} = {literal(row.column(name))}" for name in names if row.column(name) is not None)
    return f"SELECT {columns}\nFROM {table}\nWHERE {where}"


def literal(value: object) -> str:
    return str(value) if isinstance(value, int) else "'" + str(value).replace("'", "''") + "'"


TITLES = {
    **{name: metric.title for name, metric in METRICS.items()},
    "cosine": "Cosine similarity",
    "roi_cosine": "Cosine per region",
    "wasserstein": "Wasserstein distance",
    "cka": "CKA (plain)",
    "cka_debiased": "CKA (debiased)",
}
_WORDS = {"metric": TITLES, "similarity_metric": TITLES} | {name: axis.words for name, axis in AXES.items()}
_PHRASES = {"baseline_model": "against {}", "mode": "{}", "montage_family": "family {}", "level": "scored by {}"}
_PHRASES |= {name: axis.phrase for name, axis in AXES.items()}


def spell(column: str, value: Any) -> str:
    """Return a column's value as text. Names from the spec stay as they were written."""
    if value is None:
        return "–"
    if isinstance(value, float):
        return f"{value:g}"
    return _WORDS.get(column, {}).get(value, str(value))


def describe(condition: Mapping[str, Any]) -> list[str]:
    """Return a phrase for each axis of a condition, leaving out those at their neutral value."""
    if condition.get("test_dataset") == condition.get("dataset"):
        condition = {axis: value for axis, value in condition.items() if axis != "test_dataset"}
    if "train_montage" in condition and condition["train_montage"] == condition.get("test_montage"):
        condition = {"montage" if axis in MONTAGES else axis: value for axis, value in condition.items()}
    return [
        _PHRASES.get(axis, axis.replace("_", " ") + " {}").format(spell(axis, value))
        for axis, value in condition.items()
        if value is not None
        and axis not in ("study", "metric", "similarity_metric")
        and (axis not in AXES or AXES[axis].always_named or value != AXES[axis].neutral)
    ]

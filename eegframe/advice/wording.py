"""Numbers, conditions and their caveats in plain words, and the SQL that finds a row again."""

import math
from collections.abc import Iterable

from eegframe.advice.schema import AXES, Row

_METRICS = {"auroc": "AUROC", "accuracy": "accuracy", "balanced_accuracy": "balanced accuracy"}
_WEIGHTS = {"random": " with random weights", "file": " with weights from a local file"}


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == round(value) else f"{value:.3g}"


def ranged(value: float, low: float, high: float, signed: bool = False) -> str:
    """Return a score or a difference with its interval."""
    form = "+.3f" if signed else ".3f"
    interval = "no interval: too few test participants" if math.isnan(low) else f"{low:{form}} to {high:{form}}"
    return f"{value:{form}} ({interval})"


def score_name(row: Row) -> str:
    return _METRICS[row["metric"]] + ("" if row["level"] == "segment" else f" per {row['level']}")


def subject(row: Row, axes: Iterable[str]) -> str:
    """Name the row's model and dataset, with its values of `axes`."""
    trained = row["measure"] == "train" and row["weights"] == "random"
    weights = " trained from scratch" if trained else _WEIGHTS.get(row["weights"], "")
    dataset = f"the simulated dataset {row['dataset']}" if row["simulated"] else row["dataset"]
    details = ", ".join(f"{axis} {row[axis] or 'all'}" for axis in axes if row[axis] is not None)
    return f"{row['model']}{weights} on {dataset}" + (f" ({details})" if details else "")


def caveats(row: Row) -> list[str]:
    """Return what a reader must know before believing the row."""
    architecture = row["architecture"]
    applies = {
        "The data is simulated, so this says nothing about real EEG.": row["simulated"],
        f"The weights are random, so this says nothing about the pretrained {architecture}.": (
            row["weights"] == "random" and row["measure"] != "train"
        ),
        f"The weights are a local file, which need not be the published {architecture}.": row["weights"] == "file",
        f"{architecture} saw this dataset in pre-training, so its score may be too high.": row["seen_in_pretraining"],
        "The labels were shuffled: this is a control.": row["control"] == "shuffled_labels",
    }
    return [sentence for sentence, true in applies.items() if true]


def select(table: str, columns: str, row: Row, spanned: Iterable[str] = (), also: Iterable[str] = ()) -> str:
    """Return the query for the rows of `table` that equal `row` in `also` and in every axis but the `spanned`."""
    names = [name for name in ("study", "grid", *AXES, *also) if name not in spanned and row.get(name) is not None]
    where = "\n  AND ".join(f"{name} = {literal(row[name])}" for name in names)
    return f"SELECT {columns}\nFROM {table}\nWHERE {where}"


def literal(value: object) -> str:
    return str(value) if isinstance(value, int) else "'" + str(value).replace("'", "''") + "'"

"""Read stored predictions as arrays, a few tasks at a time."""

from collections.abc import Iterator, Sequence
from itertools import batched, pairwise

import numpy as np
import polars as pl

from eegframe.sql.snapshot import Snapshot
from eegframe.statistics.estimation.unit_scores import Predicted

BATCH_ROWS = 2_000_000
"""How many predictions are in memory at once."""

_SEGMENTS = """
    WITH tested AS (
        SELECT dataset, dataset AS test_dataset FROM datasets WHERE study = $study
        UNION SELECT dataset, test_dataset FROM stored.uses WHERE study = $study AND evaluation IS NOT NULL
    )
    SELECT
        tested.*, segment_id, participant, recording, list_position(classes, label) - 1 AS label, true_value,
        len(classes) AS n_classes, dense_rank() OVER (pair ORDER BY participant) - 1 AS person,
        dense_rank() OVER (pair ORDER BY recording) - 1 AS recording_number
    FROM tested JOIN datasets USING (dataset)
    JOIN segments ON segments.study = datasets.study AND segments.dataset = test_dataset
    WHERE datasets.study = $study WINDOW pair AS (PARTITION BY tested.dataset, test_dataset) ORDER BY ALL
"""
_PREDICTIONS = """
    SELECT
        task.number AS task, segment.number AS segment, coalesce(fold, 0) AS fold,
        {} AS outputs
    FROM stored.result('predictions')
    JOIN advice_tasks AS task USING (task_id) JOIN advice_segments AS segment USING (segment_id)
"""


def numbered_segments(snapshot: Snapshot, study: str) -> dict[tuple[str, str], pl.DataFrame]:
    """Return, by `dataset` and `test_dataset`, the latter's segments, with numbers for their `person` and recording.

    `label` is an index into the classes of the training dataset, or a regression's number.
    """
    found = snapshot.sql(_SEGMENTS, {"study": study}).group_by("dataset", "test_dataset", maintain_order=True)
    return {
        (train, test): own if own["n_classes"][0] else own.with_columns(label="true_value")
        for (train, test), own in found
    }


def read_predictions(
    snapshot: Snapshot, task_ids: Sequence[str], segments: pl.DataFrame
) -> Iterator[tuple[str, Predicted]]:
    """Yield the predictions of each finished task. `segments` are the numbered ones that they were tested on."""
    labels, recordings, people = (segments[name].to_numpy() for name in ("label", "recording_number", "person"))
    n_classes = segments["n_classes"][0]
    snapshot.register("advice_segments", segments.select("segment_id").with_row_index("number"))
    for batch in batched(task_ids, max(1, BATCH_ROWS // len(segments)), strict=False):
        snapshot.register("advice_tasks", pl.DataFrame({"task_id": batch}).with_row_index("number"))
        found = snapshot.sql(_PREDICTIONS.format("probabilities" if n_classes else "[predicted_value]"))
        task, segment, fold = (found[name].to_numpy() for name in ("task", "segment", "fold"))
        order = np.lexsort((fold, segment, task))
        task, segment, fold = task[order], segment[order], fold[order]
        outputs = found["outputs"].list.to_array(n_classes or 1).to_numpy()[order]
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(task)) + 1, len(task)]):
            rows, own = segment[start:stop], slice(start, stop)
            yield (
                batch[task[start]],
                Predicted(labels[rows], outputs[own], recordings[rows], people[rows], fold[own]),
            )

"""The Arrow schema of every stored table. A plan's tables hold names; result tables hold only ids."""

import pyarrow as pa

TEXT, INTEGER, REAL, FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()

# The axes of `probe` and `train`. One that applies to a cell's measure is never null.
CELL_AXES = {
    "dataset": TEXT,
    "model": TEXT,
    "pooling": TEXT,  # probe only
    "train_montage": TEXT,
    "test_montage": TEXT,
    "missing": TEXT,  # omit | zero | interpolate
    "evaluation": TEXT,  # held_out | matched
    "n_participants": INTEGER,  # 0 for all
    "n_segments": INTEGER,  # 0 for all
    "sampling": TEXT,
    "control": TEXT,  # none | shuffled_labels
    "augmentation": TEXT,  # train only
    "learning_rate": REAL,  # train only; null in the plan where tuning will choose it
    "split_seed": INTEGER,
    "seed": INTEGER,
}

PLAN_TABLES = {
    # One row per unit of work. A skipped task has a reason and nothing to run.
    "tasks": pa.schema(
        {
            "task_id": TEXT,
            "stage": TEXT,  # prepare | embed | fit | tune | score | compare
            "depends_on": pa.list_(TEXT),
            "level": INTEGER,  # every parent has a lower one
            "batch_key": TEXT,  # tasks that share it share inputs, a level and a runner, and run as one batch
            "runner": TEXT,
            "cost": REAL,  # rough seconds on one core, for packing jobs and estimating the time left
            "n_bytes": INTEGER,  # rough size on disk
            "settings": TEXT,  # JSON, for the runner
            "skipped": TEXT,
        }
    ),
    # One row per name of a task: two grids or two models of a spec may share one. A cell is a row here whose
    # stage is score or compare; under a within-participant split it has one row per participant.
    "uses": pa.schema(
        {
            "task_id": TEXT,
            "stage": TEXT,
            "grid": TEXT,
            "cell_id": TEXT,
            "measure": TEXT,
            **CELL_AXES,
            "montage": TEXT,  # embed and compare
            "participant": TEXT,
            "recording": TEXT,
            "fit_id": TEXT,  # score: the fit behind it
            "train_selection": TEXT,  # score: the segments that the fit saw
            "n_train_participants": INTEGER,
            "n_train_segments": INTEGER,
        }
    ),
    # What many tasks' settings refer to: a model, a montage, the list of a dataset's recordings.
    "definitions": pa.schema({"definition_id": TEXT, "json": TEXT}),
    # Sets of segments, as ascending `segments.row` values. `labels` is null unless they are shuffled.
    "selections": pa.schema(
        {"selection_id": TEXT, "dataset": TEXT, "rows": pa.list_(pa.int32()), "labels": pa.list_(pa.int32())}
    ),
    "datasets": pa.schema(
        {
            "dataset": TEXT,
            "source": TEXT,
            "origin": TEXT,  # the public dataset that it is, if known
            "simulated": FLAG,
            "classes": pa.list_(TEXT),  # the order of `probabilities`
            "segment_length": REAL,
            "reference": TEXT,
            "split_by": TEXT,
            "within_participant": FLAG,
            "n_regions": INTEGER,
        }
    ),
    "models": pa.schema(
        {
            "model": TEXT,
            "architecture": TEXT,
            "size": TEXT,
            "weights": TEXT,  # pretrained | file | random | none
            "sha256": TEXT,
            "sfreq": REAL,
            "highpass": REAL,
            "lowpass": REAL,
            "notch": TEXT,
            "precision": TEXT,
            "pretrained_on": pa.list_(TEXT),  # values of datasets.origin
            "citation": TEXT,
        }
    ),
    "montages": pa.schema(
        {
            "dataset": TEXT,
            "montage": TEXT,
            "montage_family": TEXT,  # its key in the spec
            "kind": TEXT,  # full | channels | like | sample | random | drop_regions
            "n_channels": INTEGER,
            "dropped_region": TEXT,
        }
    ),
    "channels": pa.schema(
        {
            "dataset": TEXT,
            "montage": TEXT,
            "position": INTEGER,
            "channel": TEXT,
            "x": REAL,  # metres in the head frame: right, front, up
            "y": REAL,
            "z": REAL,
            "region": TEXT,  # a midline electrode has two, joined by "+"
        }
    ),
    "recordings": pa.schema(
        {
            "dataset": TEXT,
            "participant": TEXT,
            "recording": TEXT,
            "sfreq": REAL,
            "n_channels": INTEGER,
            "duration": REAL,
            "included": FLAG,
            "reason": TEXT,
            "fields": pa.map_(TEXT, TEXT),  # the view also shows each as a column
        }
    ),
    "segments": pa.schema(
        {
            "dataset": TEXT,
            "row": INTEGER,  # from 0 in each dataset
            "segment_id": TEXT,
            "participant": TEXT,
            "recording": TEXT,
            "trial": INTEGER,  # from 0 in each recording
            "onset": REAL,
            "label": TEXT,
        }
    ),
    "rejected_segments": pa.schema(
        {
            "dataset": TEXT,
            "participant": TEXT,
            "recording": TEXT,
            "trial": INTEGER,
            "onset": REAL,
            "label": TEXT,
            "reason": TEXT,
        }
    ),
    # All that intake renamed, repaired or left out.
    "audit": pa.schema(
        {
            "dataset": TEXT,
            "kind": TEXT,  # channel | segment | recording | participant
            "action": TEXT,  # renamed | excluded | interpolated | clipped | merged
            "participant": TEXT,
            "recording": TEXT,
            "item": TEXT,
            "count": INTEGER,
            "reason": TEXT,
        }
    ),
    "splits": pa.schema({"dataset": TEXT, "split_seed": INTEGER, "segment_id": TEXT, "part": TEXT}),
    "notes": pa.schema({"note": TEXT}),
}

RESULT_TABLES = {
    "fits": pa.schema(
        {
            "task_id": TEXT,
            "chosen_c": REAL,
            "learning_rate": REAL,
            "best_batch": INTEGER,
            "validation_loss": REAL,
            "validation_auroc": REAL,
            "n_stacked": INTEGER,
        }
    ),
    "training": pa.schema({"task_id": TEXT, "batch": INTEGER, "train_loss": REAL, "validation_loss": REAL}),
    "scores": pa.schema({"task_id": TEXT, "level": TEXT, "metric": TEXT, "value": REAL}),
    "predictions": pa.schema(
        {"task_id": TEXT, "segment_id": TEXT, "predicted": TEXT, "probabilities": pa.list_(pa.float32())}
    ),
    # `segment_id` is null for metrics across participants, and `label` too where it belongs to the participant.
    "similarities": pa.schema(
        {"task_id": TEXT, "segment_id": TEXT, "label": TEXT, "slot": INTEGER, "metric": TEXT, "value": REAL}
    ),
}

# Embeddings are large, so each task has a file of its own, which is never merged.
EMBEDDINGS = pa.schema({"task_id": TEXT, "segment_id": TEXT, "vector": pa.list_(pa.float32())})

# One row per task that ended. Of several receipts for one task, the one with the lowest `precedence` counts.
RECEIPTS = pa.schema(
    {
        "task_id": TEXT,
        "status": TEXT,  # done | failed
        "precedence": INTEGER,  # the first success, else the last failure
        "attempt": TEXT,  # the worker that ran it, which is part of its artifacts' names
        "reason": TEXT,
        "log": TEXT,  # relative to the store
        "seconds": REAL,
        "device": TEXT,
        "threads": INTEGER,
        "finished": pa.timestamp("us"),  # UTC
        "versions": TEXT,  # JSON, by package
        "tables": pa.list_(TEXT),  # those in which it has rows
        "artifacts": pa.list_(pa.struct({"name": TEXT, "size": INTEGER, "modified": INTEGER, "crc32": INTEGER})),
    }
)

# What a batch's folder may hold. On disk each has one more column, `source`: the name of that folder.
BATCH_TABLES = {"receipts": RECEIPTS, **RESULT_TABLES}

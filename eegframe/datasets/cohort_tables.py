"""The columns of the tables that describe a loaded dataset in the store."""

import pyarrow as pa

_TEXT, _INTEGER, _REAL = pa.string(), pa.int64(), pa.float64()
_SEGMENT = {
    "participant": _TEXT,
    "recording": _TEXT,
    "trial": _INTEGER,  # from 0 in each recording
    "onset": _REAL,
    "label": _TEXT,
}

COHORT_TABLES: dict[str, pa.Schema] = {
    "recordings": pa.schema(
        {
            "dataset": _TEXT,
            "participant": _TEXT,
            "recording": _TEXT,
            "sfreq": _REAL,
            "n_channels": _INTEGER,
            "duration": _REAL,
            "included": pa.bool_(),
            "reason": _TEXT,
            "fields": pa.map_(_TEXT, _TEXT),  # the view also shows each as a column
        }
    ),
    # `row` counts from 0 in each dataset. `true_value` is the label as a number, under regression.
    "segments": pa.schema({"dataset": _TEXT, "row": _INTEGER, "segment_id": _TEXT, **_SEGMENT, "true_value": _REAL}),
    "rejected_segments": pa.schema({"dataset": _TEXT, **_SEGMENT, "reason": _TEXT}),
    # Everything that was renamed, repaired or left out while loading, and the participants whom an alert means.
    "audit": pa.schema(
        {
            "dataset": _TEXT,
            "kind": _TEXT,  # channel | trial | segment | trial | recording | participant
            "action": _TEXT,  # renamed | excluded | interpolated | clipped | merged | flagged
            "participant": _TEXT,
            "recording": _TEXT,
            "item": _TEXT,
            "count": _INTEGER,
            "reason": _TEXT,
        }
    ),
}

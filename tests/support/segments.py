"""Tables of segments, as a cohort holds them, without any signal."""

import polars as pl


def segment_table(trials, per_trial=2, length=2.0, spacing=None):
    """`trials` maps (participant, session) to the labels of that recording's trials."""
    spacing = spacing or per_trial * length
    rows = [
        (participant, f"{participant}_{session}", trial, trial * spacing + step * length, label)
        for (participant, session), labels in sorted(trials.items())
        for trial, label in enumerate(labels)
        for step in range(per_trial)
    ]
    table = pl.DataFrame(rows, schema=["participant", "recording", "trial", "onset", "label"], orient="row")
    table = table.sort("participant", "recording", "onset").with_row_index("row")
    return table.with_columns(
        class_index=pl.col("label").rank("dense").cast(pl.Int64) - 1, true_value=pl.lit(None, float)
    )


def diagnoses(counts, n_trials=2, sessions="1", **options):
    """A label for each participant: `counts` says how many have each."""
    labels = [label for label, count in counts.items() for _ in range(count)]
    trials = {(f"p{n:03d}", session): [label] * n_trials for n, label in enumerate(labels) for session in sessions}
    return segment_table(trials, **options)


def tasks(n_participants, labels="ab" * 4, sessions="1", **options):
    """A label for each trial."""
    return segment_table({(f"p{n:03d}", s): labels for n in range(n_participants) for s in sessions}, **options)

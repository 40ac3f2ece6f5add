-- One row is the share of one class's held-out segments that were given one class, over all seeds. Only each grid's
-- largest training set is given, fitted and tested under one montage, and only datasets with at most 20 classes.
WITH counts AS (
    SELECT
        study, grid, COLUMNS(lambda name: name IN getvariable('condition_axes') AND name <> 'learning_rate'),
        if((study, grid, dataset, model) IN (FROM stored.rate_sweeps), learning_rate, NULL) AS learning_rate,
        label AS true_class, predicted AS predicted_class, condition_id,
        sum(count) / count(DISTINCT (split_seed, seed)) AS count
    FROM confusion
    SEMI JOIN (FROM datasets WHERE len(classes) <= 20) USING (study, dataset)
    WHERE evaluation = 'held_out' AND train_montage = test_montage
    GROUP BY ALL
)
SELECT * EXCLUDE (condition_id), count / nullif(sum(count) OVER (PARTITION BY condition_id, true_class), 0) AS share
FROM counts
QUALIFY rank() OVER (
    PARTITION BY study, grid, dataset, test_dataset, model
    ORDER BY nullif(n_participants, 0) DESC NULLS FIRST, nullif(n_segments, 0) DESC NULLS FIRST
) = 1
ORDER BY ALL;

-- One row is a bin of similar true values under regression: their mean, the mean held-out prediction, and the standard
-- deviation of people's own mean predictions. A condition has at most 10 bins, each of at least 5 people, so that no
-- row is about one person. Only each grid's largest training set is given, fitted and tested under one montage.
WITH conditions AS (
    SELECT DISTINCT
        study, grid, COLUMNS(lambda name: name IN getvariable('condition_axes') AND name <> 'learning_rate'),
        if((study, grid, dataset, model) IN (FROM stored.rate_sweeps), learning_rate, NULL) AS learning_rate,
        condition_id
    FROM cells
    SEMI JOIN (FROM datasets WHERE kind = 'regression') USING (study, dataset)
    WHERE evaluation = 'held_out' AND train_montage = test_montage AND status = 'done'
    QUALIFY rank() OVER (
        PARTITION BY study, grid, dataset, test_dataset, model
        ORDER BY nullif(n_participants, 0) DESC NULLS FIRST, nullif(n_segments, 0) DESC NULLS FIRST
    ) = 1
),
valued AS (
    SELECT condition_id, participant, true_value, avg(predicted_value) AS predicted, count(*) AS n
    FROM predictions SEMI JOIN conditions USING (condition_id)
    WHERE predicted_value IS NOT NULL
    GROUP BY ALL
),
binned AS (
    SELECT
        *,
        ntile(greatest(1, least(10, n_people // 5))) OVER (PARTITION BY condition_id ORDER BY true_value, participant)
            AS bin
    FROM valued
    JOIN (SELECT condition_id, count(DISTINCT participant) AS n_people FROM valued GROUP BY ALL) USING (condition_id)
),
people AS (
    SELECT condition_id, bin, weighted_avg(true_value, n) AS true_value, weighted_avg(predicted, n) AS predicted
    FROM binned
    GROUP BY condition_id, bin, participant
)
SELECT
    conditions.* EXCLUDE (condition_id), bin, avg(true_value) AS true_mean, avg(predicted) AS predicted_mean,
    stddev_samp(predicted) AS deviation, count(*) AS n_people
FROM conditions JOIN people USING (condition_id)
GROUP BY ALL
HAVING count(*) >= 5
ORDER BY ALL;

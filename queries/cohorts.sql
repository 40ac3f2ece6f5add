-- One row is a dataset: what is left of it after intake. A numeric target has its mean and standard deviation, in which
-- each person counts equally, unless there are fewer than 5 people. `tested_only` is true if no grid uses the dataset
-- but as another's `test_dataset`.
WITH used AS (SELECT DISTINCT study, dataset, test_dataset FROM stored.uses WHERE cell_id IS NOT NULL),
people AS (
    SELECT
        study, dataset, count(DISTINCT recording) AS n_recordings, count(*) AS n_segments, avg(true_value) AS mean,
        var_pop(true_value) AS variance
    FROM segments
    GROUP BY study, dataset, participant
)
SELECT
    study, dataset, origin, simulated, n_participants, n_recordings, n_segments, n_channels, segment_length, kind,
    classes, target_mean, target_deviation, reference, split_by, within_participant, n_regions,
    (study, dataset) IN (SELECT study, test_dataset FROM used EXCEPT SELECT study, dataset FROM used) AS tested_only
FROM datasets
JOIN (
    SELECT
        study, dataset, count(*) AS n_participants, sum(n_recordings)::BIGINT AS n_recordings,
        sum(n_segments)::BIGINT AS n_segments, if(count(*) >= 5, avg(mean), NULL) AS target_mean,
        if(count(*) >= 5, sqrt(var_samp(mean) + avg(variance)), NULL) AS target_deviation
    FROM people
    GROUP BY study, dataset
) USING (study, dataset)
JOIN (SELECT study, dataset, n_channels FROM montages WHERE kind = 'full') USING (study, dataset)
ORDER BY ALL;

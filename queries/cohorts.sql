-- One row is a dataset: what is left of it after intake.
SELECT
    study, dataset, origin, simulated, n_participants, n_recordings, n_segments, n_channels, segment_length, classes,
    reference, split_by, within_participant, n_regions
FROM datasets
JOIN (
    SELECT
        study, dataset, count(DISTINCT participant) AS n_participants, count(DISTINCT recording) AS n_recordings,
        count(*) AS n_segments
    FROM segments
    GROUP BY ALL
) USING (study, dataset)
JOIN (SELECT study, dataset, n_channels FROM montages WHERE kind = 'full') USING (study, dataset)
ORDER BY ALL;

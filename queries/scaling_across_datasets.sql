-- One row is the held-out score of one condition on one version of a public dataset, such as one of two segment
-- lengths. Where several grids hold a condition, the one with the most seeds is given.
WITH varied AS (
    SELECT * EXCLUDE (test_dataset, status, reason), hash(*COLUMNS(getvariable('condition_axes'))) AS axes
    FROM mean_scores
    JOIN (SELECT study, dataset, origin FROM datasets WHERE origin IS NOT NULL) USING (study, dataset)
    WHERE mean IS NOT NULL AND evaluation = 'held_out' AND test_dataset = dataset
    QUALIFY count(DISTINCT n_participants) OVER (PARTITION BY study, grid, dataset) > 1
)
SELECT * EXCLUDE (axes), concat(model, ' (' || pooling || ')', ' on ', dataset) AS curve
FROM varied
QUALIFY count(DISTINCT dataset) OVER (PARTITION BY study, origin) > 1
    AND row_number() OVER (PARTITION BY study, level, metric, axes ORDER BY n_seeds DESC, grid) = 1
ORDER BY ALL;

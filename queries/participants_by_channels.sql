-- One row is the score of one condition with one number of training participants under one montage, in a grid that
-- varies both: retrained under that montage, or transferred from `full`.
SELECT * EXCLUDE (train_montage, test_montage, train_channels, test_channels),
    test_montage AS montage, test_channels AS n_channels
FROM mean_scores
JOIN (VALUES ('retrained'), ('transferred')) AS modes(mode)
    ON train_montage = if(mode = 'retrained', test_montage, 'full')
WINDOW panel AS (PARTITION BY study, grid, mode)
QUALIFY count(DISTINCT n_participants) OVER panel > 1 AND count(DISTINCT test_montage) OVER panel > 1
    AND bool_or(status <> 'skipped') OVER (PARTITION BY study, grid, dataset, model, pooling)
ORDER BY ALL;

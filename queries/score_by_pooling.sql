-- One row is the held-out score of one frozen model under one pooling, in a grid that compares poolings.
SELECT
    * EXCLUDE (train_montage, test_montage, train_channels, test_channels, status, reason),
    test_montage AS montage, test_channels AS n_channels
FROM mean_scores
SEMI JOIN (
    SELECT study, grid FROM mean_scores GROUP BY study, grid, model HAVING count(DISTINCT pooling) > 1
) USING (study, grid)
WHERE train_montage = test_montage AND evaluation = 'held_out' AND mean IS NOT NULL
ORDER BY ALL;

-- One row is the held-out score of one condition, in a grid that holds a control: shuffled labels, or random weights
-- beside trained ones of the same architecture.
SELECT * EXCLUDE (train_montage, test_montage, train_channels, test_channels), test_montage AS montage
FROM intervals
SEMI JOIN (
    SELECT study, grid
    FROM intervals
    GROUP BY study, grid, architecture
    HAVING bool_or(control <> 'none') OR (bool_or(weights = 'random') AND bool_or(weights <> 'random'))
) USING (study, grid)
WHERE evaluation = 'held_out' AND train_montage = test_montage AND mean IS NOT NULL
ORDER BY ALL;

-- One row is one condition fitted under one montage and tested under one, in a grid that crosses montages.
SELECT *
FROM mean_scores
QUALIFY bool_or(train_montage <> test_montage) OVER (PARTITION BY study, grid)
ORDER BY ALL;

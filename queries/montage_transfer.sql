-- One row is one condition fitted under one montage and tested under one, in a grid that crosses montages.
-- A model and pooling whose cells are all skipped is left out.
SELECT *
FROM mean_scores
QUALIFY bool_or(train_montage <> test_montage) OVER (PARTITION BY study, grid)
    AND bool_or(status <> 'skipped') OVER (PARTITION BY study, grid, dataset, model, pooling)
ORDER BY ALL;

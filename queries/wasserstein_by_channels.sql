-- One row is the mean Wasserstein distance between a model's tokens under one montage and under `full`.
SELECT *
FROM mean_similarities JOIN montage_curves USING (study, dataset, montage)
WHERE metric = 'wasserstein' AND mean IS NOT NULL
QUALIFY bool_or(montage <> 'full') OVER (PARTITION BY study, grid, dataset, family)
ORDER BY ALL;

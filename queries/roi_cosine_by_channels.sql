-- One row is the mean cosine between a model's region embeddings under one montage and under `full`.
SELECT *
FROM mean_similarities JOIN montage_curves USING (study, dataset, montage)
WHERE metric = 'roi_cosine' AND mean IS NOT NULL
QUALIFY bool_or(montage <> 'full') OVER (PARTITION BY study, grid, dataset, family)
ORDER BY ALL;

-- One row is the mean cosine between a model's embeddings under one montage and under `full`, beside its floor:
-- the same cosine between different participants.
SELECT *
FROM mean_similarities
JOIN montage_curves USING (study, dataset, montage)
LEFT JOIN (
    SELECT study, grid, dataset, model, pooling, missing, montage, mean AS cosine_floor
    FROM mean_similarities
    WHERE metric = 'cosine_floor'
) USING (study, grid, dataset, model, pooling, missing, montage)
WHERE metric = 'cosine' AND mean IS NOT NULL
QUALIFY bool_or(montage <> 'full') OVER (PARTITION BY study, grid, dataset, family)
ORDER BY ALL;

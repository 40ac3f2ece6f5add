-- One row is the plain or debiased CKA between a model's embeddings under one montage and under `full`.
SELECT *
FROM mean_similarities JOIN montage_curves USING (study, dataset, montage)
WHERE metric IN ('cka', 'cka_debiased') AND mean IS NOT NULL
QUALIFY bool_or(montage <> 'full') OVER (PARTITION BY study, grid, dataset, family)
ORDER BY ALL;

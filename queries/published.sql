-- One row is a full-cap AUROC of this run beside the one that Steglich et al. report for that dataset, architecture
-- and pooling. Only the authors' weights can be expected to match: see `weights`.
WITH paper(origin, architecture, pooling, published) AS (
    VALUES
    ('hbn', 'cbramod', 'concat', 0.910), ('hbn', 'cbramod', 'roi', 0.885), ('hbn', 'cbramod', 'channel_mean', 0.790),
    ('hbn', 'luna', 'concat', 0.911),
    ('hbn', 'reve', 'concat', 0.928), ('hbn', 'reve', 'roi', 0.906), ('hbn', 'reve', 'channel_mean', 0.888),
    ('hbn', 'reve', 'attention', 0.790),
    ('hbn', 'singlem', 'concat', 0.912), ('hbn', 'singlem', 'roi', 0.878), ('hbn', 'singlem', 'channel_mean', 0.608),
    ('lee2019', 'cbramod', 'concat', 0.71), ('lee2019', 'cbramod', 'roi', 0.70),
    ('lee2019', 'cbramod', 'channel_mean', 0.54),
    ('lee2019', 'luna', 'concat', 0.62),
    ('lee2019', 'reve', 'concat', 0.69), ('lee2019', 'reve', 'roi', 0.68), ('lee2019', 'reve', 'channel_mean', 0.56),
    ('lee2019', 'reve', 'attention', 0.58),
    ('lee2019', 'singlem', 'concat', 0.67), ('lee2019', 'singlem', 'roi', 0.67),
    ('lee2019', 'singlem', 'channel_mean', 0.51)
)
SELECT mean_scores.*, weights, published::DOUBLE AS published, mean - published AS difference
FROM mean_scores
JOIN datasets USING (study, dataset)
JOIN models USING (study, model)
JOIN paper USING (origin, architecture, pooling)
WHERE metric = 'auroc' AND level = 'segment' AND evaluation = 'held_out' AND control = 'none'
    AND train_montage = 'full' AND test_montage = 'full' AND n_participants = 0 AND n_segments = 0
    AND test_dataset = dataset AND mean IS NOT NULL
ORDER BY ALL;

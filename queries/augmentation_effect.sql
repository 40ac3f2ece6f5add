-- One row sums up the paired differences, augmented minus plain, of one model and augmentation. The pairs are those
-- of every training-set size and seed.
SELECT
    * EXCLUDE (
        baseline_model, n_participants, n_segments, split_seed, seed, score, baseline_score, difference, baseline_grid,
        pair_id
    ),
    min(difference) AS minimum,
    quantile_cont(difference, 0.25) AS lower_quartile,
    median(difference) AS median,
    quantile_cont(difference, 0.75) AS upper_quartile,
    max(difference) AS maximum,
    avg(difference) AS mean,
    count(*) AS n_pairs,
    string_agg(DISTINCT baseline_grid, ', ' ORDER BY baseline_grid) AS baseline_grid
FROM paired_scores('augmentation')
GROUP BY ALL
ORDER BY ALL;

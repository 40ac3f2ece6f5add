-- One row is the held-out score of one subgroup. Only each grid's largest training set is given, fitted and tested
-- under one montage.
SELECT
    * EXCLUDE (train_montage, test_montage), test_montage AS montage,
    format(
        '{}: {} ({})', field, value, max(n_test_participants) OVER (PARTITION BY study, grid, test_dataset, field, value)
    ) AS subgroup
FROM subgroups
WHERE evaluation = 'held_out' AND train_montage = test_montage
QUALIFY rank() OVER (
    PARTITION BY study, grid, dataset, test_dataset, model
    ORDER BY nullif(n_participants, 0) DESC NULLS FIRST, nullif(n_segments, 0) DESC NULLS FIRST
) = 1
ORDER BY ALL;

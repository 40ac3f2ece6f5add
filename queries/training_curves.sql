-- One row is a validation check of one training run. Only each grid's first seed, split, fold and participant are
-- given, since runs stop at different batches, and a mean would at the end cover only the longest runs.
SELECT DISTINCT
    study, grid,
    COLUMNS(lambda name: name IN getvariable('condition_axes') AND name NOT IN ('pooling', 'test_montage', 'evaluation')),
    split_seed, seed, participant, batch, train_loss, validation_loss
FROM training
QUALIFY rank() OVER (PARTITION BY study, grid, dataset, test_dataset ORDER BY split_seed, seed, participant, fold) = 1
ORDER BY ALL;

-- One row is a validation check of one training run. Only each grid's first seed, split and participant are given,
-- since runs stop at different batches and their mean would follow the survivors.
SELECT DISTINCT
    study, grid, dataset, model, train_montage, missing, n_participants, n_segments, sampling, control, augmentation,
    learning_rate, split_seed, seed, participant, batch, train_loss, validation_loss
FROM training
QUALIFY rank() OVER (PARTITION BY study, grid, dataset ORDER BY split_seed, seed, participant) = 1
ORDER BY ALL;

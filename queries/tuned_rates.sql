-- One row is a trial of one learning rate, and whether tuning chose it. A trial that diverged has no loss.
-- Each fold tunes its own rate, and only the first is given; `fits` has them all.
WITH trials AS (
    SELECT DISTINCT study, grid, task_id AS tuning_id, unnest(depends_on) AS task_id FROM tasks WHERE stage = 'tune'
),
winners AS (SELECT DISTINCT task_id AS tuning_id, learning_rate AS winner FROM fits WHERE stage = 'tune')
SELECT DISTINCT
    study, grid, dataset, test_dataset, model, split_seed, participant, fold, learning_rate, validation_loss,
    coalesce(learning_rate = winner, false) AS chosen
FROM trials JOIN fits USING (study, grid, task_id) LEFT JOIN winners USING (tuning_id)
WHERE fold = 0
ORDER BY ALL;

-- The views of the measures that fit a model and score it.

CREATE OR REPLACE VIEW stored.scored_cells AS
SELECT * EXCLUDE (stage, montage, montage_family, n_channels, train_selection, declared_rate)
FROM stored.named_cells
WHERE stage = 'score';

-- Unless the cells are materialised first, DuckDB makes each of their joins once per result row.
CREATE OR REPLACE VIEW scores AS
WITH cell AS MATERIALIZED (SELECT cell.*, source FROM stored.scored_cells AS cell JOIN stored.outcomes USING (task_id))
SELECT cell.* EXCLUDE (source), score.level, score.metric, score.value
FROM cell JOIN stored.part('scores') AS score USING (task_id, source);

CREATE OR REPLACE VIEW predictions AS
WITH cell AS MATERIALIZED (SELECT cell.*, source FROM stored.scored_cells AS cell JOIN stored.outcomes USING (task_id))
SELECT
    cell.* EXCLUDE (participant, source), prediction.segment_id, segment.participant, segment.recording, segment.label,
    coalesce(prediction.predicted, prediction.predicted_value::TEXT) AS predicted, prediction.probabilities,
    segment.true_value, prediction.predicted_value, coalesce(prediction.fold, 0) AS fold
FROM cell
JOIN stored.part('predictions') AS prediction USING (task_id, source)
JOIN segments AS segment
    ON segment.study = cell.study AND segment.dataset = cell.test_dataset
    AND segment.segment_id = prediction.segment_id;

-- One row counts a cell's test segments that have one label and were given one label. Pairs that never occur count 0.
CREATE OR REPLACE VIEW confusion AS
WITH cell AS MATERIALIZED (SELECT cell.*, source FROM stored.scored_cells AS cell JOIN stored.outcomes USING (task_id)),
counts AS (
    SELECT study, dataset AS test_dataset, task_id, label, predicted, count(*) AS count
    FROM (SELECT DISTINCT study, test_dataset AS dataset, task_id, source FROM cell)
    JOIN stored.part('predictions') USING (task_id, source)
    JOIN segments USING (study, dataset, segment_id)
    WHERE predicted IS NOT NULL
    GROUP BY ALL
),
pairs AS (
    SELECT study, dataset, label, unnest(classes) AS predicted
    FROM (SELECT study, dataset, classes, unnest(classes) AS label FROM datasets)
)
SELECT cell.* EXCLUDE (source), label, predicted, coalesce(counts.count, 0) AS count
FROM cell JOIN pairs USING (study, dataset) LEFT JOIN counts USING (study, test_dataset, task_id, label, predicted)
WHERE task_id IN (SELECT task_id FROM counts);

CREATE OR REPLACE VIEW fits AS
SELECT DISTINCT
    use.* EXCLUDE (
        cell_id, montage, test_montage, evaluation, learning_rate, recording, fit_id, fit_ids, train_selection,
        n_train_participants, n_train_segments, first_use, train_channels, test_channels
    ) REPLACE (coalesce(use.fold, 0) AS fold),
    fit.* EXCLUDE (task_id, source) REPLACE (coalesce(fit.learning_rate, use.learning_rate) AS learning_rate)
FROM stored.uses AS use JOIN stored.result('fits') AS fit ON fit.task_id = use.task_id;

-- The models whose learning rate is an axis of a grid. A rate that is tuned, or the only one, is not.
CREATE OR REPLACE VIEW stored.rate_sweeps AS
SELECT study, grid, dataset, model FROM stored.uses WHERE stage = 'score'
GROUP BY ALL HAVING min(learning_rate) < max(learning_rate);

-- One row is one metric of one condition: the mean over participants (if each has a model), then over seeds.
-- A condition without a result has a row too, with its status and reason. `n_skipped` counts the skipped
-- cells, such as a participant with too few segments, that a mean leaves out. Seeds that change nothing, as for a probe
-- on all of the training part, share their tasks and count once in `n_seeds` and `standard_error`.
CREATE OR REPLACE VIEW mean_scores AS
WITH conditions AS MATERIALIZED (
    SELECT
        condition_id, hash(condition_id) AS condition,
        first(COLUMNS(['study', 'grid', 'measure'] || getvariable('condition_axes') || ['train_channels', 'test_channels'])),
        list({
            task_id: task_id, split_seed: split_seed, seed: seed, done: status = 'done',
            participants: n_train_participants, segments: n_train_segments
        }) AS members,
        bool_or(status IN ('pending', 'running')) AS waiting,
        bool_or(status IN ('failed', 'blocked')) AS failed,
        bool_and(status = 'skipped') AS skipped,
        count(*) FILTER (status = 'skipped') AS n_skipped,
        min(reason) AS reason
    FROM cells WHERE evaluation IS NOT NULL
    GROUP BY condition_id
),
members AS MATERIALIZED (SELECT condition, unnest(members, recursive := true) FROM conditions),
distinct_repeats AS (
    SELECT condition, count(DISTINCT tasks) AS n_distinct
    FROM (SELECT condition, sum(hash(task_id)) AS tasks FROM members WHERE done GROUP BY condition, split_seed, seed)
    GROUP BY condition
),
repeats AS (
    SELECT condition, level, metric, avg(value) AS value, avg(participants) AS participants, avg(segments) AS segments
    FROM members JOIN stored.result('scores') USING (task_id)
    GROUP BY condition, split_seed, seed, level, metric
),
measured AS MATERIALIZED (
    SELECT
        condition, level, metric,
        avg(participants) FILTER (value IS NOT NULL) AS n_train_participants,
        avg(segments) FILTER (value IS NOT NULL) AS n_train_segments,
        avg(value) AS mean,
        least(count(value), min(n_distinct)) AS n_seeds,
        stddev_pop(value) / sqrt(if(n_seeds > 1, n_seeds - 1, NULL)) AS standard_error
    FROM repeats JOIN distinct_repeats USING (condition)
    GROUP BY condition, level, metric
)
SELECT
    conditions.* EXCLUDE (condition_id, condition, members, waiting, failed, skipped, n_skipped, reason) REPLACE (
        if((study, grid, dataset, model) IN (FROM stored.rate_sweeps), learning_rate, NULL) AS learning_rate
    ),
    level, metric, stored.chance(metric, n_classes) AS chance,
    n_train_participants, n_train_segments, mean, standard_error, coalesce(n_seeds, 0) AS n_seeds, n_skipped,
    CASE
        WHEN n_seeds > 0 THEN if(waiting OR failed, 'partial', 'done')
        WHEN failed THEN 'failed'
        WHEN waiting THEN 'pending'
        WHEN skipped THEN 'skipped'
        ELSE 'undefined'
    END AS status,
    reason, condition_id
FROM conditions
JOIN (SELECT DISTINCT study, grid, test_dataset, level, metric FROM conditions JOIN measured USING (condition))
    USING (study, grid, test_dataset)
LEFT JOIN measured USING (condition, level, metric)
JOIN (SELECT study, dataset AS test_dataset, len(classes) AS n_classes FROM datasets) USING (study, test_dataset);

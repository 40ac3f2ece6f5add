-- Opens this store in plain DuckDB, with the views that `eegframe sql` has. In this folder:
--     duckdb -init views.sql
-- From elsewhere, first:  SET VARIABLE store = 'path/to/the/store';
-- It shows the results of this moment; read it again to see newer ones.

SET VARIABLE root = regexp_replace(coalesce(getvariable('store'), '.'), '([*?\[])', '[\1]', 'g') || '/';

SET VARIABLE plans = (
    SELECT list(getvariable('root') || 'plans/' || (content ->> 'folder'))
    FROM read_text(getvariable('root') || 'plans/' || repeat('[0-9a-f]', 24) || '.json')
);

SET VARIABLE retired = (SELECT list(parse_filename(file)) FROM glob(getvariable('root') || 'retired/*'));

SET VARIABLE parts = (
    SELECT map(list(name), list(files))
    FROM (
        SELECT parse_filename(file, true) AS name, list(regexp_replace(file, '([*?\[])', '[\1]', 'g')) AS files
        FROM glob([getvariable('root') || 'empty/*.parquet', getvariable('root') || 'batches/*/*.parquet'])
        WHERE parse_path(file)[-2] NOT IN (SELECT unnest(getvariable('retired')::VARCHAR[]))
        GROUP BY name
    )
);

SET VARIABLE embedding_files = getvariable('parts')['embeddings'];

CREATE SCHEMA IF NOT EXISTS stored;
-- Only eegframe can tell which workers are alive, so here a running task shows as pending.
CREATE OR REPLACE TABLE stored.claimed (task_id VARCHAR, status VARCHAR, reason VARCHAR, log VARCHAR);

-- The views. They read `plans`, `parts` and `embedding_files`, variables that list files, and the table
-- `stored.claimed`. Stored rows hold only task ids; each study's current plan gives them their names.

CREATE OR REPLACE MACRO stored.plan(name) AS TABLE
FROM read_parquet(
    list_transform(getvariable('plans'), lambda folder: folder || '/' || name || '.parquet'),
    hive_partitioning = false, union_by_name = true
);

CREATE OR REPLACE MACRO stored.part(name) AS TABLE
FROM read_parquet(getvariable('parts')[name], hive_partitioning = false);

-- The receipts are read once and one is kept per task. Every result joins to it, so none is doubled or half seen.
CREATE OR REPLACE TABLE stored.outcomes AS
SELECT task_id, precedence, source, attempt, status, reason, log, seconds, device, threads, finished
FROM stored.part('receipts');

DELETE FROM stored.outcomes AS spare USING stored.outcomes AS kept
WHERE kept.task_id = spare.task_id AND (kept.precedence, kept.source) < (spare.precedence, spare.source);

CREATE OR REPLACE MACRO stored.result(name) AS TABLE
FROM stored.part(name) AS part
SEMI JOIN stored.outcomes AS chosen ON chosen.task_id = part.task_id AND chosen.source = part.source;

CREATE OR REPLACE VIEW datasets AS FROM stored.plan('datasets');
CREATE OR REPLACE VIEW models AS FROM stored.plan('models');
CREATE OR REPLACE VIEW montages AS FROM stored.plan('montages');
CREATE OR REPLACE VIEW channels AS FROM stored.plan('channels');
CREATE OR REPLACE VIEW recordings AS FROM stored.plan('recordings');
CREATE OR REPLACE VIEW segments AS SELECT * EXCLUDE ("row") FROM stored.plan('segments');
CREATE OR REPLACE VIEW rejected_segments AS FROM stored.plan('rejected_segments');
CREATE OR REPLACE VIEW audit AS FROM stored.plan('audit');
CREATE OR REPLACE VIEW splits AS FROM stored.plan('splits');
CREATE OR REPLACE VIEW notes AS FROM stored.plan('notes');

CREATE OR REPLACE VIEW stored.progress AS
WITH RECURSIVE own AS MATERIALIZED (
    SELECT
        task.study, task.task_id, task.stage, task.cost, task.skipped,
        CASE
            WHEN task.skipped IS NOT NULL THEN 'skipped'
            WHEN outcome.status = 'done' THEN 'done'
            ELSE coalesce(claim.status, outcome.status, 'pending')
        END AS status,
        coalesce(claim.reason, outcome.reason) AS error, coalesce(claim.log, outcome.log) AS log,
        outcome.seconds, outcome.device, outcome.threads, outcome.finished
    FROM stored.plan('tasks') AS task
    LEFT JOIN stored.outcomes AS outcome USING (task_id)
    LEFT JOIN stored.claimed AS claim USING (task_id)
),
waits AS MATERIALIZED (
    SELECT task_id, unnest(depends_on) AS parent
    FROM stored.plan('tasks')
    WHERE task_id IN (SELECT task_id FROM own WHERE status = 'pending' AND EXISTS (FROM own WHERE status = 'failed'))
),
stuck AS (
    SELECT task_id FROM own WHERE status = 'failed'
    UNION
    SELECT waits.task_id FROM waits JOIN stuck ON stuck.task_id = waits.parent
),
judged AS (
    SELECT * REPLACE (if(status = 'pending' AND task_id IN (FROM stuck), 'blocked', status) AS status) FROM own
)
SELECT
    study, task_id, stage, status,
    CASE status
        WHEN 'skipped' THEN skipped WHEN 'failed' THEN error WHEN 'blocked' THEN 'a task that it needs failed'
    END AS reason,
    seconds, device, threads, finished, if(status IN ('failed', 'running'), log, NULL) AS log, cost
FROM judged;

-- A task once for each of its names.
CREATE OR REPLACE VIEW stored.named_tasks AS
SELECT
    progress.*, task.depends_on,
    use.* EXCLUDE (
        study, task_id, stage, fit_id, train_selection, n_train_participants, n_train_segments
    )
FROM stored.progress
JOIN stored.plan('tasks') AS task USING (study, task_id)
LEFT JOIN stored.plan('uses') AS use USING (study, task_id);

CREATE OR REPLACE VIEW tasks AS SELECT * EXCLUDE (first_use) FROM stored.named_tasks WHERE first_use IS NOT false;

CREATE OR REPLACE VIEW stored.named_cells AS
SELECT
    use.study, use.grid, use.cell_id, use.measure, use.dataset, use.model, use.pooling,
    use.train_montage, use.test_montage, use.missing, use.evaluation, use.n_participants, use.n_segments,
    use.sampling, use.control, use.augmentation, coalesce(use.learning_rate, fit.learning_rate) AS learning_rate,
    use.split_seed, use.seed, model.architecture, model.weights, dataset.simulated,
    coalesce(model.weights <> 'random' AND list_contains(model.pretrained_on, dataset.origin), false)
        AS seen_in_pretraining,
    train.montage_family AS train_montage_family, test.montage_family AS test_montage_family,
    train.n_channels AS train_channels, test.n_channels AS test_channels,
    use.n_train_participants, use.n_train_segments, fit.chosen_c, use.participant, use.task_id, use.fit_id,
    use.montage, compared.montage_family, compared.n_channels, use.train_selection
FROM stored.plan('uses') AS use
LEFT JOIN models AS model ON model.study = use.study AND model.model = use.model
LEFT JOIN datasets AS dataset ON dataset.study = use.study AND dataset.dataset = use.dataset
LEFT JOIN montages AS train
    ON train.study = use.study AND train.dataset = use.dataset AND train.montage = use.train_montage
LEFT JOIN montages AS test
    ON test.study = use.study AND test.dataset = use.dataset AND test.montage = use.test_montage
LEFT JOIN montages AS compared
    ON compared.study = use.study AND compared.dataset = use.dataset AND compared.montage = use.montage
LEFT JOIN stored.result('fits') AS fit ON fit.task_id = use.fit_id
WHERE use.stage IN ('score', 'compare');

CREATE OR REPLACE VIEW stored.scored_cells AS
SELECT * EXCLUDE (montage, montage_family, n_channels, train_selection) FROM stored.named_cells WHERE measure <> 'similarity';

CREATE OR REPLACE VIEW cells AS
SELECT cell.*, progress.status, progress.reason
FROM stored.named_cells AS cell JOIN stored.progress USING (study, task_id);

-- Unless the cells are materialised first, DuckDB makes each of their joins once per result row.
CREATE OR REPLACE VIEW scores AS
WITH cell AS MATERIALIZED (SELECT cell.*, source FROM stored.scored_cells AS cell JOIN stored.outcomes USING (task_id))
SELECT cell.* EXCLUDE (source), score.level, score.metric, score.value
FROM cell JOIN stored.part('scores') AS score USING (task_id, source);

CREATE OR REPLACE VIEW predictions AS
WITH cell AS MATERIALIZED (SELECT cell.*, source FROM stored.scored_cells AS cell JOIN stored.outcomes USING (task_id))
SELECT
    cell.* EXCLUDE (participant, source), prediction.segment_id, segment.participant, segment.recording, segment.label,
    prediction.predicted, prediction.probabilities
FROM cell
JOIN stored.part('predictions') AS prediction USING (task_id, source)
JOIN segments AS segment
    ON segment.study = cell.study AND segment.dataset = cell.dataset AND segment.segment_id = prediction.segment_id;

CREATE OR REPLACE VIEW training AS
WITH cell AS MATERIALIZED (FROM stored.scored_cells WHERE measure = 'train')
SELECT cell.*, step.batch, step.train_loss, step.validation_loss
FROM cell JOIN stored.result('training') AS step ON step.task_id = cell.fit_id;

CREATE OR REPLACE VIEW similarities AS
WITH cell AS MATERIALIZED (FROM stored.named_cells WHERE measure = 'similarity')
SELECT
    cell.study, cell.grid, cell.cell_id, cell.dataset, cell.model, cell.pooling, cell.montage, cell.montage_family,
    cell.n_channels, cell.missing, cell.architecture, cell.weights, cell.simulated, cell.seen_in_pretraining,
    cell.task_id, segment.participant, similarity.segment_id, coalesce(segment.label, similarity.label) AS label,
    similarity.slot, similarity.metric, similarity.value
FROM cell
JOIN stored.result('similarities') AS similarity USING (task_id)
LEFT JOIN segments AS segment
    ON segment.study = cell.study AND segment.dataset = cell.dataset AND segment.segment_id = similarity.segment_id;

CREATE OR REPLACE VIEW fits AS
SELECT DISTINCT
    use.study, use.grid, use.task_id, use.stage, use.measure, use.dataset, use.model, use.pooling, use.train_montage,
    use.missing, use.n_participants, use.n_segments, use.sampling, use.control, use.augmentation,
    coalesce(fit.learning_rate, use.learning_rate) AS learning_rate, use.split_seed, use.seed, use.participant,
    fit.chosen_c, fit.best_batch, fit.validation_loss, fit.validation_auroc, fit.n_stacked
FROM stored.plan('uses') AS use JOIN stored.result('fits') AS fit USING (task_id);

CREATE OR REPLACE VIEW stored.embedded AS
SELECT DISTINCT
    study, dataset, model, montage, pooling, missing, task_id,
    'artifacts/' || task_id[:2] || '/' || task_id || '.' || attempt || '.embeddings.parquet' AS file
FROM stored.plan('uses') JOIN stored.outcomes USING (task_id)
WHERE stage = 'embed' AND status = 'done';

CREATE OR REPLACE VIEW embeddings AS
SELECT use.* EXCLUDE (file), segment_id, segment.participant, segment.recording, segment.label, embedding.vector
FROM read_parquet(getvariable('embedding_files'), hive_partitioning = false) AS embedding
JOIN stored.embedded AS use USING (task_id)
JOIN segments AS segment USING (study, dataset, segment_id);

CREATE OR REPLACE VIEW versions AS
SELECT study, task_id, unnest(map_keys(packages)) AS package, unnest(map_values(packages)) AS version
FROM (
    SELECT task_id, versions::JSON::MAP(VARCHAR, VARCHAR) AS packages FROM stored.result('receipts') WHERE status = 'done'
)
JOIN stored.plan('tasks') USING (task_id);

-- Summaries that the bundled queries share. They average over participants and seeds, never over another axis.

-- The cells of `probe` and `train`. `swept_rate` is the learning rate where a grid compares several, else null:
-- a tuned rate may differ between splits, which are still repeats of one condition.
CREATE OR REPLACE VIEW stored.rated_cells AS
SELECT *, if(min(learning_rate) OVER tuning < max(learning_rate) OVER tuning, learning_rate, NULL) AS swept_rate
FROM cells
WHERE measure <> 'similarity'
WINDOW tuning AS (PARTITION BY study, grid, dataset, model, train_montage, missing, control, split_seed);

-- One row is one metric of one condition: the mean over participants (if each has a model), then over seeds.
-- A condition without a result has a row too, with its status and reason. `n_skipped` counts the skipped
-- cells, such as a participant with too few segments, that a mean leaves out. Seeds that change nothing, as for a probe
-- on all of the training part, share their tasks and count once in `n_seeds` and `standard_error`.
CREATE OR REPLACE VIEW mean_scores AS
-- Conditions are numbered first, so that the many scores are grouped by an integer and not by 18 columns.
WITH numbered AS MATERIALIZED (
    SELECT
        study, grid, measure, dataset, model, pooling, train_montage, test_montage, missing, evaluation,
        n_participants, n_segments, sampling, control, augmentation, swept_rate AS learning_rate,
        train_channels, test_channels,
        row_number() OVER () AS condition,
        list({
            task_id: task_id, split_seed: split_seed, seed: seed, done: status = 'done',
            participants: n_train_participants, segments: n_train_segments
        }) AS members,
        bool_or(status IN ('pending', 'running')) AS waiting,
        bool_or(status IN ('failed', 'blocked')) AS failed,
        bool_and(status = 'skipped') AS skipped,
        count(*) FILTER (status = 'skipped') AS n_skipped,
        min(reason) AS reason
    FROM stored.rated_cells
    GROUP BY study, grid, measure, dataset, model, pooling, train_montage, test_montage, missing, evaluation,
        n_participants, n_segments, sampling, control, augmentation, swept_rate, train_channels, test_channels
),
members AS MATERIALIZED (SELECT condition, unnest(members, recursive := true) FROM numbered),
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
    study, grid, measure, dataset, model, pooling, train_montage, test_montage, missing, evaluation,
    n_participants, n_segments, sampling, control, augmentation, learning_rate, level, metric,
    train_channels, test_channels,
    CASE metric WHEN 'auroc' THEN 0.5 WHEN 'balanced_accuracy' THEN 1 / n_classes END AS chance,
    n_train_participants, n_train_segments, mean, standard_error, coalesce(n_seeds, 0) AS n_seeds, n_skipped,
    CASE
        WHEN n_seeds > 0 THEN if(waiting OR failed, 'partial', 'done')
        WHEN failed THEN 'failed'
        WHEN waiting THEN 'pending'
        WHEN skipped THEN 'skipped'
        ELSE 'undefined'
    END AS status,
    reason
FROM numbered
JOIN (SELECT DISTINCT study, grid, dataset, level, metric FROM numbered JOIN measured USING (condition))
    USING (study, grid, dataset)
LEFT JOIN measured USING (condition, level, metric)
JOIN (SELECT study, dataset, len(classes) AS n_classes FROM datasets) USING (study, dataset);

-- One row is one metric of one similarity cell: the mean over participants in each slot, then over the slots.
CREATE OR REPLACE VIEW mean_similarities AS
WITH labelling AS (
    SELECT study, dataset, max(n_labels) > 1 AS slots_have_labels
    FROM (SELECT study, dataset, participant, count(DISTINCT label) AS n_labels FROM segments GROUP BY ALL)
    GROUP BY ALL
),
slots AS (
    SELECT
        study, grid, dataset, model, pooling, missing, montage, n_channels, metric,
        slot, if(slots_have_labels, label, NULL) AS slot_label, avg(value) AS value
    FROM similarities JOIN labelling USING (study, dataset)
    GROUP BY ALL
)
SELECT
    study, grid, dataset, model, pooling, missing, montage, n_channels, metric,
    avg(value) AS mean, stddev_samp(value) AS deviation, count(value) AS n_slots
FROM slots
GROUP BY ALL;

-- One row is a montage on a curve against channel count. A `sample` or `random` family is a curve, the montages
-- declared one by one make another, and `full` ends each.
CREATE OR REPLACE VIEW montage_curves AS
WITH reduced AS (
    SELECT study, dataset, montage, if(kind IN ('sample', 'random'), montage_family, '(named montages)') AS family
    FROM montages
    WHERE kind NOT IN ('full', 'drop_regions')
)
SELECT study, dataset, family, montage FROM reduced
UNION
SELECT study, dataset, family, 'full' FROM reduced;

-- One row is one metric of a pair of cells that are equal in every axis but the contrasted one and the learning
-- rate. The contrast is 'augmentation', 'sampling', 'pretraining' or 'preprocessing'. A cell's baseline is sought
-- in its own grid, and else in the study's other grids that fit the same way to the same draw. Finding two is an error.
CREATE OR REPLACE MACRO paired_scores(contrast) AS TABLE
WITH model_pairs AS (
    SELECT this.study, this.model, other.model AS baseline_model
    FROM models AS this
    JOIN models AS other
        ON this.study = other.study AND this.architecture = other.architecture
        AND this.size IS NOT DISTINCT FROM other.size,
    LATERAL (
        SELECT (this.sfreq, this.highpass, this.lowpass, this.notch)
            IS NOT DISTINCT FROM (other.sfreq, other.highpass, other.lowpass, other.notch) AS same_input
    )
    WHERE CASE contrast
        WHEN 'pretraining' THEN same_input AND this.weights IN ('pretrained', 'file')
            AND other.weights IN ('random', 'none')
        -- The baseline is the model that is named after its architecture, or else the first by name.
        WHEN 'preprocessing' THEN NOT same_input AND this.weights = other.weights
            AND this.sha256 IS NOT DISTINCT FROM other.sha256
            AND (other.model <> other.architecture, other.model) < (this.model <> this.architecture, this.model)
        WHEN 'augmentation' THEN this.model = other.model
        WHEN 'sampling' THEN this.model = other.model
        ELSE error('The contrast must be augmentation, sampling, pretraining or preprocessing.')
    END
),
recipes AS (SELECT study, task_id AS fit_id, settings ->> 'recipe' AS recipe FROM stored.plan('tasks') WHERE stage = 'fit'),
planned AS MATERIALIZED (
    SELECT
        *,
        json_array(
            study, measure, dataset, pooling, train_montage, test_montage, missing, evaluation, n_participants,
            n_segments, control, split_seed, seed, participant, recipe,
            if(contrast = 'sampling', NULL, [sampling, train_selection]), if(contrast = 'augmentation', NULL, augmentation)
        )::TEXT AS shared_axes,
        CASE contrast WHEN 'augmentation' THEN augmentation = 'none' WHEN 'sampling' THEN sampling = 'uniform' END
            AS is_baseline
    FROM stored.rated_cells LEFT JOIN recipes USING (study, fit_id)
    WHERE status <> 'skipped' AND (contrast <> 'augmentation' OR measure = 'train')
),
contrasted AS MATERIALIZED (FROM planned JOIN model_pairs USING (study, model) WHERE is_baseline IS NOT true),
candidates AS (
    SELECT cell.*, baseline.grid AS baseline_grid, baseline.task_id AS baseline_task
    FROM contrasted AS cell
    JOIN planned AS baseline ON baseline.shared_axes = cell.shared_axes AND baseline.model = cell.baseline_model
    WHERE baseline.is_baseline IS NOT false
    QUALIFY rank() OVER (
        PARTITION BY cell.study, cell.grid, cell.model, cell.baseline_model, cell.shared_axes, cell.task_id
        ORDER BY baseline.grid <> cell.grid
    ) = 1
),
pairs AS (
    SELECT
        study, grid, measure, dataset, model, baseline_model, pooling, train_montage, test_montage, missing,
        evaluation, n_participants, n_segments, sampling, control, augmentation, swept_rate AS learning_rate,
        split_seed, seed, participant, task_id,
        if(
            count(DISTINCT baseline_task) = 1,
            min(baseline_task),
            error(
                'The ' || contrast || ' pairing is ambiguous: a cell of model ' || min(model) || ' in grid '
                || min(grid) || ' has ' || count(DISTINCT baseline_task) || ' baselines, in '
                || string_agg(DISTINCT baseline_grid, ', ' ORDER BY baseline_grid)
                || '. Give the baseline one learning rate, or tune it, and put it in the same grid.'
            )
        ) AS baseline_task,
        min(baseline_grid) AS baseline_grid
    FROM candidates
    GROUP BY ALL
),
measured AS MATERIALIZED (SELECT DISTINCT task_id, level, metric, value FROM scores WHERE value IS NOT NULL),
-- Materialized, or the planner first joins every score to every other of its metric.
own AS MATERIALIZED (FROM pairs JOIN measured USING (task_id))
SELECT
    own.* EXCLUDE (participant, task_id, baseline_task, baseline_grid, value),
    avg(own.value) AS score,
    avg(baseline.value) AS baseline_score,
    avg(own.value - baseline.value) AS difference,
    min(baseline_grid) AS baseline_grid,
    bit_xor(hash(own.task_id, own.baseline_task)) AS pair_id
FROM own
JOIN measured AS baseline
    ON baseline.task_id = own.baseline_task AND baseline.level = own.level AND baseline.metric = own.metric
GROUP BY ALL;

-- One row is the mean over seeds of one side of those pairs: 'baseline', 'contrasted' or 'difference'.
-- A training-set size that has no pair has rows too, which say why.
CREATE OR REPLACE MACRO mean_differences(contrast) AS TABLE
WITH sides AS (
    SELECT
        * EXCLUDE (baseline_score, score, difference),
        unnest(['baseline', 'contrasted', 'difference']) AS side,
        unnest([baseline_score, score, difference]) AS value
    FROM paired_scores(contrast)
),
means AS MATERIALIZED (
    SELECT
        * EXCLUDE (split_seed, seed, baseline_grid, pair_id, value),
        avg(value) AS mean,
        stddev_pop(value) / sqrt(nullif(count(DISTINCT pair_id) - 1, 0)) AS standard_error,
        count(DISTINCT pair_id) AS n_seeds,
        string_agg(DISTINCT baseline_grid, ', ' ORDER BY baseline_grid) AS baseline_grid
    FROM sides
    GROUP BY ALL
),
panels AS (
    SELECT DISTINCT * EXCLUDE (n_participants, n_segments, mean, standard_error, n_seeds, baseline_grid) FROM means
),
unpaired AS (
    SELECT
        panels.*, size.n_participants, size.n_segments, 0 AS n_seeds,
        if(size.mean IS NULL, size.status, 'unpaired') AS status, size.reason
    FROM panels
    JOIN mean_scores AS size USING (
        study, grid, dataset, model, train_montage, test_montage, missing, evaluation, sampling, control, level, metric
    )
    WHERE (panels.pooling, panels.augmentation, panels.learning_rate)
        IS NOT DISTINCT FROM (size.pooling, size.augmentation, size.learning_rate)
)
SELECT *
FROM (SELECT *, 'done' AS status FROM means UNION ALL BY NAME FROM unpaired)
QUALIFY mean IS NOT NULL OR count(mean) OVER (
    PARTITION BY study, grid, dataset, model, baseline_model, pooling, train_montage, test_montage, missing, evaluation,
        n_participants, n_segments, sampling, control, augmentation, learning_rate, level, metric
) = 0;

SET VARIABLE embedding_files = (
    SELECT list_concat(getvariable('parts')['embeddings'], list(DISTINCT getvariable('root') || file))
    FROM stored.embedded
);

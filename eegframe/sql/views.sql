-- The views of plans and of progress. They read the variables `plans` and `parts`, which list files, and the table
-- `stored.claimed`. Stored rows hold only task ids; each study's current plan gives them their names.

-- Each list of files begins with one that has no rows but every column, so an older file may lack a column.
CREATE OR REPLACE MACRO stored.plan_files(name) AS
getvariable('parts')['plan_' || name] || list_transform(getvariable('plans'), lambda folder: folder || '/' || name || '.parquet');

CREATE OR REPLACE MACRO stored.plan(name) AS TABLE
FROM read_parquet(stored.plan_files(name), hive_partitioning = false, union_by_name = true);

CREATE OR REPLACE MACRO stored.part(name) AS TABLE
FROM read_parquet(getvariable('parts')[name], hive_partitioning = false, union_by_name = true);

-- In a plan that is older than an axis, that axis has its neutral value.
SET VARIABLE use_columns = (
    SELECT map(list(column_name), list({name: column_name, type: column_type, default_value: getvariable('neutral')[column_name]}))
    FROM (DESCRIBE FROM read_parquet(getvariable('parts')['plan_uses'], hive_partitioning = false))
);

CREATE OR REPLACE VIEW stored.uses AS
SELECT * REPLACE (coalesce(test_dataset, dataset) AS test_dataset)
FROM read_parquet(stored.plan_files('uses'), hive_partitioning = false, schema = getvariable('use_columns'));

-- The receipts are read once and one is kept per task. Every result joins to it, so none is doubled or half seen.
CREATE OR REPLACE TABLE stored.outcomes AS
SELECT task_id, precedence, source, attempt, status, reason, log, seconds, device, threads, finished
FROM stored.part('receipts');

DELETE FROM stored.outcomes AS spare USING stored.outcomes AS kept
WHERE kept.task_id = spare.task_id AND (kept.precedence, kept.source) < (spare.precedence, spare.source);

CREATE OR REPLACE MACRO stored.result(name) AS TABLE
FROM stored.part(name) AS part
SEMI JOIN stored.outcomes AS chosen ON chosen.task_id = part.task_id AND chosen.source = part.source;

CREATE OR REPLACE VIEW datasets AS SELECT * REPLACE (coalesce(kind, 'classes') AS kind) FROM stored.plan('datasets');
CREATE OR REPLACE VIEW models AS FROM stored.plan('models');
CREATE OR REPLACE VIEW montages AS FROM stored.plan('montages');
CREATE OR REPLACE VIEW channels AS FROM stored.plan('channels');
CREATE OR REPLACE VIEW recordings AS FROM stored.plan('recordings');
CREATE OR REPLACE VIEW segments AS SELECT * EXCLUDE ("row") FROM stored.plan('segments');
CREATE OR REPLACE VIEW rejected_segments AS FROM stored.plan('rejected_segments');
CREATE OR REPLACE VIEW audit AS FROM stored.plan('audit');
CREATE OR REPLACE VIEW notes AS FROM stored.plan('notes');

-- The plan holds a cross-validation's test rows. A segment trains the other folds, but for those that trimmed it.
CREATE OR REPLACE VIEW splits AS
SELECT * EXCLUDE (n_folds, trimmed_from) REPLACE (coalesce(fold, 0) AS fold) FROM stored.plan('splits')
UNION ALL
SELECT * EXCLUDE (n_folds, trimmed_from, other) REPLACE ('train' AS part, other AS fold)
FROM (SELECT *, unnest(range(n_folds)) AS other FROM stored.plan('splits') WHERE n_folds > 1)
WHERE other <> fold AND list_contains(trimmed_from, other) IS NOT true;

CREATE OR REPLACE VIEW stored.progress AS
WITH RECURSIVE own AS MATERIALIZED (
    SELECT
        task.study, task.task_id, task.stage, task.level, task.cost, task.skipped,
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
    seconds, device, threads, finished, if(status IN ('failed', 'running'), log, NULL) AS log, cost, level
FROM judged;

-- A task once for each of its names.
CREATE OR REPLACE VIEW stored.named_tasks AS
SELECT
    progress.* EXCLUDE (level), task.depends_on,
    use.* EXCLUDE (
        study, task_id, stage, fit_id, fit_ids, train_selection, n_train_participants, n_train_segments,
        train_channels, test_channels
    )
FROM stored.progress
JOIN stored.plan('tasks') AS task USING (study, task_id)
LEFT JOIN stored.uses AS use USING (study, task_id);

CREATE OR REPLACE VIEW tasks AS SELECT * EXCLUDE (first_use) FROM stored.named_tasks WHERE first_use IS NOT false;

CREATE OR REPLACE VIEW versions AS
SELECT study, task_id, unnest(map_keys(packages)) AS package, unnest(map_values(packages)) AS version
FROM (
    SELECT task_id, versions::JSON::MAP(VARCHAR, VARCHAR) AS packages FROM stored.result('receipts') WHERE status = 'done'
)
JOIN stored.plan('tasks') USING (task_id);

-- One row is one model on one dataset and test dataset in one grid: its kind of weights and data, and its progress.
-- Under a split within participants, a cell is done when every participant who can have a result has one.
WITH whole AS (
    SELECT
        study, grid, measure, dataset, test_dataset, model, architecture, weights, simulated, seen_in_pretraining,
        cell_id,
        bool_or(status IN ('failed', 'blocked')) AS has_failed,
        bool_or(status IN ('pending', 'running')) AS is_waiting,
        bool_and(status = 'skipped') AS is_skipped
    FROM cells
    GROUP BY ALL
)
SELECT
    * EXCLUDE (cell_id, has_failed, is_waiting, is_skipped),
    count(*) FILTER (NOT (has_failed OR is_waiting OR is_skipped)) AS done,
    count(*) FILTER (is_waiting AND NOT has_failed) AS pending,
    count(*) FILTER (has_failed) AS failed,
    count(*) FILTER (is_skipped) AS skipped
FROM whole
GROUP BY ALL
ORDER BY ALL;

-- One row is one model on one dataset in one grid: what kind of weights and data it has, and how far its cells are.
-- Under a split within participants, a cell counts once for each participant.
SELECT
    study, grid, measure, dataset, model, weights, simulated, seen_in_pretraining,
    count(*) FILTER (status = 'done') AS done,
    count(*) FILTER (status IN ('pending', 'running')) AS pending,
    count(*) FILTER (status IN ('failed', 'blocked')) AS failed,
    count(*) FILTER (status = 'skipped') AS skipped
FROM cells
GROUP BY ALL
ORDER BY ALL;

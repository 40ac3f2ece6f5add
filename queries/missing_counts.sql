-- One row counts the cells of one model in one grid that were skipped, failed or blocked.
SELECT study, grid, dataset, test_dataset, model, status, count(DISTINCT cell_id) AS n_cells
FROM cells
WHERE status IN ('skipped', 'failed', 'blocked')
GROUP BY ALL
ORDER BY ALL;

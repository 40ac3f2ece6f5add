-- One row is a point of a forecast: its `curve`, a `measured` cell on that curve, one of the spec's designs, or the
-- `recommended` one. The curve runs `along` n at the pilot's m, or along m if the grid has only one n.
WITH points AS (
    SELECT DISTINCT * FROM forecasts
    UNION ALL BY NAME
    SELECT * EXCLUDE (n_participants, n_segments, measured, fitted), 'cell' AS kind, measured AS score
    FROM recruitment_fit
),
placed AS (
    SELECT *, list(m) FILTER (kind = 'curve') OVER (PARTITION BY study, grid, dataset, test_dataset, model) AS curve_m
    FROM points
    SEMI JOIN (FROM recruitment WHERE verdict <> 'too_small') USING (study, grid, dataset, test_dataset, model)
)
SELECT
    * EXCLUDE (curve_m) REPLACE (CASE kind WHEN 'cell' THEN 'measured' WHEN 'measured' THEN 'curve' ELSE kind END AS kind),
    if(curve_m IS NULL, 'm', 'n') AS along
FROM placed
WHERE curve_m IS NULL OR CASE kind WHEN 'cell' THEN list_contains(curve_m, m) ELSE kind <> 'measured' END
ORDER BY ALL;

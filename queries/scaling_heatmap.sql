-- One row is a tile of an n x m grid: its mean, standard error and number of seeds, or why it has none.
SELECT *
FROM mean_scores
QUALIFY count(DISTINCT (n_participants, n_segments)) OVER (PARTITION BY study, grid) > 1
ORDER BY ALL;

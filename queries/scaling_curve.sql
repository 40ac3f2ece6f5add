-- One row is the score of one condition, in a grid that varies the number of training participants.
SELECT * EXCLUDE (status, reason)
FROM mean_scores
WHERE mean IS NOT NULL
QUALIFY count(DISTINCT n_participants) OVER (PARTITION BY study, grid) > 1
ORDER BY ALL;

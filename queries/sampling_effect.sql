-- One row is a tile's mean over paired seeds: with uniform sampling (`side` is 'baseline'), contiguous sampling
-- ('contrasted'), or contiguous minus uniform ('difference').
SELECT * EXCLUDE (sampling, baseline_model) FROM mean_differences('sampling') ORDER BY ALL;

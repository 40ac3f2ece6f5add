-- One row is Spearman's correlation between the training-set size n·m and a paired difference in score.
SELECT * FROM augmentation_trend ORDER BY ALL;
